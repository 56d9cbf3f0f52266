// Package storage is the seam between the source formats and the places where their files lie.
package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
)

// Store lists and reads files. Its errors name the path, and passing faults have been retried.
// Calls may block beyond their context, as a dead NFS mount makes them; package dataset shields its callers.
type Store interface {
	// Stat describes a file or folder. One that is not there is an error that wraps fs.ErrNotExist.
	Stat(ctx context.Context, path string) (Info, error)
	// Walk visits what lies below root in the order of Compare, a folder before its content, leaving out Litter.
	// rel is relative to root, and valid only during the call.
	Walk(ctx context.Context, root string, f Filter, visit func(rel []byte, info Info) error) error
	// ReadAt fills dst from the file, or returns Changed if it is no longer the one that want describes.
	ReadAt(ctx context.Context, path string, want Info, dst []byte, offset int64) error
	// Open is for many reads of one file, which are checked as in ReadAt.
	Open(ctx context.Context, path string, want Info) (File, error)
}

// File is an open file. Read streams it from the start, whatever ReadAt does meanwhile.
type File interface {
	io.Reader
	io.ReaderAt
	io.Closer
}

// Type says what a path names.
type Type uint8

// The types. Links are followed, so only a dangling one shows.
const (
	Regular Type = iota
	Folder
	Dangling
	Special // a pipe, socket or device
	Missing // named by a manifest or the like, but not there
)

// Info is the identity of a file.
type Info struct {
	Size int64
	// Version changes whenever the content may have: a hash of the file's times, or of an object's ETag.
	Version uint64
	Type    Type
}

// Filter narrows a walk.
type Filter struct {
	// Depth is the number of levels to visit; 0 means all.
	Depth int
	// Keep chooses files by their base name, and may be called concurrently; nil keeps all.
	// Folders are always visited, and so are dangling links, which may stand for folders.
	Keep func(name string) bool
	// Found, if set, is told of each run of entries that the walk has examined, and may be called concurrently.
	Found func(n int)
}

// Errors that callers tell apart.
var (
	ErrChanged = errors.New("changed after the source was listed; start a new loader to list it again")
	ErrOutside = errors.New("lies outside the folders that this daemon may read")
)

// Changed reports that path is no longer what the listing saw.
func Changed(path string) error { return fmt.Errorf("%s %w", path, ErrChanged) }

// Outside refuses a path that no root holds.
func Outside(path string, roots []string) error {
	return fmt.Errorf("%s %w (--root %s); move the data there, or have its folder added", path, ErrOutside, strings.Join(roots, ", "))
}

// IsURL reports whether path names an object store rather than the file system.
func IsURL(path string) bool {
	scheme, _, found := strings.Cut(path, "://")
	return found && scheme != "" && !strings.Contains(scheme, "/")
}

// Join appends rel to base. Unlike path.Join it keeps a URL's slashes, and leaves ".." to the store,
// since beside a link it does not mean "drop the last name".
func Join(base, rel string) string {
	if base == "" || rel == "" {
		return base + rel
	}
	return strings.TrimSuffix(base, "/") + "/" + rel
}

// Litter reports whether a file or folder is hidden, or is one that operating systems leave among data.
func Litter(name string) bool {
	switch name {
	case "__MACOSX", "lost+found", "@eaDir", "$RECYCLE.BIN", "System Volume Information":
		return true
	}
	return strings.HasPrefix(name, ".")
}

// Compare orders relative paths by the bytes of each component.
func Compare(a, b string) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		default:
			return cmp.Compare(a[i], b[i])
		}
	}
	return cmp.Compare(len(a), len(b))
}

// Retry calls try until it succeeds, fails in a way that is not passing, or has failed for about six seconds.
func Retry(ctx context.Context, passing func(error) bool, try func() error) error {
	for pause := 25 * time.Millisecond; ; pause *= 2 {
		err := try()
		if err == nil || !passing(err) || pause > 4*time.Second {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
