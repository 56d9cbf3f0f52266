package dataset

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

// Files is a format's only way to storage. It is a storage.Store for every path and URL, within the daemon's roots.
type Files struct {
	env    Env
	stores *stores
}

// Env returns the daemon's settings.
func (f *Files) Env() Env { return f.env }

// Stat implements storage.Store.
func (f *Files) Stat(ctx context.Context, path string) (storage.Info, error) {
	store, err := f.stores.of(path)
	if err != nil {
		return storage.Info{}, err
	}
	return store.Stat(ctx, path)
}

// Walk implements storage.Store.
func (f *Files) Walk(ctx context.Context, root string, filter storage.Filter, visit func(rel []byte, info storage.Info) error) error {
	store, err := f.stores.of(root)
	if err != nil {
		return err
	}
	return store.Walk(ctx, root, filter, visit)
}

// ReadAt implements storage.Store.
func (f *Files) ReadAt(ctx context.Context, path string, want storage.Info, dst []byte, offset int64) error {
	store, err := f.stores.of(path)
	if err != nil {
		return err
	}
	return store.ReadAt(ctx, path, want, dst, offset)
}

// Open implements storage.Store.
func (f *Files) Open(ctx context.Context, path string, want storage.Info) (storage.File, error) {
	store, err := f.stores.of(path)
	if err != nil {
		return nil, err
	}
	return store.Open(ctx, path, want)
}

// Find is Stat for a path that the spec gives: it is a *ConfigError unless a file or folder of that type is there.
func (f *Files) Find(ctx context.Context, path string, want storage.Type) (storage.Info, error) {
	what := "file"
	if want == storage.Folder {
		what = "folder"
	}
	info, err := f.Stat(ctx, path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return info, Configf("the %s %s %w; check the path, and that it is mounted on the daemon's host", what, path, notFound{})
	case err == nil && info.Type != want:
		return info, Configf("%s is not a %s; check the path and the source's type", path, what)
	}
	return info, err
}

// notFound is fs.ErrNotExist in words that fit a sentence.
type notFound struct{}

func (notFound) Error() string { return "does not exist" }
func (notFound) Unwrap() error { return fs.ErrNotExist }

// OpenText opens a text file that the spec names. It is UTF-8, or UTF-16 if its byte-order mark says so.
func (f *Files) OpenText(ctx context.Context, path string) (io.ReadCloser, error) {
	info, err := f.Find(ctx, path, storage.Regular)
	if err != nil {
		return nil, err
	}
	file, err := f.Open(ctx, path, info)
	if sample.IsBad(err) {
		return nil, fmt.Errorf("cannot open %s: %s", path, err.Error())
	} else if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{transform.NewReader(bufio.NewReaderSize(file, 1<<18), unicode.BOMOverride(transform.Nop)), file}, nil
}
