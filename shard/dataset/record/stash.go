package record

import (
	"context"
	"fmt"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

const (
	chunkSize = 1 << 18
	// spareChunks is how many of the chunks that the cache has no room for stay in memory.
	spareChunks = 1024
)

// ID names bytes that were made from a file.
type ID [2]uint64

// Identify returns an ID that changes with the file, and with what is made of it.
func Identify(path string, info storage.Info, made ...any) ID {
	h := xxh3.HashString128(fmt.Sprintf("%q %v %v", path, info, made))
	return ID{h.Hi, h.Lo}
}

// Stash keeps bytes that are costly to make, within the cache's budget. It may lose them at any time.
//
// They are cut into chunks, of which only the last is short. Each has one more byte, since the cache holds nothing empty.
type Stash struct {
	env   dataset.Env
	about string

	acquire, warn sync.Once
	chunks        dataset.Chunks

	mu    sync.Mutex
	spare map[chunkKey][]byte
	queue []chunkKey // of spare, oldest first
}

type chunkKey struct {
	id ID
	n  uint32
}

// NewStash returns the stash of the source at a path. It takes no space until it is used.
func NewStash(env dataset.Env, path string) *Stash {
	return &Stash{env: env, about: path, spare: map[chunkKey][]byte{}}
}

func (s *Stash) disk() dataset.Chunks {
	s.acquire.Do(func() {
		if s.env.Scratch != nil {
			s.chunks = s.env.Scratch.Scratch(fmt.Sprintf("%x", xxh3.HashString128("unpacked "+s.about).Bytes()), s.about+" (unpacked)")
		}
	})
	return s.chunks
}

// Close lets the cache evict the stash.
func (s *Stash) Close() {
	if s.acquire.Do(func() {}); s.chunks != nil {
		s.chunks.Release()
	}
}

// Load copies to dst from offset on. It reports whether the stash had all of that, or all there is.
func (s *Stash) Load(id ID, dst []byte, offset int64) (n int, ok bool) {
	for n < len(dst) {
		key, within := chunkKey{id, uint32(offset / chunkSize)}, int(offset%chunkSize)
		length := s.loadChunk(key, within, dst[n:min(len(dst), n+chunkSize-within)]) - 1
		if length < 0 {
			return n, false
		}
		got := max(0, min(len(dst)-n, length-within))
		if n, offset = n+got, offset+int64(got); length < chunkSize {
			break
		}
	}
	return n, true
}

func (s *Stash) loadChunk(key chunkKey, offset int, dst []byte) int {
	s.mu.Lock()
	data := s.spare[key]
	s.mu.Unlock()
	if data != nil {
		copy(dst, data[min(offset, len(data)):])
		return len(data)
	} else if disk := s.disk(); disk != nil {
		return disk.Load(key.id, key.n, offset, dst)
	}
	return 0
}

// Save keeps a copy of data.
func (s *Stash) Save(ctx context.Context, id ID, data []byte) {
	for start := 0; start <= len(data); start += chunkSize {
		part := data[start:min(len(data), start+chunkSize)]
		s.saveChunk(ctx, chunkKey{id, uint32(start / chunkSize)}, append(make([]byte, 0, len(part)+1), part...))
	}
}

// saveChunk takes over data.
func (s *Stash) saveChunk(ctx context.Context, key chunkKey, data []byte) {
	data = append(data, 0)
	if disk := s.disk(); disk != nil && disk.Save(ctx, key.id, key.n, data) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spare[key] == nil {
		s.spare[key], s.queue = data, append(s.queue, key)
	}
	if len(s.queue) > spareChunks {
		delete(s.spare, s.queue[0])
		s.queue = s.queue[1:]
		s.warn.Do(func() {
			s.env.Logger.Warn("the cache has no room for a compressed source, which is therefore unpacked again and again; "+
				"raise --cache-size, or store it uncompressed", "path", s.about)
		})
	}
}

// remember returns what build returned before, if the stash still has that.
func (s *Stash) remember(ctx context.Context, id ID, build func() ([]byte, error)) ([]byte, error) {
	var data []byte
	for chunk := make([]byte, chunkSize); ; {
		n, ok := s.Load(id, chunk, int64(len(data)))
		if !ok {
			break
		}
		if data = append(data, chunk[:n]...); n < chunkSize {
			return data, nil
		}
	}
	data, err := build()
	if err == nil {
		s.Save(ctx, id, data)
	}
	return data, err
}
