// Package datasettest helps to test sources on real files.
package datasettest

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
)

// Must stops the test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test unless got is deeply equal to want.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// Says fails the test unless err holds each of the phrases.
func Says(t testing.TB, err error, phrases ...string) {
	t.Helper()
	if err == nil || slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(err.Error(), phrase) }) {
		t.Errorf("got the error %v, want one with %q", err, phrases)
	}
}

// Bad is Says for the error of an unreadable sample.
func Bad(t testing.TB, err error, phrases ...string) {
	t.Helper()
	if Says(t, err, phrases...); !sample.IsBad(err) {
		t.Errorf("%v does not make a bad sample", err)
	}
}

// Write makes a file, and the folders above it.
func Write(t testing.TB, root, name, content string) {
	t.Helper()
	path := filepath.Join(root, name)
	Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	Must(t, os.WriteFile(path, []byte(content), 0o600))
}

// Tree returns a new folder with files that hold their own names. "a/" is an empty folder, and "a -> b" a link.
func Tree(t testing.TB, names ...string) string {
	t.Helper()
	root := t.TempDir()
	for _, name := range names {
		if link, target, ok := strings.Cut(name, " -> "); ok {
			Must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, link)), 0o700))
			Must(t, os.Symlink(target, filepath.Join(root, link)))
		} else if strings.HasSuffix(name, "/") {
			Must(t, os.MkdirAll(filepath.Join(root, name), 0o700))
		} else {
			Write(t, root, name, name)
		}
	}
	return root
}

// Try lists a source in a library of its own, which reads only below roots if there are any.
func Try(t testing.TB, source dataset.Config, roots ...string) (*dataset.Listing, error) {
	library := dataset.NewLibrary(dataset.Env{Roots: roots})
	defer library.Close()
	l, err := library.Open(t.Context(), source, "", nil)
	if err == nil {
		t.Cleanup(l.Close)
	}
	return l, err
}

// Open is Try for a source that must list.
func Open(t testing.TB, source dataset.Config, roots ...string) *dataset.Listing {
	t.Helper()
	l, err := Try(t, source, roots...)
	Must(t, err)
	return l
}

// Refused is Says for a source that must not list.
func Refused(t testing.TB, source dataset.Config, phrases ...string) {
	t.Helper()
	_, err := Try(t, source)
	Says(t, err, phrases...)
}

// Keys returns the key of every sample.
func Keys(l *dataset.Listing) (keys []string) {
	for i := range l.Len() {
		keys = append(keys, string(l.AppendKey(nil, i)))
	}
	return keys
}

// Names returns the name of every field.
func Names(l *dataset.Listing) (names []string) {
	for _, f := range l.Fields() {
		names = append(names, f.Name)
	}
	return names
}

// Read reads a frame of a field by its name.
func Read(t testing.TB, l *dataset.Listing, i int, field string, frame int) (sample.Data, error) {
	t.Helper()
	k := slices.Index(Names(l), field)
	if k < 0 {
		t.Fatalf("there is no field %s among %v", field, Names(l))
	}
	return l.Read(t.Context(), i, k, frame, new([]byte))
}

// Contents returns the file of each frame of a field.
func Contents(t testing.TB, l *dataset.Listing, i int, field string) (files []string) {
	t.Helper()
	frames, _ := l.Frames(i)
	for frame := range frames {
		data, err := Read(t, l, i, field, frame)
		Must(t, err)
		files = append(files, string(data.Encoded))
	}
	return files
}

// Numbers returns the values that all samples have in a field, one after another.
func Numbers[T sample.Number](t testing.TB, l *dataset.Listing, field string) (values []T) {
	t.Helper()
	for i := range l.Len() {
		data, err := Read(t, l, i, field, 0)
		Must(t, err)
		values = append(values, sample.View[T](data.Tensor.Bytes)...)
	}
	return values
}
