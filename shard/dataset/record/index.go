package record

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync/atomic"

	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

const (
	// indexers is how many files are read at once. It exceeds the cores because network storage answers slowly.
	indexers = 16
	// page is read around each header of a local file. It holds a label and the next header too.
	page = 4096
)

// Indexer lists a source's files. What it learns from an object or a gzipped file it keeps in the stash, so that
// listing them again reads nothing that is unchanged.
type Indexer struct {
	// Plain, if set, recognises a file that only seems gzipped by its first bytes.
	Plain func(head []byte) bool

	b       *dataset.Builder
	stash   *Stash
	read    atomic.Int64
	classes []string
}

// NewIndexer lists the source at path into b. It must be closed.
func NewIndexer(b *dataset.Builder, path string) *Indexer {
	return &Indexer{b: b, stash: NewStash(b.Env(), path)}
}

// Close releases the stash.
func (x *Indexer) Close() { x.stash.Close() }

// Open is a file that is being indexed.
type Open struct {
	File
	*Window
	// Direct reads the same bytes with no buffer.
	Direct io.ReaderAt
}

// Survey returns what look makes of a file, which must survive JSON.
func Survey[T any](ctx context.Context, x *Indexer, file File, look func(Open) (T, error)) (found T, err error) {
	text, _, err := x.visit(ctx, file, fmt.Sprintf("survey %T", found), func(o Open) ([]byte, error) {
		found, err := look(o)
		if err != nil {
			return nil, err
		}
		return json.Marshal(found)
	})
	if err == nil {
		err = json.Unmarshal(text, &found)
	}
	return found, err
}

// Index adds the samples of all files, in order. settings is all that index depends on apart from the file.
func (x *Indexer) Index(ctx context.Context, files []File, settings any, index func(Open, *Rows) error) error {
	type result struct {
		notes []byte
		flags int64
		err   error
	}
	ctx, cancel := context.WithCancel(ctx)
	var ahead []chan result
	defer func() {
		cancel()
		for _, pending := range ahead {
			<-pending
		}
	}()
	purpose := fmt.Sprintf("%T%+v", settings, settings)
	for k, file := range files {
		for len(ahead) < indexers && k+len(ahead) < len(files) {
			next, done := files[k+len(ahead)], make(chan result, 1)
			ahead = append(ahead, done)
			go func() {
				var r result
				r.notes, r.flags, r.err = x.visit(ctx, next, purpose, func(o Open) ([]byte, error) {
					var rows Rows
					err := index(o, &rows)
					return rows.notes, err
				})
				done <- r
			}()
		}
		r := <-ahead[0]
		if ahead = ahead[1:]; r.err != nil {
			return r.err
		}
		if err := x.replay(r.notes, file, r.flags); err != nil {
			return err
		}
	}
	for number, name := range x.classes {
		x.classes[number] = cmp.Or(name, strconv.Itoa(number))
	}
	if x.classes != nil {
		x.b.SetClasses(x.classes)
	}
	return nil
}

// visit returns what parse makes of a file, and the flags for offsets in it.
func (x *Indexer) visit(ctx context.Context, file File, purpose string, parse func(Open) ([]byte, error)) ([]byte, int64, error) {
	path := file.Path()
	id := Identify(path, file.Info, indexVersion, purpose)
	read := func() ([]byte, error) {
		opened, err := x.b.Open(ctx, path, file.Info)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		defer func() { _ = opened.Close() }()
		start := NewWindow(opened, 0)
		head := start.Peek(0, 16)
		if start.Err() != nil {
			return nil, start.Err()
		}
		if len(head) < len(gzipMagic) || string(head[:len(gzipMagic)]) != gzipMagic || x.Plain != nil && x.Plain(head) {
			return x.parse(file, opened, stride(path, page), 0, parse)
		}
		g := newGunzip(x.stash, ranges{files: x.b.Files, path: path, info: file.Info})
		g.progress = func() { x.b.Progress("unpacking records", x.read.Add(chunkSize)) }
		unpacked := readerFunc(func(dst []byte, offset int64) (int, error) { return g.readAt(ctx, dst, offset) })
		build := func() ([]byte, error) { return x.parse(file, unpacked, page, 1, parse) }
		if storage.IsURL(path) {
			return build()
		}
		return x.stash.remember(ctx, id, build)
	}
	var (
		data []byte
		err  error
	)
	if storage.IsURL(path) {
		data, err = x.stash.remember(ctx, id, read)
	} else {
		data, err = read()
	}
	if err != nil {
		return nil, 0, err
	}
	return data[:len(data)-1], int64(data[len(data)-1]) * gzipped, nil
}

// parse appends a byte that says whether the file is gzipped, and names the file in errors.
func (x *Indexer) parse(file File, from io.ReaderAt, stride int, packed byte, parse func(Open) ([]byte, error)) (data []byte, err error) {
	var fault error
	counted := readerFunc(func(dst []byte, offset int64) (int, error) {
		n, err := from.ReadAt(dst, offset)
		if done := x.read.Add(int64(n)); done>>20 != (done-int64(n))>>20 {
			x.b.Progress("reading records", done)
		}
		if err != nil && !errors.Is(err, io.EOF) {
			fault = err
		}
		return n, err
	})
	defer func() {
		if cause := recover(); cause != nil { // A library's fault on one damaged file must not end the daemon.
			err = fmt.Errorf("it is damaged: %v", cause)
		}
		if fault != nil {
			err = fault
		} else if err != nil {
			err = fmt.Errorf("%s: %w", file.Path(), err)
		}
	}()
	data, err = parse(Open{file, NewWindow(counted, stride), counted})
	return append(data, packed), err
}
