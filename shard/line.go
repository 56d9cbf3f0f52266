package shard

import (
	"math/bits"
	"runtime"
	"slices"
	"sync"
	"weak"
)

// A line is a row of samples, read-only once built.
type line struct {
	built   sync.Once
	samples []int32
	// copies numbers the repeats of each sample. It is nil when there are none.
	copies []int32
}

// at returns the sample at a place, and which of its repeats that is. A nil line is the listing's own order.
func (l *line) at(place int) (sample, repeat int) {
	switch {
	case l == nil:
		return place, 0
	case l.copies == nil:
		return int(l.samples[place]), 0
	}
	return int(l.samples[place]), int(l.copies[place])
}

// A recipe is all that a line depends on.
type recipe struct {
	data    string
	n       int
	weights uint64
	run     int    // see quotas
	salt    uint64 // of the hash that sorts
	drawn   bool   // one epoch's rows, as opposed to the runs that they are drawn from
	draw    uint64
	done    string // for a remainder, whose entries are places in the first line: what was dealt before it
}

// Lines lets the ranks and streams of one process share their lines. It keeps a line only while something uses it.
// The zero value is ready, and it is safe for concurrent use.
type Lines struct {
	mu    sync.Mutex
	lines map[recipe]weak.Pointer[line]
}

// get returns the line for a recipe. Of the callers that want it at once, one builds it and the others wait.
func (s *Lines) get(r recipe, build func(*line)) *line {
	s.mu.Lock()
	l := s.lines[r].Value()
	if l == nil {
		if s.lines == nil {
			s.lines = map[recipe]weak.Pointer[line]{}
		}
		l = new(line)
		s.lines[r] = weak.Make(l)
		runtime.AddCleanup(l, s.forget, r)
	}
	s.mu.Unlock()
	l.built.Do(func() { build(l) })
	return l
}

func (s *Lines) forget(r recipe) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lines[r].Value() == nil {
		delete(s.lines, r)
	}
}

// recipe describes the sorted line of an epoch that begins with the deal first.
func (o *Order) recipe(first deal, epoch int) recipe {
	r := recipe{data: o.cfg.Data, n: o.n, salt: mix(tagLine)}
	if !o.keepsShards(first) {
		r.salt = epochKey(tagLine, o.cfg.Seed, epoch)
	}
	if o.quotas != nil {
		r.weights, r.run = o.quotas.digest, runLength(first)
	}
	return r
}

func (o *Order) line(r recipe) *line {
	return o.cfg.Lines.get(r, func(l *line) {
		hash := func(i int) uint64 { return fold(r.salt, o.keyHash(i)) }
		if o.quotas != nil {
			o.quotas.sortRuns(l, r.run, hash)
		} else {
			l.samples = sortByHash(o.n, hash)
		}
	})
}

// firstLine returns the line of a whole epoch that begins with the deal first. Nil stands for listing order.
func (o *Order) firstLine(first deal, epoch int) *line {
	if !first.shuffled {
		return nil
	}
	sorted := o.recipe(first, epoch)
	if o.quotas == nil {
		return o.line(sorted)
	}
	drawn := sorted
	drawn.drawn, drawn.draw = true, epochKey(tagDraw, o.cfg.Seed, epoch)
	return o.cfg.Lines.get(drawn, func(l *line) { o.quotas.draw(l, o.line(sorted), sorted.run, drawn.draw) })
}

// sortByHash returns [0, n) in the order of the top 32 bits of a hash, ties by index.
//
// It is a radix sort from the top: once over everything, into buckets that fit the CPU's cache, and once within each
// bucket, into heaps of a few. Besides its result it needs 4 bytes an element.
func sortByHash(n int, hash func(i int) uint64) []int32 {
	keys := make([]uint32, n)
	for i := range keys {
		keys[i] = uint32(hash(i) >> 32)
	}
	outer := bits.Len(uint(n)) / 2
	sorted := make([]int32, n)
	ends := make([]int32, 1<<outer)
	scatter(n, ends, func(i int) int { return int(uint64(keys[i]) << outer >> 32) }, func(i, to int) { sorted[to] = int32(i) })

	var loose, heaped []uint64 // key and index
	heapEnds := make([]int32, 1<<outer)
	for bucket := range parts(sorted, ends) {
		loose = loose[:0]
		for _, i := range bucket {
			loose = append(loose, uint64(keys[i])<<32|uint64(i))
		}
		heaped = slices.Grow(heaped[:0], len(loose))[:len(loose)]
		scatter(len(loose), heapEnds, func(i int) int { return int(loose[i] << outer >> (64 - outer)) },
			func(i, to int) { heaped[to] = loose[i] })
		for heap := range parts(heaped, heapEnds) {
			if len(heap) > 1 {
				slices.Sort(heap)
			}
		}
		for k, entry := range heaped {
			bucket[k] = int32(uint32(entry))
		}
	}
	return sorted
}

// scatter is one pass of a counting sort of n elements. It leaves in ends where each digit's elements end.
func scatter(n int, ends []int32, digit func(i int) int, move func(i, to int)) {
	clear(ends)
	for i := range n {
		ends[digit(i)]++
	}
	var start int32
	for d, count := range ends {
		ends[d], start = start, start+count
	}
	for i := range n {
		end := &ends[digit(i)]
		move(i, int(*end))
		*end++
	}
}

// parts yields the pieces of all that end at ends.
func parts[T any](all []T, ends []int32) func(yield func([]T) bool) {
	return func(yield func([]T) bool) {
		var start int32
		for _, end := range ends {
			if !yield(all[start:end]) {
				return
			}
			start = end
		}
	}
}
