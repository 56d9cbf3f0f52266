package cache

import (
	"encoding/binary"
	"math/bits"
	"sync"
	"sync/atomic"
	"unsafe"
)

// Key names one value of a database.
type Key struct {
	Sample       [2]uint64
	Field, Frame uint32
}

func (k Key) hash() uint64 {
	const a, b, c = 0x9e3779b97f4a7c15, 0xd6e8feb86659fd93, 0xa0761d6478bd642f
	h := k.Sample[0]*a + k.Sample[1]*b + (uint64(k.Field)<<32|uint64(k.Frame))*c
	return (h ^ h>>32) * b
}

func (k Key) bytes() []byte {
	b := make([]byte, 1, 25) // The leading zero keeps clear of the prefix that Badger reserves.
	b = binary.BigEndian.AppendUint64(b, k.Sample[0])
	b = binary.BigEndian.AppendUint64(b, k.Sample[1])
	b = binary.BigEndian.AppendUint32(b, k.Field)
	return binary.BigEndian.AppendUint32(b, k.Frame)
}

const (
	shardBits = 8
	cacheLine = 128 // Two lines, since processors fetch them in pairs.
)

// table remembers where Badger has mapped each verified value. A lookup in Badger takes shared
// locks and allocates; one here only loads. Slots hold no Go pointers, so the collector skips them.
//
// That is sound because a value never moves while its database is open. Badger maps each log file
// once, at twice the size at which it starts the next, and remaps only to grow past that, which no
// commit of ours is large enough to cause, or to shrink, which Linux does in place. Files are
// unmapped only by log garbage collection and DropAll, which we never call.
type table struct {
	slots   [1 << shardBits]atomic.Pointer[[]slot] // Open addressing; replaced whole to grow.
	writers [1 << shardBits]struct {
		sync.Mutex
		filled  int
		pending map[Key][]byte
		_       [cacheLine - 24]byte
	}
}

// slot is published by storing addr, and only round changes afterwards.
type slot struct {
	key   Key
	addr  atomic.Uintptr
	size  uint32
	round atomic.Uint32 // The last round that read it.
}

func (s *slot) view() []byte { return mapped(s.addr.Load(), int(s.size)) }

// mapped returns memory outside Go's heap as a slice.
func mapped(addr uintptr, size int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(nil, addr)), size)
}

func address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

func shardOf(hash uint64) uint64 { return hash >> (64 - shardBits) }

// probe returns the slot that holds key, or else the empty one where it belongs.
func probe(slots []slot, key Key, hash uint64) (s *slot, found bool) {
	i, _ := bits.Mul64(hash<<shardBits, uint64(len(slots)))
	for {
		s = &slots[i]
		if s.addr.Load() == 0 {
			return s, false
		}
		if s.key == key {
			return s, true
		}
		if i++; i == uint64(len(slots)) {
			i = 0
		}
	}
}

func (t *table) find(key Key) *slot {
	hash := key.hash()
	if slots := t.slots[shardOf(hash)].Load(); slots != nil {
		if s, found := probe(*slots, key, hash); found {
			return s
		}
	}
	return nil
}

// findSlowly also sees pending values, and one that is just moving from there to its slot.
func (t *table) findSlowly(key Key) []byte {
	w := &t.writers[shardOf(key.hash())]
	w.Lock()
	defer w.Unlock()
	if s := t.find(key); s != nil {
		return s.view()
	}
	return w.pending[key]
}

// hold makes value visible until settle. It reports false if the key already has a value.
func (t *table) hold(key Key, value []byte) bool {
	w := &t.writers[shardOf(key.hash())]
	w.Lock()
	defer w.Unlock()
	if w.pending[key] != nil || t.find(key) != nil {
		return false
	}
	if w.pending == nil {
		w.pending = map[Key][]byte{}
	}
	w.pending[key] = value
	return true
}

// settle forgets the pending value of key and remembers view, if there is one, in its place.
func (t *table) settle(key Key, view []byte, round uint32) {
	hash := key.hash()
	w, shard := &t.writers[shardOf(hash)], &t.slots[shardOf(hash)]
	w.Lock()
	defer w.Unlock()
	delete(w.pending, key)
	if view == nil {
		return
	}
	slots := shard.Load()
	if slots == nil || w.filled >= len(*slots)*3/4 {
		slots = grown(slots)
		shard.Store(slots)
	}
	if s, found := probe(*slots, key, hash); !found {
		s.fill(key, view, round)
		w.filled++
	}
}

func (s *slot) fill(key Key, view []byte, round uint32) {
	s.key, s.size = key, uint32(len(view))
	s.round.Store(round)
	s.addr.Store(address(view))
}

// grown adds half, so that slots stay at least half full: at most 80 bytes an entry.
func grown(old *[]slot) *[]slot {
	if old == nil {
		return new(make([]slot, 8))
	}
	slots := make([]slot, len(*old)*3/2)
	for i := range *old {
		if from := &(*old)[i]; from.addr.Load() != 0 {
			to, _ := probe(slots, from.key, from.key.hash())
			to.fill(from.key, from.view(), from.round.Load())
		}
	}
	return &slots
}
