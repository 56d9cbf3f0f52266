package record

import (
	"path"
	"strings"
	"testing"

	"github.com/shardfeed/shardfeed/ops/sample"
	dt "github.com/shardfeed/shardfeed/shard/dataset/datasettest"
)

func TestBraces(t *testing.T) {
	paths, err := expand("{a,b}-{09..10}{t}")
	dt.Must(t, err)
	dt.Equal(t, "paths", paths, []string{"a-09{t}", "a-10{t}", "b-09{t}", "b-10{t}"})
	for pattern, phrase := range map[string]string{"{3..1}": "backwards", "{0..999999999999}": "more than", "{0..9999}{0..9999}": "more than"} {
		_, err := expand(pattern)
		dt.Says(t, err, phrase)
	}
}

func TestAFolderOfSeveralSplitsIsRefused(t *testing.T) {
	dt.Must(t, oneSplit([]File{{Rel: "latest/train-0.tar"}, {Rel: "interval/training_1.tar"}, {Rel: "extra.tar"}}))
	dt.Says(t, oneSplit([]File{{Rel: "train-0.tar"}, {Rel: "validation/0.tar"}}), "more than one split")
}

// matchesSlowly is matches by its definition.
func matchesSlowly(pattern, names []string) bool {
	if len(pattern) == 0 || len(names) == 0 {
		return len(pattern) == len(names)
	}
	if pattern[0] == "**" {
		return matchesSlowly(pattern[1:], names) || matchesSlowly(pattern, names[1:]) || len(pattern) == 1
	}
	ok, _ := path.Match(pattern[0], names[0])
	return ok && matchesSlowly(pattern[1:], names[1:])
}

func FuzzPaths(f *testing.F) {
	f.Add("**/{train,val}-{08..11}*.tar", "a/b/val-09.tar")
	f.Add("a/**", "a/b/c")
	f.Fuzz(func(t *testing.T, text, name string) {
		patterns, err := expand(text)
		if err != nil || strings.Count(text+name, "/") > 12 {
			return
		}
		if len(patterns) == 0 || len(patterns) > MaxPaths {
			t.Fatalf("%q stands for %d paths", text, len(patterns))
		}
		pattern, names := strings.Split(patterns[0], "/"), strings.Split(name, "/")
		dt.Equal(t, "the match", matches(pattern, names), matchesSlowly(pattern, names))
	})
}

func FuzzNumbers(f *testing.F) {
	f.Add("[[1, 2.5], [true, null]]")
	f.Add("-1e3")
	f.Fuzz(func(t *testing.T, text string) {
		if tensor, err := Numbers(text); err == nil {
			dt.Equal(t, "values", len(sample.View[float64](tensor.Bytes)), tensor.Shape.Elements())
		}
	})
}
