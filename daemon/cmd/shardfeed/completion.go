package main

import "fmt"

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

// The shell runs shardfeed with the line so far in COMP_LINE, and main answers.
const bashCompletion = "complete -o default -C shardfeed shardfeed"

var completions = map[string]string{
	"bash": bashCompletion,
	"zsh":  "autoload -Uz bashcompinit && bashcompinit\n" + bashCompletion,
	"fish": `complete -c shardfeed -a '(COMP_LINE=(commandline -cp) shardfeed)'`,
}

func (*completionCmd) Help() string {
	return `Put the line for your shell in its start-up file.

Examples:

	source <(shardfeed completion bash)
	source <(shardfeed completion zsh)
	shardfeed completion fish | source`
}

func (c *completionCmd) Run() error {
	_, err := fmt.Println(completions[c.Shell])
	return err
}
