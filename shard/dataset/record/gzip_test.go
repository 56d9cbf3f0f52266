package record

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/shardfeed/shardfeed/shard/dataset"
	dt "github.com/shardfeed/shardfeed/shard/dataset/datasettest"
	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

// withFiles is a source that only lends its way to storage.
type withFiles struct{ files *dataset.Files }

func (w *withFiles) List(_ context.Context, b *dataset.Builder) error {
	w.files = b.Files
	return b.Sample([]byte("one"))
}

func TestGzipIsReadAtAnyOffsetWhateverTheStashLoses(t *testing.T) {
	var source withFiles
	dt.Open(t, &source)
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{3 * chunkSize, 3*chunkSize + 77} {
		content, root := make([]byte, size), t.TempDir()
		_, _ = rand.NewChaCha8([32]byte{}).Read(content)
		var packed bytes.Buffer
		for _, part := range [][]byte{content[:1000], content[1000:]} { // as cat joins them
			w := gzip.NewWriter(&packed)
			_, err := w.Write(part)
			dt.Must(t, errors.Join(err, w.Close()))
		}
		dt.Write(t, root, "a.gz", packed.String())
		info, err := source.files.Find(t.Context(), root+"/a.gz", storage.Regular)
		dt.Must(t, err)
		stash := NewStash(source.files.Env(), root)
		g := newGunzip(stash, ranges{files: source.files, path: root + "/a.gz", info: info})
		for range 200 {
			delete(stash.spare, chunkKey{g.id, random.Uint32N(4)})
			offset, got := random.IntN(size+1000), make([]byte, 1+random.IntN(2*chunkSize))
			want := content[min(offset, size):min(offset+len(got), size)]
			n, err := g.readAt(t.Context(), got, int64(offset))
			if !bytes.Equal(got[:n], want) || errors.Is(err, io.EOF) != (len(want) < len(got)) {
				t.Fatalf("%d bytes from %d of %d: got %d, and %v", len(got), offset, size, n, err)
			}
		}
	}
}
