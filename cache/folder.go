package cache

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	rootPrefix   = "shardfeed-cache-"
	maxRoots     = 256
	volumePrefix = "db-"
	labelFile    = "label.json"
	// format changes with the meaning of any stored byte. Other formats are deleted, never read.
	format = 1
)

// root is the private folder that a Store keeps its volumes in, and holds a lock on. Stores that
// are given the same parent folder each take a root of their own.
type root struct {
	path string

	mu   sync.Mutex
	lock *os.File
}

var errTaken = errors.New("another daemon or user has the cache's folder")

func claimRoot(parent string) (*root, error) {
	parent, err := filepath.Abs(parent)
	if err != nil {
		return nil, err
	}
	for i := range maxRoots {
		r := &root{path: filepath.Join(parent, fmt.Sprint(rootPrefix, i))}
		if err := r.claim(); !errors.Is(err, errTaken) {
			return r, err
		}
	}
	return nil, errTaken
}

// claim makes and locks the folder, unless that is done and it is still there.
func (r *root) claim() error {
	err := os.MkdirAll(filepath.Dir(r.path), 0o700)
	if err == nil {
		err = os.Mkdir(r.path, 0o700)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := os.Lstat(r.path)
	if err != nil {
		return err
	}
	if held, err := r.lock.Stat(); err == nil && os.SameFile(held, info) {
		return nil
	}
	if !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return errTaken
	}
	lock, err := os.Open(r.path)
	if err != nil {
		return err
	}
	if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		err = errTaken
	} else {
		err = lock.Chmod(0o700)
	}
	if err != nil {
		return errors.Join(err, lock.Close())
	}
	_ = r.lock.Close()
	r.lock = lock
	return nil
}

func (r *root) makeVolume(dir string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.claim(); err != nil {
		return err
	}
	return os.MkdirAll(dir, 0o700)
}

func (r *root) release() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lock == nil {
		return nil
	}
	defer func() { r.lock = nil }()
	return r.lock.Close()
}

func (r *root) volumes() (dirs []string) {
	entries, _ := os.ReadDir(r.path)
	for _, e := range entries {
		if e.IsDir() && strings.HasPrefix(e.Name(), volumePrefix) {
			dirs = append(dirs, filepath.Join(r.path, e.Name()))
		}
	}
	return dirs
}

func filesIn(dir, suffix string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if e.Type().IsRegular() && strings.HasSuffix(e.Name(), suffix) {
			paths = append(paths, filepath.Join(dir, e.Name()))
		}
	}
	return paths
}

// diskUsage leaves out the holes of the sparse files that a crash leaves.
func diskUsage(dir string) (n int64) {
	for _, path := range append(filesIn(dir, logSuffix), filesIn(dir, tableSuffix)...) {
		if info, err := os.Stat(path); err == nil {
			n += min(info.Size(), info.Sys().(*syscall.Stat_t).Blocks*512)
		}
	}
	return n
}

// label says what a volume holds. A volume without one is rubbish.
type label struct {
	Format   int       `json:"format"`
	ID       string    `json:"id"`
	About    string    `json:"about"`
	Entries  int64     `json:"entries"`
	LastUsed time.Time `json:"last_used"`
}

func readLabel(dir string) (l label, ok bool) {
	if _, err := os.Stat(filepath.Join(dir, openingFile)); err == nil {
		return l, false
	}
	text, err := os.ReadFile(filepath.Join(dir, labelFile))
	ok = err == nil && json.Unmarshal(text, &l) == nil && l.Format == format
	return l, ok
}

func (l label) write(dir string) error {
	l.Format = format
	text, err := json.Marshal(l)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, labelFile)
	if err := os.WriteFile(path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func removeLabel(dir string) { _ = os.Remove(filepath.Join(dir, labelFile)) }
