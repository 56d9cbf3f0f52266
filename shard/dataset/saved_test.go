package dataset_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
	dt "github.com/shardfeed/shardfeed/shard/dataset/datasettest"
)

// wordList is a source with a sample for each word, which is its key, label and text.
type wordList struct {
	words []string
	scans int
}

func (w *wordList) List(_ context.Context, b *dataset.Builder) error {
	w.scans++
	label := b.AddField(sample.Field{Name: "label", Kind: sample.Label, Listed: true})
	text := b.AddField(sample.Field{Name: "text", Kind: sample.Text, Listed: true})
	for _, word := range w.words {
		if err := b.Sample([]byte(word)); err != nil {
			return err
		}
		b.Label(label, "of "+word)
		b.Text(text, []byte(word))
	}
	return nil
}

// FuzzSaved checks that any listing comes back from disk as it was, and that any damage costs only a scan.
func FuzzSaved(f *testing.F) {
	f.Add("a/b a/c \xff ", uint16(0), []byte{})
	f.Add("a", uint16(8), []byte("\xff\xff\xff\xff\xff\xff\xff\x7f"))
	f.Fuzz(func(t *testing.T, text string, at uint16, damage []byte) {
		env, source := dataset.Env{Dir: t.TempDir()}, &wordList{words: strings.Split(text, " ")}
		first, err := reopen(t, env, source, "")
		dt.Must(t, err)
		paths, _ := filepath.Glob(env.Dir + "/*.listing")
		saved, err := os.ReadFile(paths[0])
		dt.Must(t, err)
		start := int(at) % len(saved)
		damaged := string(saved[:start]) + string(damage) + string(saved[min(len(saved), start+len(damage)):])
		dt.Write(t, "", paths[0], damaged)

		again, err := reopen(t, env, source, first.ID())
		dt.Must(t, err)
		dt.Equal(t, "whether it was listed again", source.scans > 1, damaged != string(saved))
		dt.Equal(t, "keys", dt.Keys(again), source.words)
		dt.Equal(t, "classes", again.Classes(), first.Classes())
		dt.Equal(t, "labels", dt.Numbers[int64](t, again, "label"), dt.Numbers[int64](t, first, "label"))
		for i, word := range source.words {
			dt.Equal(t, "text", dt.Contents(t, again, i, "text"), []string{word})
		}
	})
}
