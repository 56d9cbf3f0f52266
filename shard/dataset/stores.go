package dataset

import (
	"context"
	"strings"

	"github.com/shardfeed/shardfeed/shard/dataset/storage"
	"github.com/shardfeed/shardfeed/shard/dataset/storage/s3"
)

// Scratch is budgeted disk space for unpacked files.
type Scratch interface {
	Scratch(id, about string) Chunks
}

// Chunks is one source's part of a Scratch. Package cache describes it.
type Chunks = interface {
	Load(file [2]uint64, chunk uint32, offset int, dst []byte) int
	Save(ctx context.Context, file [2]uint64, chunk uint32, data []byte) bool
	Release()
}

// stores picks the store that holds a path.
type stores struct {
	local   *storage.Local
	buckets *s3.Store
}

func newStores(env Env) *stores {
	return &stores{storage.NewLocal(env.Roots), s3.New(env.Roots)}
}

func (s *stores) of(path string) (storage.Store, error) {
	if strings.HasPrefix(path, s3.Scheme) {
		return s.buckets, nil
	}
	if storage.IsURL(path) {
		return nil, Configf("%s: this kind of URL is not supported; give a path or an s3:// URL", path)
	}
	return s.local, nil
}
