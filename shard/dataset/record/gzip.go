package record

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"

	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

const gzipMagic = "\x1f\x8b\x08"

// gunzip reads a gzipped file at any offset. Whatever it unpacks goes to the stash. For what the stash lacks it goes on
// from where it stopped, or else starts over.
type gunzip struct {
	stash *Stash
	id    ID
	file  ranges

	mu       sync.Mutex
	stream   *gzip.Reader
	next     uint32 // the chunk that stream yields next
	progress func()
}

func newGunzip(stash *Stash, file ranges) *gunzip {
	return &gunzip{stash: stash, id: Identify(file.path, file.info, "gunzip"), file: file, progress: func() {}}
}

func (g *gunzip) readAt(ctx context.Context, dst []byte, offset int64) (int, error) {
	n, ok := g.stash.Load(g.id, dst, offset)
	if !ok {
		g.mu.Lock()
		defer g.mu.Unlock()
		if n, ok = g.stash.Load(g.id, dst, offset); !ok {
			g.file.ctx = ctx
			more, err := g.unpack(ctx, dst[n:], offset+int64(n))
			if n += more; err != nil {
				g.stream = nil
				return n, g.explain(err)
			}
		}
	}
	if n < len(dst) {
		return n, io.EOF
	}
	return n, nil
}

func (g *gunzip) unpack(ctx context.Context, dst []byte, offset int64) (n int, err error) {
	if g.stream == nil || int64(g.next)*chunkSize > offset {
		if g.stream, err = gzip.NewReader(bufio.NewReaderSize(io.NewSectionReader(&g.file, 0, g.file.info.Size), stride(g.file.path, 1<<18))); err != nil {
			return 0, err
		}
		g.next = 0
	}
	for n < len(dst) && g.stream != nil {
		if ctx.Err() != nil {
			return n, context.Cause(ctx)
		}
		chunk := make([]byte, 0, chunkSize+1)
		for len(chunk) < chunkSize && err == nil {
			var got int
			got, err = g.stream.Read(chunk[len(chunk):chunkSize])
			chunk = chunk[:len(chunk)+got]
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return n, err
		}
		if within := offset + int64(n) - int64(g.next)*chunkSize; within < int64(len(chunk)) {
			n += copy(dst[n:], chunk[within:])
		}
		if len(chunk) < chunkSize {
			g.stream = nil
		}
		g.stash.saveChunk(ctx, chunkKey{g.id, g.next}, chunk)
		g.next++
		g.progress()
	}
	return n, nil
}

// rest frees the stream's buffers, unless it is in use.
func (g *gunzip) rest() {
	if g.mu.TryLock() {
		g.stream = nil
		g.mu.Unlock()
	}
}

func (g *gunzip) explain(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) || errors.Is(err, gzip.ErrChecksum) || errors.Is(err, gzip.ErrHeader) ||
		errors.As(err, new(flate.CorruptInputError)) {
		return fmt.Errorf("%s is a gzip file that is cut short or damaged (%s); copy it again", g.file.path, err.Error())
	}
	return err
}

// Ranges reads a listed file as it is stored, and keeps nothing open.
func Ranges(ctx context.Context, t *dataset.Table, file int) io.ReaderAt {
	path, info := t.File(file)
	return &ranges{ctx, t.Files, path, info}
}

type ranges struct {
	ctx   context.Context
	files *dataset.Files
	path  string
	info  storage.Info
}

func (r *ranges) ReadAt(dst []byte, offset int64) (int, error) {
	n := int(max(0, min(int64(len(dst)), r.info.Size-offset)))
	if n > 0 {
		if err := r.files.ReadAt(r.ctx, r.path, r.info, dst[:n], offset); err != nil {
			return 0, err
		}
	}
	if n < len(dst) {
		return n, io.EOF
	}
	return n, nil
}

// stride returns how much to read at once: local bytes of a file, but enough of an object to be worth a request.
func stride(path string, local int) int {
	if storage.IsURL(path) {
		return 4 << 20
	}
	return local
}

// readerFunc is an io.ReaderAt.
type readerFunc func(dst []byte, offset int64) (int, error)

func (f readerFunc) ReadAt(dst []byte, offset int64) (int, error) { return f(dst, offset) }
