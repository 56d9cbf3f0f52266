package dataset

import (
	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

// Scratch is budgeted disk space for unpacked files.
type Scratch any

// stores picks the store that holds a path.
type stores struct {
	roots []string
	local *storage.Local
}

func newStores(env Env) *stores {
	return &stores{roots: env.Roots, local: storage.NewLocal(env.Roots)}
}

func (s *stores) of(path string) (storage.Store, error) {
	if storage.IsURL(path) {
		return nil, Configf("%s: this kind of URL is not supported; give a path", path)
	}
	return s.local, nil
}
