// Package cache is a bounded, self-checking store of byte values on Badger.
//
// A Store holds one database for each id. Anything in it may be lost at any time: damage, a full
// disk and a full budget all turn into misses, never into errors or wrong bytes.
package cache

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// An idle database stays open for a while, so that the next job finds its values verified and mapped.
	linger       = 2 * time.Minute
	maxLingering = 4
	// Badger retries a failed flush for ever, so no wait for it is unbounded.
	closeTimeout = 10 * time.Second
)

// Config says where a Store lives and how large it may grow.
type Config struct {
	Dir    string // May hold other things: the store keeps to a subfolder of its own.
	Budget int64  // Bytes. Negative picks the default, and 0 caches nothing.
	Memory int64  // What the host has for it. Zero asks the cgroup, or else the machine.
	Logger *slog.Logger
}

// Store is a set of databases under one budget. It is safe for concurrent use.
type Store struct {
	log    *slog.Logger
	root   *root
	budget int64
	sizes  sizes
	memory int64

	used    atomic.Int64 // Counts pending values too.
	pending atomic.Int64
	idle    atomic.Int64 // Databases that could be evicted.
	dropped atomic.Int64
	evicted atomic.Int64
	damaged atomic.Int64

	mu     sync.Mutex
	dbs    map[string]*DB
	closed bool
	chores sync.WaitGroup // Closing and deleting, which never hold up a caller.
}

// Open takes over what an earlier Store left in c.Dir. It opens no database yet.
func Open(c Config) (*Store, error) {
	root, err := claimRoot(c.Dir)
	if err != nil {
		return nil, fmt.Errorf("cache folder %s: %w; choose another with --cache-dir", c.Dir, err)
	}
	s := &Store{
		log:    cmp.Or(c.Logger, slog.New(slog.DiscardHandler)),
		root:   root,
		budget: c.Budget,
		memory: cmp.Or(c.Memory, memoryLimit()),
		dbs:    map[string]*DB{},
	}
	for _, dir := range root.volumes() {
		s.adopt(dir)
	}
	free, total := diskSpace(root.path)
	if s.budget < 0 {
		s.budget = defaultBudget(free+s.used.Load(), s.memory, inMemory(root.path))
	}
	if !viewsAreStable {
		s.budget = 0
	}
	s.sizes = sizesFor(s.budget, total)
	for s.used.Load() > s.budget && s.evictOldest() {
	}
	return s, nil
}

// adopt lists the database in dir, or deletes it if it cannot be trusted.
func (s *Store) adopt(dir string) {
	l, ok := readLabel(dir)
	if !ok || s.dbs[l.ID] != nil {
		s.chores.Go(func() { _ = os.RemoveAll(dir) })
		return
	}
	db := &DB{store: s, id: l.ID, about: l.About, lastUsed: l.LastUsed}
	v := &volume{db: db, dir: dir, inherited: true}
	v.entries.Store(l.Entries)
	v.charge(diskUsage(dir))
	db.current.Store(v)
	s.dbs[l.ID] = db
	s.idle.Add(1)
}

// Acquire returns the database called id, which cannot be evicted until every Acquire has had
// its Release. The text about describes it to operators.
func (s *Store) Acquire(id, about string) *DB {
	s.mu.Lock()
	defer s.mu.Unlock()
	db := s.dbs[id]
	switch {
	case db == nil:
		db = &DB{store: s, id: id, about: about}
		db.current.Store(db.newVolume())
		s.dbs[id] = db
	case db.refs == 0:
		s.idle.Add(-1)
		db.stopLingering()
		db.current.Load().use.restart()
	}
	db.refs++
	s.shareMemory()
	db.lastUsed = time.Now()
	return db
}

// Release ends one Acquire. The caller's views must no longer be read.
func (db *DB) Release() {
	s := db.store
	s.mu.Lock()
	defer s.mu.Unlock()
	db.lastUsed = time.Now()
	if db.refs--; db.refs > 0 {
		return
	}
	for _, v := range db.retired {
		s.chores.Go(v.destroy)
	}
	db.retired = nil
	s.shareMemory()
	s.idle.Add(1)
	v := db.current.Load()
	switch {
	case db.doomed || v.bytes.Load() == 0 || v.use.wasMostlyStale(v.entries.Load()):
		s.delete(db)
	case s.closed:
		db.rest()
	default:
		s.startLingering(db)
	}
}

func (s *Store) startLingering(db *DB) {
	var timer *time.Timer
	timer = time.AfterFunc(linger, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if db.lingering == timer {
			db.rest()
		}
	})
	db.lingering = timer
	if oldest, n := s.oldest(func(db *DB) bool { return db.lingering != nil }); n > maxLingering {
		oldest.rest()
	}
}

func (db *DB) stopLingering() {
	if db.lingering != nil {
		db.lingering.Stop()
		db.lingering = nil
	}
}

// oldest returns the least recently used of the databases that match, and how many match.
func (s *Store) oldest(match func(*DB) bool) (oldest *DB, n int) {
	for _, db := range s.dbs {
		if match(db) {
			n++
			if oldest == nil || db.lastUsed.Before(oldest.lastUsed) {
				oldest = db
			}
		}
	}
	return oldest, n
}

// Close writes what is pending and closes the idle databases. One still in use closes at its Release.
func (s *Store) Close() error {
	s.mu.Lock()
	if !s.closed {
		s.closed = true
		for _, db := range s.dbs {
			if db.lingering != nil {
				db.rest()
			}
		}
	}
	s.mu.Unlock()
	s.chores.Wait()
	return s.root.release()
}
