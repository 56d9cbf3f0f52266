// Package spec reads what a loader is to deliver: a YAML or JSON file, with overrides, into checked settings.
//
// It is the only decoder of parameters. Ops and sources declare theirs as tagged structs (see Param), and clients pass
// a spec through unread, so defaults and messages are the same everywhere.
package spec

//go:generate go run ./gen ../..

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"

	"github.com/shardfeed/shardfeed/daemon/wire"
	"github.com/shardfeed/shardfeed/ops"
	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard"
	"github.com/shardfeed/shardfeed/shard/dataset"
)

// Version is the newest version of the spec format that this release reads. A spec that states none is version 1.
const Version = 1

// The limits of a spec's contents.
const (
	MaxOps     = 256  // with those of the views
	MaxSources = 4096 // with those of a mix
)

// Spec is a checked spec, with its defaults filled in and its paths absolute.
type Spec struct {
	Source    dataset.Config
	Ops       []ops.Step
	Views     []ops.View // by name
	BatchSize int
	Shuffle   shard.Shuffle
	Seed      int64
	DropLast  bool
	PadLast   bool
	Layout    sample.Layout
	Channels  int
	Fields    []string // nil: all
	Subset    [2]float64
	MaxBad    *int // nil: the order's default
	Sampling  *Sampling
}

// document is a spec as it is written.
type document struct {
	Source    dataset.Config  `json:"source" required:"true" help:"A folder of images, or a mapping whose type names another kind of source."`
	Ops       []ops.Step      `json:"ops" help:"What is done to each sample, in order."`
	Views     map[string]view `json:"views" help:"Named chains that each run count times after ops, with draws of their own."`
	BatchSize int             `json:"batch_size" required:"true" min:"1" max:"1048576" help:"Rows in each rank's batch."`
	Shuffle   switchOrName    `json:"shuffle" default:"false" enum:"global" help:"true shuffles and keeps each sample on its host; global deals the samples afresh each epoch."`
	Seed      int64           `json:"seed" default:"0" help:"Selects the order and every random draw."`
	DropLast  bool            `json:"drop_last" default:"false" help:"Drop the last batch of an epoch unless it is full."`
	PadLast   bool            `json:"pad_last" default:"false" help:"Fill the last batch of an epoch with rows that are not valid."`
	Layout    string          `json:"layout" default:"channels_last" enum:"channels_last,channels_first" help:"Where the channel axis of images lies."`
	Channels  int             `json:"channels" default:"3" help:"Channels of images: 1, 3, or 0 for the first file's own count."`
	Fields    []string        `json:"fields" help:"The fields to deliver, if not all."`
	Subset    [2]float64      `json:"subset" default:"[0, 1]" min:"0" max:"1" help:"Keep the samples whose key hashes into this range."`
	MaxBad    *int            `json:"max_bad" min:"0" help:"Unreadable samples that a rank tolerates in an epoch."`
	Sampling  *Sampling       `json:"sampling" help:"Draw samples by weight, or to a stated epoch length."`
	Version   int             `json:"version" default:"1" min:"1" help:"The version of the spec format."`
}

type view struct {
	Count int        `json:"count" default:"1" min:"1" max:"MaxViewCount" help:"How many times the view is drawn."`
	Ops   []ops.Step `json:"ops" help:"What is done to each draw, after the common ops."`
}

// switchOrName is true, false, or a name, which also means on.
type switchOrName struct {
	on   bool
	name string
}

func (switchOrName) Forms() []any { return []any{false, ""} }

func (s *switchOrName) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(text, &s.on) == nil {
		return nil
	}
	s.on = true
	return json.Unmarshal(text, &s.name)
}

func (s switchOrName) MarshalJSON() ([]byte, error) {
	if s.name != "" {
		return json.Marshal(s.name)
	}
	return json.Marshal(s.on)
}

// loaderArguments belong to one process, while a spec is the same on all ranks.
var loaderArguments = []string{
	"rank", "world_size", "job", "name", "home", "node", "transport", "prefetch", "timeout", "framework", "device",
}

// borrowedKeys are arguments of other loaders, with what to do instead.
var borrowedKeys = map[string]string{
	"num_workers":        "leave it out: the daemon's threads serve all ranks",
	"persistent_workers": "leave it out: the daemon outlives epochs and runs",
	"pin_memory":         `leave it out: Loader(device="cuda") pins batches`,
	"prefetch_factor":    "pass prefetch to the Loader",
	"sampler":            "leave it out: each rank gets its shard; for weights, use sampling",
	"transform":          "use ops",
	"transforms":         "use ops",
	"dataset":            "use source",
	"drop_remainder":     "use drop_last",
}

// Parse is ParseFor on behalf of the user who runs this process.
func Parse(file *wire.File, overrides json.RawMessage, dir string) (*Spec, error) {
	home, _ := os.UserHomeDir() // Without one, only a path that starts with ~ fails, and says so.
	return ParseFor(file, overrides, dir, home)
}

// ParseFor reads a spec file, if there is one, and a JSON object whose keys replace the file's. Relative paths start
// from dir, and ~ is home. Every error is a *wire.Error of the kind SpecError.
func ParseFor(file *wire.File, overrides json.RawMessage, dir, home string) (*Spec, error) {
	v, err := read(file, overrides)
	if err != nil {
		return nil, err
	}
	if err := checkTopKeys(v); err != nil {
		return nil, err
	}
	var doc document
	d := &decoder{dir: dir, home: home}
	if err := d.params(v, reflect.ValueOf(&doc).Elem(), ""); err != nil {
		return nil, err
	}
	s := doc.spec()
	if key, err := s.check(); err != nil {
		if given := v.get(key); given != nil {
			v = given
		}
		return nil, v.errorf("%v", err)
	}
	return s, nil
}

func read(file *wire.File, overrides json.RawMessage) (*value, error) {
	top, err := readOverrides(overrides)
	if err != nil {
		return nil, err
	}
	layers := []*value{top}
	if file != nil {
		written, err := readFile(file)
		if err != nil {
			return nil, err
		}
		layers = append(layers, written)
	}
	for _, layer := range layers {
		if layer.kind != mapping && layer.kind != null {
			return nil, layer.errorf("the spec is %s; it must be a mapping with keys such as source and batch_size, "+
				"each followed by a colon and a space", layer)
		}
	}
	// Editors find a JSON file's schema through this key.
	v := overlay(layers...).without(func(key string) bool { return key == "$schema" })
	v.file, v.line = layers[len(layers)-1].file, 0
	return v, nil
}

// checkTopKeys explains the keys for which the nearest name would be no help.
func checkTopKeys(v *value) error {
	var version int
	if given := v.get("version"); given != nil && setScalar(given, reflect.ValueOf(&version).Elem(), Rules{}) && version > Version {
		return given.errorf("the spec has version %d, and this release reads up to version %d; upgrade shardfeed", version, Version)
	}
	for _, key := range v.keys {
		if slices.Contains(loaderArguments, key.text) {
			return key.errorf("%s is an argument of the loader, not a key of the spec; pass it in code, as in "+
				"Loader.from_file(path, %s=...)", key.text, key.text)
		}
		if remedy, ok := borrowedKeys[key.text]; ok {
			return key.errorf("the spec has no key %q; %s", key.text, remedy)
		}
	}
	return nil
}

func (doc *document) spec() *Spec {
	s := &Spec{
		Source: doc.Source, Ops: doc.Ops, BatchSize: doc.BatchSize, Seed: doc.Seed, DropLast: doc.DropLast,
		PadLast: doc.PadLast && !doc.DropLast, Channels: doc.Channels, Fields: doc.Fields, Subset: doc.Subset,
		MaxBad: doc.MaxBad, Sampling: doc.Sampling,
	}
	s.Layout, _ = sample.ParseLayout(doc.Layout) // The enum has checked it.
	switch {
	case doc.Shuffle.name != "":
		s.Shuffle = shard.Global
	case doc.Shuffle.on:
		s.Shuffle = shard.Local
	}
	for _, name := range slices.Sorted(maps.Keys(doc.Views)) {
		s.Views = append(s.Views, ops.View{Name: name, Count: doc.Views[name].Count, Ops: doc.Views[name].Ops})
	}
	if s.Sampling != nil && s.Sampling.idle() {
		s.Sampling = nil
	}
	return s
}

// check finds the faults that no tag describes, and names the key at fault.
func (s *Spec) check() (key string, err error) {
	switch {
	case s.Channels != 0 && s.Channels != 1 && s.Channels != 3:
		return "channels", fmt.Errorf("channels is %d; it must be 1, 3, or 0 for the first file's own count", s.Channels)
	case s.Subset[0] >= s.Subset[1]:
		return "subset", fmt.Errorf("subset is [%v, %v], which holds nothing; give the lower end first, as in [0, 0.9]",
			s.Subset[0], s.Subset[1])
	case s.Sampling != nil && s.Shuffle == shard.None:
		return "sampling", fmt.Errorf("sampling draws at random, but shuffle is %s; set shuffle to true", s.Shuffle)
	}
	if err := ops.Check(s.Ops, nil); err != nil {
		return "ops", err
	}
	return "views", ops.Check(s.Ops, s.Views)
}
