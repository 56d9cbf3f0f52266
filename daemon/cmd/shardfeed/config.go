package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/shardfeed/shardfeed/daemon/home"
)

const maxConfigBytes = 256 << 10

// configFile gives flags their values from a YAML mapping. One file serves all commands.
// A value is taken as written, so it means exactly what it would on the command line.
type configFile struct {
	path   string
	values map[string]any // by flag: a string, or a []any of them
}

// BeforeResolve is kong's hook for adding sources of values.
func (c *cli) BeforeResolve(ctx *kong.Context) error {
	paths := map[string]string{}
	for _, flag := range ctx.Flags() {
		paths[flag.Name], _ = ctx.FlagValue(flag).(string)
	}
	path := paths["config"]
	if command, _, _ := strings.Cut(ctx.Command(), " "); path == "" && (command == "cache" || command == "doctor") {
		// These are about the daemon that was set up here, also while it is not running.
		if dir, err := home.Find(paths["home"]); err == nil {
			path = dir.SavedSettings()
		}
	}
	if path == "" {
		return nil
	}
	file, err := readConfig(path, ctx.Model)
	if err != nil {
		return fmt.Errorf("config file %s: %w", path, err)
	}
	ctx.AddResolver(kong.ResolverFunc(file.resolve))
	return os.Setenv(envPrefix+"_CONFIG", path) // for a daemon that this command starts
}

func readConfig(path string, app *kong.Application) (*configFile, error) {
	nodes, err := readMapping(path)
	if err != nil {
		return nil, err
	}
	flags := map[string]*kong.Flag{}
	_ = kong.Visit(app, func(node kong.Visitable, next kong.Next) error {
		if flag, ok := node.(*kong.Flag); ok && len(flag.Envs) > 0 && flag.Name != "config" {
			flags[flag.Name] = flag
		}
		return next(nil)
	})
	file := &configFile{path, map[string]any{}}
	for pair := range slices.Chunk(nodes, 2) {
		key, value := pair[0].Value, pair[1]
		name := strings.ReplaceAll(key, "_", "-")
		if flags[name] == nil {
			return nil, fmt.Errorf("there is no key %q: the keys are %s", key, strings.Join(slices.Sorted(maps.Keys(flags)), ", "))
		}
		if _, twice := file.values[name]; twice {
			return nil, fmt.Errorf("%s is set twice: keep one", name)
		}
		if file.values[name], err = file.written(value, flags[name], flags[name].IsSlice()); err != nil {
			return nil, fmt.Errorf("line %d: %s %w", value.Line, key, err)
		}
	}
	return file, nil
}

// readMapping returns keys and values in turn.
func readMapping(path string) ([]*yaml.Node, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxConfigBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxConfigBytes {
		return nil, fmt.Errorf("it is over %d KiB: is it the right file?", maxConfigBytes>>10)
	}
	const remedy = "write one `flag: value` on each line"
	var pairs []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return pairs, nil
		case err != nil:
			return nil, fmt.Errorf("%w: %s", err, remedy)
		case document.Content[0].Kind != yaml.MappingNode && document.Content[0].ShortTag() != "!!null":
			return nil, errors.New("it is no mapping: " + remedy)
		}
		pairs = append(pairs, document.Content[0].Content...)
	}
}

// written returns a node's text, nil for an empty one, or the texts of a list. Paths start from the file's folder.
func (f *configFile) written(node *yaml.Node, flag *kong.Flag, list bool) (any, error) {
	switch node.Kind {
	case yaml.SequenceNode:
		if !list {
			return nil, errors.New("takes one value, not a list")
		}
		items := []any{}
		for _, item := range node.Content {
			text, err := f.written(item, flag, false)
			if err != nil {
				return nil, err
			}
			if text != nil {
				items = append(items, text)
			}
		}
		return items, nil
	case yaml.ScalarNode:
		text := node.Value
		if text == "" || node.ShortTag() == "!!null" {
			return nil, nil
		}
		isPath := flag.Tag.Type == "path" || flag.Name == "root" && !strings.Contains(text, "://")
		if isPath && !filepath.IsAbs(text) && !strings.HasPrefix(text, "~/") {
			text = filepath.Join(filepath.Dir(f.path), text)
		}
		return text, nil
	default:
		return nil, errors.New("takes a plain or quoted value, not a YAML mapping or alias")
	}
}

func (f *configFile) resolve(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	if len(flag.Envs) == 0 || os.Getenv(flag.Envs[0]) != "" {
		return nil, nil
	}
	items, list := f.values[flag.Name].([]any)
	if !list {
		return f.values[flag.Name], nil
	}
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprint(item)
	}
	return kong.JoinEscaped(texts, flag.Tag.Sep), nil
}

// settingsOf writes the flags of the running command as a config file. No flag holds a secret.
func settingsOf(ctx *kong.Context) ([]byte, error) {
	settings := map[string]any{}
	for _, flag := range ctx.Selected().Flags {
		switch value := ctx.FlagValue(flag); {
		case len(flag.Envs) == 0, reflect.ValueOf(value).IsZero() && !flag.HasDefault:
		case flag.IsSlice():
			settings[flag.Name] = value
		default:
			settings[flag.Name] = fmt.Sprint(value)
		}
	}
	var text strings.Builder
	out := json.NewEncoder(&text)
	out.SetEscapeHTML(false)
	out.SetIndent("", "  ")
	err := out.Encode(settings)
	return []byte(text.String()), err
}
