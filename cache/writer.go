package cache

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"
)

const (
	// Few enough for one Badger transaction, whose values all go to one log file.
	maxCommitEntries = 1024
	// A commit has a fixed cost, so a short queue gets a moment to grow.
	gather = 2 * time.Millisecond
)

// queue holds the values on their way to Badger. A goroutine writes while there are any.
type queue struct {
	sync.Mutex
	items   []item
	bytes   int64 // Of items and of the commit in progress.
	writing bool
	closed  bool
	writer  sync.WaitGroup

	added, done atomic.Int64
}

type item struct {
	key   Key
	value []byte
	sum   uint64
}

func cost(value []byte) int64 { return int64(len(value)) + entryOverhead }

type verdict int

const (
	refused verdict = iota
	busy
	accepted
)

// offer queues a value unless that would leave more than limit bytes pending.
func (v *volume) offer(key Key, value []byte, limit int64) verdict {
	s, n := v.db.store, cost(value)
	if len(value) == 0 || n > min(s.budget, s.sizes.value) {
		return refused
	}
	if v.lastCost.Load() != n {
		v.lastCost.Store(n)
	}
	t := v.index()
	if t.findSlowly(key) != nil {
		return accepted
	}
	if v.paused() || !s.hasRoom(n) {
		return refused
	}
	if pending := s.pending.Add(n); pending > limit && pending > n {
		s.pending.Add(-n)
		return busy
	}
	if !s.reserve(n) {
		s.pending.Add(-n)
		return refused
	}
	answer := accepted
	if t.hold(key, value) {
		// Summed here, on the caller's core, where the bytes are still in its CPU cache.
		if v.enqueue(item{key, value, checksum(key, value)}) {
			return accepted
		}
		t.settle(key, nil, 0)
		answer = refused
	}
	s.pending.Add(-n)
	s.used.Add(-n)
	return answer
}

func (v *volume) enqueue(it item) bool {
	q := &v.queue
	q.Lock()
	defer q.Unlock()
	if q.closed {
		return false
	}
	q.items = append(q.items, it)
	q.bytes += cost(it.value)
	q.added.Add(1)
	v.bytes.Add(cost(it.value))
	if !q.writing {
		q.writing = true
		q.writer.Go(v.write)
	}
	return true
}

// take returns the next commit's items and their cost, or none, which ends the writer.
func (q *queue) take(limit int64) (batch []item, bytes int64) {
	q.Lock()
	defer q.Unlock()
	if len(q.items) > 0 && len(q.items) < maxCommitEntries && q.bytes < limit/2 {
		q.Unlock()
		time.Sleep(gather)
		q.Lock()
	}
	n := 0
	for ; n < min(len(q.items), maxCommitEntries) && bytes < limit; n++ {
		bytes += cost(q.items[n].value)
	}
	batch, q.items = q.items[:n], q.items[n:]
	q.writing = n > 0
	return batch, bytes
}

func (v *volume) write() {
	s, q, t := v.db.store, &v.queue, v.index()
	for {
		batch, bytes := q.take(s.sizes.commit)
		if len(batch) == 0 {
			return
		}
		s.mu.Lock()
		s.shareMemory()
		s.mu.Unlock()
		views := v.commit(batch, bytes)
		if views != nil {
			v.entries.Add(int64(len(batch)))
			v.use.see(int64(len(batch)))
		}
		for i, it := range batch {
			var view []byte
			if views != nil {
				view = views[i]
			}
			t.settle(it.key, view, v.use.round.Load())
		}
		q.Lock()
		q.bytes -= bytes
		if views == nil && !q.closed {
			v.charge(-bytes)
			s.dropped.Add(int64(len(batch)))
		}
		q.Unlock()
		clear(batch)
		s.pending.Add(-bytes)
		q.done.Add(int64(len(batch)))
	}
}

// commit writes a batch and returns where its values now lie, or nil.
func (v *volume) commit(batch []item, bytes int64) (views [][]byte) {
	f := v.open()
	if f == nil || v.broken.Load() || v.paused() {
		return nil
	}
	err := guard(func() error {
		return f.appending(bytes, v.near(), func() (last []byte, err error) {
			if views, err = f.store(batch); err != nil {
				return nil, err
			}
			return views[len(views)-1], nil
		})
	})
	if err != nil {
		v.fail(err)
		return nil
	}
	return views
}

func (f *files) store(batch []item) ([][]byte, error) {
	// An explicit version spares the marker that ends a transaction, which must not go to the log.
	writes := f.badger.NewManagedWriteBatch()
	defer writes.Cancel()
	keys := make([][]byte, len(batch))
	for i, it := range batch {
		keys[i] = it.key.bytes()
		if err := writes.SetEntryAt(&badger.Entry{Key: keys[i], Value: it.value, ExpiresAt: it.sum}, f.version); err != nil {
			return nil, err
		}
	}
	if err := writes.Flush(); err != nil {
		return nil, err
	}
	txn := f.badger.NewTransactionAt(math.MaxUint64, false)
	defer txn.Discard()
	views := make([][]byte, len(batch))
	for i, key := range keys {
		item, err := txn.Get(key)
		if err == nil {
			views[i], err = viewOf(item)
		}
		if err != nil {
			return nil, err
		}
	}
	return views, nil
}

// writeOff closes the queue and hands over the bytes charged to the volume.
func (v *volume) writeOff() int64 {
	v.queue.Lock()
	defer v.queue.Unlock()
	v.queue.closed = true
	return v.bytes.Swap(0)
}

// stopWriting waits for the writer of a closed queue.
func (v *volume) stopWriting() {
	deadline := time.Now().Add(closeTimeout)
	for v.queue.done.Load() < v.queue.added.Load() && time.Now().Before(deadline) {
		time.Sleep(pollEvery)
	}
}
