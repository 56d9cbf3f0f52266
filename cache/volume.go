package cache

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/zeebo/xxh3"
)

// retryAfter is how long a volume leaves a full or failing disk alone.
const retryAfter = 2 * time.Second

// volume is one Badger folder from its opening to its closing. A database moves on to another
// volume when this one is damaged, stale or closed.
type volume struct {
	db        *DB
	dir       string
	inherited bool            // It may hold values that the table does not know.
	after     <-chan struct{} // Closed once the folder's previous volume has let go of it.

	table  atomic.Pointer[table] // Made at first use: most databases on disk are never used.
	files  atomic.Pointer[files]
	far    atomic.Int64 // Counts down from allNear, so that zero means that nothing is far.
	broken atomic.Bool
	use    use

	bytes       atomic.Int64 // Changed under queue's lock.
	entries     atomic.Int64
	lastCost    atomic.Int64
	pausedUntil atomic.Int64 // Unix nanoseconds.
	queue       queue

	opening sync.Mutex
}

func (db *DB) newVolume() *volume {
	return &volume{db: db, dir: filepath.Join(db.store.root.path, volumePrefix+rand.Text())}
}

func (v *volume) index() *table {
	if v.table.Load() == nil {
		v.table.CompareAndSwap(nil, new(table))
	}
	return v.table.Load()
}

func (v *volume) pause()       { v.pausedUntil.Store(time.Now().Add(retryAfter).UnixNano()) }
func (v *volume) paused() bool { return time.Now().UnixNano() < v.pausedUntil.Load() }

// open returns the open files, or nil if they cannot be had now.
func (v *volume) open() *files {
	if f := v.files.Load(); f != nil {
		return f
	}
	v.opening.Lock()
	defer v.opening.Unlock()
	if f := v.files.Load(); f != nil || v.paused() || v.broken.Load() {
		return f
	}
	if v.after != nil {
		<-v.after
	}
	f, err := openFiles(v)
	if err != nil {
		v.fail(err)
		return nil
	}
	if v.inherited {
		v.recount(f)
	}
	f.survey(v.near())
	v.files.Store(f)
	return f
}

// recount replaces the estimates made from outside, which a crash leaves wrong.
func (v *volume) recount(f *files) {
	var entries int64
	for _, t := range f.badger.Tables() {
		entries += int64(t.KeyCount)
	}
	v.entries.Store(max(entries, v.entries.Load()))
	v.queue.Lock()
	defer v.queue.Unlock()
	if !v.queue.closed {
		v.charge(f.storedBytes() + v.queue.bytes - v.bytes.Load())
	}
}

func (v *volume) charge(n int64) {
	v.bytes.Add(n)
	v.db.store.used.Add(n)
}

// fail waits out a lack of room, and takes anything else for damage.
func (v *volume) fail(err error) {
	if !isFull(err) {
		v.db.retire(v, err)
		return
	}
	if v.db.store.evictOldest() {
		return
	}
	if v.pausedUntil.Load() == 0 {
		v.db.store.log.Warn("the cache's disk is full: new samples are not cached", "dir", v.db.store.root.path)
	}
	v.pause()
}

// checksum covers a value's key, length and bytes. It travels in the expiry field of Badger's
// entry, far in the future, so that the value need not be copied to give it a header.
func checksum(key Key, value []byte) uint64 {
	return xxh3.HashSeed(value, key.hash())>>2 | 1<<62
}

// load is Get or Read for a key that the table had no slot for.
func (v *volume) load(key Key, buf *[]byte) []byte {
	t := v.index()
	value := t.findSlowly(key)
	if value != nil || buf == nil && v.spills() {
		return value
	}
	var verified []byte
	v.lookUp(key, func(view []byte, sum uint64) {
		if got := v.fetch(view, cmp.Or(buf, new([]byte))); got != nil && checksum(key, got) == sum {
			value, verified = got, view
		}
	})
	if value != nil {
		t.settle(key, verified, v.use.round.Load())
		v.use.see(1)
	}
	return value
}

// lookUp tells whether an earlier volume left key in Badger, and shows visit the unverified value.
func (v *volume) lookUp(key Key, visit func(view []byte, sum uint64)) (found bool) {
	if !v.inherited {
		return false
	}
	f := v.open()
	if f == nil {
		return false
	}
	err := guard(func() error {
		txn := f.badger.NewTransactionAt(math.MaxUint64, false)
		defer txn.Discard()
		item, err := txn.Get(key.bytes())
		if err != nil || visit == nil {
			return err
		}
		view, err := viewOf(item)
		if err == nil {
			visit(view, item.ExpiresAt())
		}
		return err
	})
	if err != nil && !errors.Is(err, badger.ErrKeyNotFound) {
		v.db.retire(v, err)
	}
	return err == nil
}

// viewOf keeps the slice that Badger only lends; table explains why it may.
func viewOf(item *badger.Item) (view []byte, err error) {
	err = item.Value(func(b []byte) error {
		view = b[:len(b):len(b)]
		return nil
	})
	if err == nil && len(view) == 0 { // Badger reports a failed read as an empty value.
		err = errors.New("a value is missing from the log")
	}
	return view, err
}

// guard turns a panic or memory fault, which damaged files cause in Badger, into an error.
func guard(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("reading damaged files: %.200v", r)
		}
	}()
	return f()
}

// close writes what is queued and reports whether the files are closed and sound.
func (v *volume) close() bool {
	done := make(chan bool, 1)
	go func() {
		v.queue.writer.Wait()
		if v.after != nil {
			<-v.after
		}
		v.opening.Lock()
		defer v.opening.Unlock()
		if f := v.files.Load(); f != nil {
			done <- guard(f.close) == nil
		} else {
			done <- v.inherited
		}
	}()
	timeout := closeTimeout
	if v.broken.Load() {
		timeout = time.Second // Badger keeps a log locked for ever after reading a damaged entry header.
	}
	select {
	case ok := <-done:
		return ok
	case <-time.After(timeout):
		return false
	}
}
