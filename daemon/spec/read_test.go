package spec

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/shardfeed/shardfeed/daemon/wire"
)

const (
	cleanYAML = "source: données/😀\nbatch_size: 4\nops:\n  - center_crop: [8, 9]\n  - random_flip\n"
	cleanJSON = "{\n\t\"source\": \"donn\\u00e9es\\/\\ud83d\\ude00\",\n\t\"batch_size\": 4.0,\n\t\"ops\": [{\"center_crop\": [8, 9]}, \"random_flip\"]\n}\n"
)

func TestFilesAreReadHoweverTheyWereSaved(t *testing.T) {
	want := mustParse(t, "s.yaml", cleanYAML, "")
	for name, clean := range map[string]string{"s.yml": cleanYAML, "S.JSON": cleanJSON} {
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
		forms := []string{
			clean, wide, "\ufeff" + clean, "\n\n" + clean + "\n  \n", strings.TrimSpace(clean),
			strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"), strings.ReplaceAll(clean, "\n", " \t\n"),
		}
		if clean == cleanYAML {
			forms = append(forms, "---\n"+clean+"...\n", clean+"---\n", "# a\n"+strings.ReplaceAll(clean, "\n", " # b\n"))
		}
		for _, text := range forms {
			if got := mustParse(t, name, text, ""); !reflect.DeepEqual(got, want) {
				t.Errorf("%q gives %v", text, got.Settings())
			}
		}
	}
}

func TestUnreadableAndAmbiguousFilesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "s.yaml: the spec lacks source",
		"source=data":                   "followed by a colon",
		least + "batch_size: 8":         `s.yaml:3: the key "batch_size" is written twice`,
		least + "---\n" + least:         "s.yaml:4: a second YAML document",
		least + "ops:\n\t- random_flip": "s.yaml:4: this is not valid YAML",
		least + "ops: [random_flip":     "close every bracket",
		least + "seed: !env SEED":       `the YAML tag "!env"`,
		least + "[a]: 1":                "keys must be names",
		"seed:\u00a01\n" + least:        `s.yaml:2: this is not valid YAML`,
		"```yaml\n" + least:             "at \"```yaml\"",
		least + "<<: 1":                 "must be a mapping",
		least + "# caf\xe9":             "save the file as UTF-8",
	} {
		refused(t, "s.yaml", text, want)
	}
	for text, want := range map[string]string{
		"{\"seed\": 1,\n\"seed\": 2}": `s.json:2: the key "seed" is written twice`,
		"{\n\"seed\": 1,\n}":          "s.json:3: this is not valid JSON",
		"{'seed': 1}":                 "double quotes",
		"{} {}":                       "not valid JSON",
		"[]":                          "must be a mapping",
	} {
		refused(t, "s.json", text, want)
	}
}

func TestLimits(t *testing.T) {
	bomb := "a0: &a0 [x]\n"
	for i := range 20 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	views := ""
	for i := range 65 {
		views += fmt.Sprintf("v%d: {},", i)
	}
	flips := func(n int) string { return "[" + strings.Repeat("random_flip,", n) + "]" }
	for _, c := range [][3]string{
		{"s.yaml", least + strings.Repeat("#", MaxBytes), "the limit is 1048576"},
		{"s.yaml", strings.Repeat("[", 40) + strings.Repeat("]", 40), "nested more than 32"},
		{"s.json", strings.Repeat("[", 40) + strings.Repeat("]", 40), "nested more than 32"},
		{"s.yaml", strings.Repeat("[", MaxBytes), "not valid YAML"},
		{"s.json", strings.Repeat("[", MaxBytes), "not valid JSON"},
		{"s.yaml", "ops: &a [*a]", "alias inside its own anchor"},
		{"s.yaml", bomb, "aliases expand"},
		{"s.yaml", least + "seed: 1e999999999", "must be an integer"},
		{"s.yaml", least + "ops: " + flips(MaxOps) + "\nviews: {a: {ops: [reencode]}}", "more than 256 ops"},
		{"s.yaml", least + "views: {a: {count: 257}}", "views.a.count is 257"},
		{"s.yaml", least + "views: {" + views + "}", "the limit is 64"},
		{"s.yaml", "source: {type: mix, sources: [" + strings.Repeat("a,", MaxSources) + "]}", "more than 4096 sources"},
	} {
		refused(t, c[0], c[1], c[2])
	}
	mustParse(t, "s.yaml", least+"ops: "+flips(MaxOps), "")
}

func FuzzParse(f *testing.F) {
	stored, err := os.ReadFile("testdata/v1.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(stored), false)
	f.Add(least+"ops: [tile: {size: 4, <<: {stride: [1, 2]}}, letterbox: {size: 9, scale: 2}, sample_segments: 3]", false)
	f.Add(cleanJSON, true)
	f.Fuzz(func(t *testing.T, text string, isJSON bool) {
		name := map[bool]string{false: "s.yaml", true: "s.json"}[isJSON]
		s, err := parse(name, text, "")
		if err != nil {
			if fault, ok := errors.AsType[*wire.Error](err); !ok || fault.Kind != wire.SpecError || strings.ContainsAny(fault.Message, "\x00\x1b") {
				t.Fatalf("%q is no plain SpecError", err)
			}
			return
		}
		// What the ranks compare must itself be a spec with the same meaning.
		again := "source: data\n"
		for _, setting := range s.Settings()[1:] {
			if !strings.Contains(setting.Value, "(hash ") && !strings.ContainsFunc(setting.Value, func(r rune) bool { return r > '~' }) {
				again += setting.Name + ": " + setting.Value + "\n"
			} else {
				return
			}
		}
		if got := settings(mustParse(t, "s.yaml", again, "")); got != settings(s) {
			t.Fatalf("got\n%swant\n%s", got, settings(s))
		}
	})
}
