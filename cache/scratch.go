package cache

import "context"

// Chunks keeps the pieces of files that are costly to make again, such as unpacked archives.
// It is an alias so that its users can declare the same type without importing this package.
type Chunks = interface {
	// Load copies from a chunk, starting at offset, and returns the chunk's whole length, or 0 if it is not there.
	Load(file [2]uint64, chunk uint32, offset int, dst []byte) int
	// Save takes over data and reports whether there was room for it.
	Save(ctx context.Context, file [2]uint64, chunk uint32, data []byte) bool
	Release()
}

// Scratch acquires a database as Chunks, which share the budget and the checks of all other values.
func (s *Store) Scratch(id, about string) Chunks { return chunks{s.Acquire(id, about)} }

type chunks struct{ *DB }

func (c chunks) Load(file [2]uint64, chunk uint32, offset int, dst []byte) (length int) {
	err := guard(func() error {
		view := c.Get(Key{Sample: file, Frame: chunk})
		copy(dst, view[min(offset, len(view)):])
		length = len(view)
		return nil
	})
	if err != nil {
		c.Discard()
	}
	return length
}

func (c chunks) Save(ctx context.Context, file [2]uint64, chunk uint32, data []byte) bool {
	key := Key{Sample: file, Frame: chunk}
	return c.Get(key) != nil || c.PutWait(ctx, key, data)
}
