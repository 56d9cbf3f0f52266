package datasettest

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
)

var recovered = regexp.MustCompile(`internal error in reading|it is damaged: runtime error`)

// Survives lists a source that is one file with any content, and reads its first samples. Each step must end in a
// sound value or in an error that is no recovered panic. The source is confined to root, whatever the file names.
func Survives(t *testing.T, root string, content []byte, source func(path string) dataset.Config) {
	t.Helper()
	Write(t, root, "fuzzed", string(content))
	failed := func(err error) bool {
		if err != nil && recovered.MatchString(err.Error()) {
			t.Fatal(err)
		}
		return err != nil
	}
	l, err := Try(t, source(filepath.Join(root, "fuzzed")), root)
	if failed(err) {
		return
	}
	for i := range min(l.Len(), 32) {
		frames, _ := l.Frames(i)
		for field, f := range l.Fields() {
			for frame := range min(frames, 4) {
				data, err := l.Read(t.Context(), i, field, frame, new([]byte))
				if !failed(err) && !isSound(data.Tensor) {
					t.Fatalf("sample %d has a %s of the shape %v in %d bytes", i, f.Name, data.Tensor.Shape, len(data.Tensor.Bytes))
				}
			}
		}
	}
}

func isSound(t sample.Tensor) bool {
	return t.Type == 0 || len(t.Bytes) == t.Shape.Elements()*t.Type.Size()
}
