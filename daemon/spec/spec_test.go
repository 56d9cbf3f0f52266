package spec

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/shardfeed/shardfeed/daemon/wire"
	"github.com/shardfeed/shardfeed/ops"
	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/folder"
	"github.com/shardfeed/shardfeed/shard/dataset/formats"
)

const least = "source: data\nbatch_size: 4\n"

func parse(name, text, overrides string) (*Spec, error) {
	return ParseFor(&wire.File{Name: name, Content: []byte(text)}, []byte(overrides), "/run", "/home/u")
}

func mustParse(t *testing.T, name, text, overrides string) *Spec {
	t.Helper()
	s, err := parse(name, text, overrides)
	if err != nil {
		t.Fatalf("%.200q: %v", text, err)
	}
	return s
}

func refused(t *testing.T, name, text, want string) {
	t.Helper()
	_, err := parse(name, text, "")
	if fault, ok := errors.AsType[*wire.Error](err); !ok || fault.Kind != wire.SpecError || !strings.Contains(fault.Message, want) {
		t.Errorf("%.100q: got %.300v, want a SpecError with %q", text, err, want)
	}
}

// settings lists all but the source's, one a line.
func settings(s *Spec) (text string) {
	for _, setting := range s.Settings()[1:] {
		text += setting.Name + " " + setting.Value + "\n"
	}
	return text
}

func TestAVersionOneFileKeepsItsMeaning(t *testing.T) {
	text, err := os.ReadFile("testdata/v1.yaml")
	want, other := os.ReadFile("testdata/v1.settings")
	if err := errors.Join(err, other); err != nil {
		t.Fatal(err)
	}
	s := mustParse(t, "v1.yaml", string(text), "")
	if got := settings(s); got != string(want) {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	parts := s.Source.(*dataset.Mix).Sources
	first, second := parts[0].Source.(*folder.Config), parts[1].Source.(*folder.Config)
	got := fmt.Sprintln(first.Path, first.Exif, *parts[0].Weight, second.Path, second.Classes.Names, second.Exif, parts[1].Name)
	if got != "/run/photos true 3 /data/drawings [cat 007] false drawn\n" {
		t.Errorf("the source is %s", got)
	}
}

func TestDefaults(t *testing.T) {
	const want = "ops []\nviews {}\nbatch_size 4\nshuffle false\nseed 0\ndrop_last false\npad_last false\nlayout channels_last\n" +
		"channels 3\nfields null\nsubset [0,1]\nmax_bad null\nsampling null\n"
	if got := settings(mustParse(t, "s.yaml", least, "")); got != want {
		t.Errorf("got\n%s", got)
	}
}

// The lines of a group mean the same, and those of different groups do not.
func TestSettingsAreEqualExactlyWhenSpecsMeanTheSame(t *testing.T) {
	seen := map[string]string{}
	for _, group := range [][]string{
		{"", "ops:", "ops: []", "views: {}", "shuffle: no", "shuffle: Off", "seed: ~", "subset: [0.0, 1e0]", "sampling: {}", "version: 1", "$schema: x"},
		{"ops: [center_crop: 224]", "ops: [center_crop: 224.0]", "ops: [center_crop: [224, '224']]", "ops: [center_crop: {size: 2.24e2}]"},
		{"ops: [center_crop: [224, 225]]", "ops:\n- center_crop: !!python/tuple [224, 225]"},
		{"ops: [random_flip]", "ops: [random_flip: ]", "ops: [random_flip: {}]", "ops: [random_flip: .5]", "ops: [random_flip: {axis: Horizontal, p: null}]"},
		{"ops: [random_flip: 1e-3]", "ops: [random_flip: 0.001]"},
		{"ops: [normalize: {mean: 0.5}]", "ops: [normalize: {mean: [0.5]}]", "ops: [normalize: {<<: {mean: 0.1, dtype: FLOAT32}, mean: 0.5}]"},
		{"views: {a: {}, b: {count: 2}}", "views: {b: {count: 2, ops: []}, a: {count: 1}}"},
		{"seed: 1000", "seed: 1e3", "seed: 1_000", "seed: +1000.", "seed: 01000"},
		{"seed: 9007199254740992"}, {"seed: 9007199254740993"},
		{"shuffle: true", "shuffle: True", "shuffle: yes", "shuffle: 'true'", "shuffle: 1"},
		{"shuffle: global", "shuffle: GLOBAL"},
		{"drop_last: true", "drop_last: true\npad_last: true"}, {"pad_last: true"},
		{"layout: channels_first", "layout: Channels_First"},
		{"fields: [image, label]", "fields: [label, image, label]"}, {"fields: []"},
		{"channels: 1"}, {"subset: [0, 0.9]"}, {"max_bad: 0"},
		{"shuffle: true\nsampling: {balance: true}"}, {"shuffle: true\nsampling: {balance: genus}"},
		{"shuffle: true\nsampling: {weights: w}"}, {"shuffle: true\nsampling: {epoch_length: 9}"},
		{"shuffle: true\nsampling: {class_weights: {1: 2}}", "shuffle: true\nsampling: {class_weights: {'1': 2.0}}"},
	} {
		want := settings(mustParse(t, "s.yaml", least+group[0], ""))
		if other, taken := seen[want]; taken {
			t.Errorf("%q passes for %q", group[0], other)
		}
		seen[want] = group[0]
		for _, line := range group[1:] {
			if got := settings(mustParse(t, "s.yaml", least+line, "")); got != want {
				t.Errorf("%q gives\n%sbut %q gives\n%s", line, got, group[0], want)
			}
		}
	}
}

func TestRanksCompareASourcesSettingsButNotItsPlace(t *testing.T) {
	source := func(text string) Setting {
		return mustParse(t, "s.yaml", "batch_size: 1\nsource: "+text, "").Settings()[0]
	}
	if source("/a") != source("{type: folder, path: /b}") || source("/a") == source("{path: /a, exif: false}") {
		t.Errorf("the setting is %v", source("/a"))
	}
	many := least + "fields: [" + strings.Repeat("x", 3000)
	a, b := settings(mustParse(t, "s.yaml", many+"a]", "")), settings(mustParse(t, "s.yaml", many+"b]", ""))
	if a == b || len(a) > 1000 {
		t.Errorf("a long setting is not cut to a digest: %s", a)
	}
}

func TestPathsMeanWhatTheyDoToTheWorker(t *testing.T) {
	for written, want := range map[string]string{
		"data/": "/run/data", "../d": "/d", "~/d": "/home/u/d", "/a//b/": "/a/b", "s3://b/k/": "s3://b/k/", "2024": "/run/2024", "no": "/run/no",
	} {
		if got := mustParse(t, "s.yaml", "batch_size: 1\nsource: "+written, "").Source.(*folder.Config).Path; got != want {
			t.Errorf("%s is %s, want %s", written, got, want)
		}
	}
}

func TestOverridesReplaceWholeKeys(t *testing.T) {
	s := mustParse(t, "s.yaml", least+"seed: 5\nmax_bad: 2\nops: [random_flip, normalize]", `{"batch_size": 8, "max_bad": null, "ops": ["reencode"]}`)
	if s.BatchSize != 8 || s.Seed != 5 || s.MaxBad != nil || len(s.Ops) != 1 {
		t.Errorf("got\n%s", settings(s))
	}
	if _, err := parse("s.yaml", least, `{"batch_size": 0}`); !strings.HasPrefix(fmt.Sprint(err), "batch_size is 0") {
		t.Errorf("a fault in an override gives %v", err)
	}
}

func TestFaultsNameThePlaceTheValueAndTheRemedy(t *testing.T) {
	for line, want := range map[string]string{
		"shufle: true":                                        `s.yaml:3: the spec has no key "shufle"; did you mean "shuffle"?`,
		"num_workers: 8":                                      "leave it out",
		"world_size: 8":                                       "an argument of the loader",
		"version: 2\nnovel: 1":                                "upgrade shardfeed",
		"seed: 1.5":                                           "seed is 1.5; it must be an integer",
		"seed: 1,000":                                         `seed is "1,000"`,
		"seed: 9223372036854775808":                           "must be an integer",
		"seed: true":                                          "must be an integer",
		"shuffle: local":                                      `true or false, or "global"`,
		"drop_last: 2":                                        "true or false",
		"layout: NCHW":                                        "use one of channels_last, channels_first",
		"channels: 4":                                         "s.yaml:3: channels is 4; it must be 1, 3, or 0",
		"fields: image":                                       "a list of names",
		"subset: [0.9, 0.1]":                                  "lower end first",
		"subset: [0, 90]":                                     "subset[1] is 90; it must be a number from 0 to 1",
		"subset: [0, 0,9]":                                    "a list of 2 numbers",
		"max_bad: -1":                                         "at least 0",
		"sampling: {balance: true}":                           "set shuffle to true",
		"sampling: {class_weights: {a: -1}}":                  "sampling.class_weights.a is -1",
		"views: {a: {count: 0}}":                              "views.a.count is 0",
		`views: {"\e[2J": {count: 0}}`:                        `views.\x1b[2J.count`,
		"views: {a/b: {}}":                                    "has no /",
		"ops: random_flip":                                    "a list of ops",
		"ops:\n- normalize\n- centre_crop: 4":                 `s.yaml:5: ops[1]: there is no op "centre_crop"; did you mean "center_crop"?`,
		"ops: [RandomResizedCrop]":                            `did you mean "random_resized_crop"?`,
		"ops: [center_crop]":                                  "ops[0].center_crop lacks size",
		"ops:\n- center_crop:4":                               "a space after the colon",
		"ops:\n- resize:\n  size: [4, 4]":                     "nest its parameters",
		"ops: [center_crop: 0]":                               "at least 1 each way",
		"ops: [center_crop: (4)]":                             "an integer, or a list of 2 integers",
		"ops: [center_crop: [4, 4.5]]":                        "size[1] is 4.5",
		"ops: [resize: 224]":                                  "write resize: [224, 224] for a square, or resize_smallest: 224",
		"ops: [limit_size: {size: 4, filter: cubic}]":         `did you mean "bicubic"?`,
		"ops: [random_flip: 50]":                              "a number from 0 to 1",
		"ops: [random_flip: .nan]":                            "a number from 0 to 1",
		"ops: [normalize, random_flip]":                       "normalize must be the last op",
		"ops: [normalize: {mean: [124, 116, 104]}]":           "divide mean and std by 255",
		"ops: [normalize: {zero_center: true, std: 2}]":       "cannot be combined",
		"ops: [letterbox: {size: 4, scale: [2, 1]}]":          "[low, high]",
		"ops: [random_resized_crop: {size: 4, area: [1, 9]}]": "area must lie from 0 to 1",
		"ops: [sample_linspace: {windows: 999, steps: 999}]":  "over the limit",
		"ops: [tile: {size: 999, dilation: 999}]":             "smaller dilation",
	} {
		refused(t, "s.yaml", least+line, want)
	}
	for source, want := range map[string]string{
		"":                          "lacks source",
		"''":                        "is empty",
		`C:\data`:                   "a Windows path",
		"[a, b]":                    "a path, or a mapping with a type",
		"{type: foldr, path: a}":    `did you mean "folder"?`,
		"{path: a, split: train}":   `of type folder, has no key "split"`,
		"{type: mix, sources: []}":  "at least one source",
		"{type: mix, sources: [~]}": "source.sources[0] is empty",
	} {
		refused(t, "s.yaml", "batch_size: 1\nsource: "+source, want)
	}
}

// A mistyped tag would otherwise show only when somebody first uses its op or source.
func TestEveryParameterHasHelpAndADefaultThatDecodes(t *testing.T) {
	params := slices.Concat(Keys(), Params(reflect.TypeFor[Sampling]()), Params(reflect.TypeFor[view]()))
	for _, op := range ops.Catalog() {
		params = append(params, Params(reflect.TypeOf(op.New()))...)
	}
	for _, format := range formats.Catalog() {
		params = append(params, Params(reflect.TypeOf(format.New()))...)
	}
	for _, p := range params {
		if p.Help == "" || p.Required && p.Default != "" {
			t.Errorf("%s lacks help, or is required and has a default", p.Name)
		}
		if given := p.defaultValue(); given != nil {
			if err := new(decoder).decode(given, reflect.New(p.Type).Elem(), p.Name, p.Rules); err != nil {
				t.Error(err)
			}
		}
	}
}
