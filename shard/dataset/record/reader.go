package record

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
)

const (
	// gzipped marks an Offset that counts a file's unpacked bytes.
	gzipped = 1 << 62
	// openStreams is how many gzipped files keep their place between reads.
	openStreams = 16
)

// Reader is a dataset.Reader for fields that are ranges of files, gzipped or not.
type Reader struct {
	*dataset.Table
	Stash *Stash

	mu      sync.Mutex
	gunzips map[int]*gunzip
	recent  []*gunzip // oldest first
}

// NewReader reads what an Indexer listed from the source at path.
func NewReader(t *dataset.Table, path string) *Reader {
	return &Reader{Table: t, Stash: NewStash(t.Env(), path), gunzips: map[int]*gunzip{}}
}

// Read implements dataset.Reader.
func (r *Reader) Read(ctx context.Context, i, field, frame int, buf *[]byte) (sample.Data, error) {
	data, err := r.Range(ctx, r.Location(i, field, frame), buf)
	return sample.Data{Encoded: data}, err
}

// Range returns the bytes at a location, in *buf, which it grows.
func (r *Reader) Range(ctx context.Context, at dataset.Location, buf *[]byte) ([]byte, error) {
	if at.Offset&gzipped == 0 || at.Length > dataset.MaxRecord {
		return r.ReadRange(ctx, at, buf)
	}
	*buf = slices.Grow((*buf)[:0], int(at.Length))[:at.Length]
	_, err := r.gunzip(at.File).readAt(ctx, *buf, at.Offset&^gzipped)
	if errors.Is(err, io.EOF) {
		err = sample.Badf("its file ends before it does")
	}
	return *buf, err
}

func (r *Reader) gunzip(file int) *gunzip {
	r.mu.Lock()
	defer r.mu.Unlock()
	g := r.gunzips[file]
	if g == nil {
		path, info := r.File(file)
		g = newGunzip(r.Stash, ranges{files: r.Files, path: path, info: info})
		r.gunzips[file] = g
	}
	r.recent = append(slices.DeleteFunc(r.recent, func(other *gunzip) bool { return other == g }), g)
	if len(r.recent) > openStreams {
		r.recent[0].rest()
		r.recent = slices.Delete(r.recent, 0, 1)
	}
	return g
}

// Close implements dataset.Reader.
func (r *Reader) Close() error {
	r.Stash.Close()
	return nil
}
