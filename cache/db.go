package cache

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	maxPending = 64 << 20 // Bytes waiting for the disk, in all databases together.
	pollEvery  = time.Millisecond
)

// DB is one database of a Store. Its methods may be called concurrently, between Acquire and Release.
type DB struct {
	store     *Store
	id, about string
	current   atomic.Pointer[volume]

	// Guarded by store.mu.
	refs      int
	lastUsed  time.Time
	doomed    bool        // Removed while in use: goes at the last Release.
	lingering *time.Timer // Set while idle but open.
	retired   []*volume   // Replaced, but perhaps still viewed.
}

// Get returns the value of key, or nil. The result is a view of a mapped file: it must not be
// written, and stays mapped until Release. Reading it faults if the file is cut short, which the
// cache itself does to a discarded one after some seconds. So use a view at once, under
// debug.SetPanicOnFault, and call Discard after a fault.
// It never waits for a far value, but returns nil.
func (db *DB) Get(key Key) []byte { return db.Read(key, nil) }

// Read is Get for far values too, which it waits for and puts in buf.
func (db *DB) Read(key Key, buf *[]byte) []byte {
	v := db.current.Load()
	if t := v.table.Load(); t != nil {
		if s := t.find(key); s != nil {
			if round := v.use.round.Load(); s.round.Load() != round {
				s.round.Store(round)
				v.use.see(1)
			}
			if log, _ := v.locate(s.view()); log == nil {
				return s.view()
			} else if buf == nil {
				return nil
			}
			return v.fetch(s.view(), buf)
		}
	}
	value := v.load(key, buf)
	if value == nil && !db.store.hasRoom(v.lastCost.Load()) && !db.Far(key) && v.use.starve(v.entries.Load()) {
		db.retire(v, nil)
	}
	return value
}

// Far tells whether Read may find a value that Get did not.
func (db *DB) Far(key Key) bool { return db.current.Load().spills() && db.Has(key) }

// Has tells whether key has a value, without reading or verifying it.
func (db *DB) Has(key Key) bool {
	v := db.current.Load()
	t := v.index()
	return t.find(key) != nil || t.findSlowly(key) != nil || v.lookUp(key, nil)
}

// Put stores value, which now belongs to the cache, and never waits. It reports false if the
// value was dropped, because the budget or the disk is full or the disk is behind.
func (db *DB) Put(key Key, value []byte) bool {
	if db.Offer(key, value) {
		return true
	}
	db.store.dropped.Add(1)
	return false
}

// Offer is Put for a value that will be put again, and so does not count as dropped.
func (db *DB) Offer(key Key, value []byte) bool {
	return db.current.Load().offer(key, value, maxPending) == accepted
}

// PutWait is Put for background work: it waits for a disk that is behind, and leaves half of the
// queue to Put.
func (db *DB) PutWait(ctx context.Context, key Key, value []byte) bool {
	var answer verdict
	await(ctx, func() bool {
		answer = db.current.Load().offer(key, value, maxPending/2)
		return answer != busy
	})
	if answer == refused {
		db.store.dropped.Add(1)
	}
	return answer == accepted
}

// Admits tells whether there is room for another value of the size last offered.
func (db *DB) Admits() bool {
	v := db.current.Load()
	return !v.paused() && db.store.hasRoom(max(v.lastCost.Load(), entryOverhead))
}

// Flush waits until the values put so far are written or dropped, or ctx ends.
func (db *DB) Flush(ctx context.Context) {
	q := &db.current.Load().queue
	target := q.added.Load()
	await(ctx, func() bool { return q.done.Load() >= target })
}

// Discard starts the database afresh, after a fault in one of its views.
func (db *DB) Discard() {
	// Several readers meet the same damage, and the late ones must not discard its replacement.
	if v := db.current.Load(); v.inherited || v.entries.Load() > 0 {
		db.retire(v, errFault)
	}
}

func await(ctx context.Context, done func() bool) {
	for !done() && ctx.Err() == nil {
		time.Sleep(pollEvery)
	}
}
