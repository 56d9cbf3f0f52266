package produce

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"go.uber.org/goleak"

	"github.com/shardfeed/shardfeed/cache"
	"github.com/shardfeed/shardfeed/daemon/spec"
	"github.com/shardfeed/shardfeed/daemon/wire"
	"github.com/shardfeed/shardfeed/shard/dataset"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func pathOf(folder string, i int) string { return filepath.Join(folder, fmt.Sprintf("%03d.png", i)) }

// pictures makes a flat folder of noise in several sizes.
func pictures(t *testing.T, count int) string {
	folder := t.TempDir()
	for i := range count {
		picture := image.NewGray(image.Rect(0, 0, 40+i%7, 30+i%5))
		_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(picture.Pix)
		var file bytes.Buffer
		must(0, png.Encode(&file, picture))
		must(0, os.WriteFile(pathOf(folder, i), file.Bytes(), 0o600))
	}
	return folder
}

// rig is an engine on a real cache and library.
type rig struct {
	*Engine
	t *testing.T
}

func withRig(t *testing.T, threads int, c cache.Config, use func(rig)) {
	store := must(cache.Open(c))
	defer store.Close()
	library := dataset.NewLibrary(dataset.Env{Scratch: store})
	defer library.Close()
	engine := New(Config{Cache: store, Library: library, Threads: threads})
	defer engine.Close()
	use(rig{engine, t})
}

func roomy(t *testing.T) cache.Config { return cache.Config{Dir: t.TempDir(), Budget: 1 << 30} }

// feed opens shuffled crops of a folder, eight to a batch. More is members for the spec.
func (r rig) feed(folder, more string) *Feed {
	text := fmt.Sprintf(`{"source": %q, "batch_size": 8, "shuffle": true, %s
		"ops": [{"limit_size": 42}, {"random_resized_crop": 16}, "random_flip"]}`, folder, more)
	return must(r.Open(r.t.Context(), must(spec.Parse(nil, json.RawMessage(text), "/")), "", nil))
}

// delivered is a batch with its bytes.
type delivered struct {
	wire.Batch
	slot    []byte
	indices []int
	valid   []byte
}

// read returns a rank's first batches, with three under way at a time, and the error that stopped it.
func read(f *Feed, rank, worldSize, count int) (batches []delivered, err error) {
	cursor := must(f.Start(rank, worldSize, wire.Position{}, 0))
	defer cursor.Close()
	var slots [][]byte
	var waits []func() (wire.Batch, error)
	for n := range count {
		for len(slots) < min(n+3, count) {
			slots = append(slots, make([]byte, f.slot.bytes))
			waits = append(waits, cursor.Fill(slots[len(slots)-1]))
		}
		b := delivered{slot: slots[n]}
		if b.Batch, err = waits[n](); err != nil {
			break
		}
		for row := range b.Rows {
			b.indices = append(b.indices, int(binary.LittleEndian.Uint64(f.slot.cell(b.slot, f.slot.outputs(), row))))
			b.valid = append(b.valid, f.slot.cell(b.slot, f.slot.outputs()+1, row)...)
		}
		batches = append(batches, b)
	}
	return batches, err
}

func (r rig) read(folder, more string, count int) ([]delivered, error) {
	f := r.feed(folder, more)
	defer f.Close()
	return read(f, 0, 1, count)
}
