package cache

import (
	"errors"
	"os"
	"time"
)

// grace is how long the views of a retired volume stay readable.
const grace = 3 * time.Second

var errFault = errors.New("a mapped file could not be read")

// retire replaces v, which is damaged (by cause) or stale (nil), with an empty volume.
func (db *DB) retire(v *volume, cause error) {
	s := db.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if cause != nil {
		v.broken.Store(true)
	}
	if db.current.Load() != v || s.dbs[db.id] != db {
		return
	}
	if cause != nil {
		s.damaged.Add(1)
		s.log.Warn("rebuilding a damaged cache", "about", db.about, "cause", cause)
	} else {
		s.log.Info("rebuilding a cache that is mostly out of date", "about", db.about)
	}
	if db.refs == 0 {
		s.delete(db)
		return
	}
	next := db.newVolume()
	if cause != nil && !v.inherited && v.entries.Load() == 0 {
		next.pause() // It failed before it stored anything, and so might the next.
	}
	db.current.Store(next)
	v.abandon()
	// A job may run for weeks, so the disk is freed soon and only the mappings wait for its Release.
	time.AfterFunc(grace, v.empty)
	db.retired = append(db.retired, v)
}

// delete removes an idle database. The caller holds s.mu.
func (s *Store) delete(db *DB) {
	db.stopLingering()
	delete(s.dbs, db.id)
	s.idle.Add(-1)
	v := db.current.Load()
	v.abandon()
	s.chores.Go(v.destroy)
}

// rest closes an idle database and keeps its files. The caller holds store.mu.
func (db *DB) rest() {
	db.stopLingering()
	v := db.current.Load()
	if v.table.Load() == nil {
		return
	}
	closed := make(chan struct{})
	next := &volume{db: db, dir: v.dir, inherited: true, after: closed}
	next.entries.Store(v.entries.Load() + v.queue.added.Load() - v.queue.done.Load())
	next.bytes.Store(v.writeOff())
	db.current.Store(next)
	l := label{ID: db.id, About: db.about, LastUsed: db.lastUsed}
	db.store.chores.Go(func() {
		defer close(closed)
		if !v.close() || v.broken.Load() {
			removeLabel(v.dir)
			return
		}
		l.Entries = v.entries.Load()
		_ = l.write(v.dir) // Without a label it is deleted at the next start.
	})
}

// abandon returns the volume's bytes to the budget and makes sure that no later start adopts it.
func (v *volume) abandon() {
	v.broken.Store(true)
	v.db.store.used.Add(-v.writeOff())
	removeLabel(v.dir)
}

// empty frees the disk under the values. Their views fault from now on.
func (v *volume) empty() {
	v.stopWriting()
	for _, path := range filesIn(v.dir, logSuffix) {
		_ = os.Truncate(path, 0)
	}
}

// destroy closes and deletes an abandoned volume that nobody reads.
func (v *volume) destroy() {
	v.empty() // First, or closing would write it all out, and Badger may never finish closing.
	v.close()
	if err := os.RemoveAll(v.dir); err != nil {
		v.db.store.log.Warn("cannot delete a cache", "error", err)
	}
}
