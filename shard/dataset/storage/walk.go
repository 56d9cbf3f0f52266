package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const (
	// MaxDepth is the deepest nesting of folders that a walk accepts.
	MaxDepth = 128
	// walkers is the number of folders read ahead on each level, and of runs examined at once in one folder.
	// It exceeds the cores because a network file system answers each call slowly.
	walkers = 16
	// run is the number of entries read from a folder at a time.
	run = 512
)

// entry is a file or folder, with links followed.
type entry struct {
	name string
	info Info
}

// inode tells folders apart, whatever path leads to them.
type inode struct{ device, number uint64 }

func inodeOf(st *unix.Stat_t) inode { return inode{uint64(st.Dev), st.Ino} } //nolint:unconvert // Dev is signed on macOS.

// folder is the content of one folder, which is read ahead of its visit.
type folder struct {
	path    string
	above   []inode // the folders that hold it, to which a link would be a loop
	entries []entry
	loop    bool
	err     error
	ready   chan struct{}
}

// walk visits in order while reading a few folders ahead, so its memory does not grow with the tree.
type walk struct {
	*Local
	Filter
	ctx   context.Context
	visit func(rel []byte, info Info) error
}

// Walk implements Store. Links are followed, and those that lead back to a folder above them are skipped.
func (l *Local) Walk(ctx context.Context, root string, f Filter, visit func(rel []byte, info Info) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w := &walk{l, f, ctx, visit}
	top := w.start(root, nil, false)
	<-top.ready
	if top.err != nil {
		return top.err
	}
	return w.descend(top, make([]byte, 0, 256), 1)
}

func (w *walk) descend(dir *folder, prefix []byte, level int) error {
	if level > MaxDepth {
		return fmt.Errorf("%s is more than %d folders deep", dir.path, MaxDepth)
	}
	var ahead []*folder
	next := 0 // the first entry not yet considered for reading ahead
	for _, e := range dir.entries {
		for ; len(ahead) < walkers && next < len(dir.entries); next++ {
			if sub := dir.entries[next]; sub.info.Type == Folder {
				ahead = append(ahead, w.start(Join(dir.path, sub.name), dir.above, level == w.Depth))
			}
		}
		rel := append(prefix, e.name...) //nolint:gocritic // One buffer serves the whole walk.
		if e.info.Type != Folder {
			if err := w.visit(rel, e.info); err != nil {
				return err
			}
			continue
		}
		sub := ahead[0]
		ahead[0], ahead = nil, ahead[1:]
		if <-sub.ready; sub.err != nil {
			return sub.err
		}
		if sub.loop {
			continue
		}
		if err := w.visit(rel, e.info); err != nil {
			return err
		}
		if err := w.descend(sub, append(rel, '/'), level+1); err != nil {
			return err
		}
	}
	return nil
}

// start begins to read a folder, or with closed set only to find out whether it is a loop.
func (w *walk) start(path string, above []inode, closed bool) *folder {
	dir := &folder{path: path, ready: make(chan struct{})}
	go func() {
		defer close(dir.ready)
		dir.err = named("list", path, Retry(w.ctx, passing, func() error {
			var st unix.Stat_t
			if err := w.stat(path, &st); err != nil {
				return err
			}
			if dir.loop = slices.Contains(above, inodeOf(&st)); dir.loop || closed {
				return nil
			}
			dir.above = withParents(append(slices.Clip(above), inodeOf(&st)), path)
			return w.read(dir)
		}))
	}()
	return dir
}

// withParents adds the folders that really hold path, which differ from those walked at the root and beyond a link.
func withParents(above []inode, path string) []inode {
	for {
		var st unix.Stat_t
		if path += "/.."; unix.Stat(path, &st) != nil || slices.Contains(above, inodeOf(&st)) {
			return above
		}
		above = append(above, inodeOf(&st))
	}
}

// read examines a folder's entries in parallel, relative to its descriptor, and sorts them.
func (w *walk) read(dir *folder) error {
	fd, err := w.open(dir.path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), dir.path)
	defer func() { _ = file.Close() }()
	var (
		runs [][]entry
		mu   sync.Mutex
	)
	group, ctx := errgroup.WithContext(w.ctx)
	group.SetLimit(walkers)
	for err == nil && ctx.Err() == nil {
		var names []fs.DirEntry
		if names, err = file.ReadDir(run); len(names) == 0 {
			break
		}
		group.Go(func() error {
			found, err := w.examine(fd, dir.path, names)
			mu.Lock()
			defer mu.Unlock()
			runs = append(runs, found)
			return err
		})
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	if err = errors.Join(err, group.Wait(), context.Cause(w.ctx)); err != nil {
		return err
	}
	dir.entries = slices.Concat(runs...)
	slices.SortFunc(dir.entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	return nil
}

func (w *walk) examine(fd int, dir string, names []fs.DirEntry) ([]entry, error) {
	found := make([]entry, 0, len(names))
	var st unix.Stat_t
	for _, d := range names {
		name := d.Name()
		wanted := w.Keep == nil || w.Keep(name)
		link := d.Type()&fs.ModeSymlink != 0
		if Litter(name) || !wanted && !link && !d.IsDir() {
			continue
		}
		var err error
		switch {
		case d.IsDir():
			found = append(found, entry{name, Info{Type: Folder}})
			continue
		case link && len(w.roots) > 0:
			err = w.stat(Join(dir, name), &st)
		case link:
			err = unix.Fstatat(fd, name, &st, 0)
		default:
			err = unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW)
		}
		switch {
		case err == nil:
			if info := w.describe(&st, dir, name); wanted || info.Type == Folder {
				found = append(found, entry{name, info})
			}
		case gone(err) && link:
			found = append(found, entry{name, Info{Type: Dangling}})
		case gone(err), errors.Is(err, unix.ELOOP): // Deleted just now, or a link that leads to itself.
		default:
			return nil, named("examine", Join(dir, name), err)
		}
	}
	if w.Found != nil {
		w.Found(len(names))
	}
	return found, nil
}
