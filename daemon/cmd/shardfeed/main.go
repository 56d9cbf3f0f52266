// Command shardfeed runs and operates the Shardfeed daemon. Each subcommand is a file.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
	kongcompletion "github.com/jotaen/kong-completion"

	"github.com/shardfeed/shardfeed/daemon/client"
	"github.com/shardfeed/shardfeed/daemon/home"
	"github.com/shardfeed/shardfeed/daemon/wire"
)

const envPrefix = "SHARDFEED"

// cli is the command line. A command's Run may ask for a context.Context and the home.Dir.
type cli struct {
	Home    string           `help:"The daemon's folder. Default: a private one in /var/tmp." type:"path" placeholder:"DIR"`
	Config  string           `help:"A YAML file whose keys are flags." type:"path" placeholder:"FILE"`
	Version kong.VersionFlag `help:"Print the version." env:"-"`

	Demo       demoCmd       `cmd:"" help:"Feed a few ranks from a folder of images, and show what they got."`
	Serve      serveCmd      `cmd:"" help:"Run a daemon in the foreground."`
	Start      startCmd      `cmd:"" help:"Start a daemon in the background, unless one is running."`
	Stop       stopCmd       `cmd:"" help:"Stop the daemon."`
	Status     statusCmd     `cmd:"" help:"Show whether training waits for data, the members, and each job's ranks."`
	Doctor     doctorCmd     `cmd:"" help:"Check this host and its peers, and say what to mend."`
	Cache      cacheCmd      `cmd:"" help:"List or delete cached data sets."`
	Keygen     keygenCmd     `cmd:"" help:"Print a new key for a cluster."`
	Inspect    inspectCmd    `cmd:"" help:"Show what a spec gives: samples, shapes, steps and cache size."`
	Preview    previewCmd    `cmd:"" help:"Draw a contact sheet of a batch."`
	Warm       warmCmd       `cmd:"" help:"Fill the cache ahead of a job."`
	Bench      benchCmd      `cmd:"" help:"Measure a spec's speed with an empty and a full cache."`
	Export     exportCmd     `cmd:"" help:"Write an epoch of a spec as TFRecord files."`
	Completion completionCmd `cmd:"" help:"Print a shell's line for completing commands and flags."`
}

func main() {
	dropEmptyVariables()
	ctx, release := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, release) // A second signal ends the process at once.

	var line cli
	parser := kong.Must(&line,
		kong.Name("shardfeed"),
		kong.Description("Shardfeed decodes a data set once and feeds equal shards of ready batches to training workers.\n\n"+
			"Every flag is also a SHARDFEED_ variable and a key of the --config file, which count in that order."),
		kong.DefaultEnvars(envPrefix),
		kong.Vars{"version": fmt.Sprintf("shardfeed %s (protocol %d)", wire.Version, wire.Protocol)},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 120}),
		kong.BindFor(ctx),
		kong.BindToProvider(func() (home.Dir, error) { return home.Find(line.Home) }))
	kongcompletion.Register(parser)
	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "shardfeed: %v\n", err)
		os.Exit(2)
	}
	if err := command.Run(); err != nil {
		if ctx.Err() != nil && errors.Is(err, context.Canceled) {
			err = errors.New("interrupted")
		}
		fmt.Fprintf(os.Stderr, "shardfeed: %v\n", err)
		os.Exit(1)
	}
}

// dropEmptyVariables makes SHARDFEED_X= mean "unset", as templates and job scripts intend.
func dropEmptyVariables() {
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); value == "" && strings.HasPrefix(name, envPrefix+"_") {
			_ = os.Unsetenv(name)
		}
	}
}

// connect reaches the daemon at dir, and starts one if there is none.
func connect(ctx context.Context, dir home.Dir) (*client.Conn, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return client.DialOrStart(ctx, dir, program)
}

func printJSON(v any) error {
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "  ")
	return out.Encode(v)
}
