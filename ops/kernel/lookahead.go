package kernel

import "github.com/shardfeed/shardfeed/ops/sample"

// lookaheadBytes is how far beyond the rows in use source rows are fetched.
const lookaheadBytes = 8 << 10

// lookahead fetches source rows before they are needed. Hardware prefetchers stop at each page, and the rows of a crop
// are too short for them to get going.
type lookahead struct {
	src          rows
	bytes, total int // of a row; rows
	lead         int
	needed, got  int

	spare  *buffer
	lines  []int32 // offsets from a row, for share
	covers int     // whole rows in lines
}

func (s *Scratch) newLookahead(src rows, bytes, total int) lookahead {
	return lookahead{src: src, bytes: bytes, total: total, lead: lookaheadBytes / bytes, spare: &s.lines}
}

// fetch asks for the given number of rows and some more.
func (l *lookahead) fetch(needed int) {
	l.needed = needed
	if upTo := min(needed+l.lead, l.total); upTo > l.got && l.bytes <= lookaheadBytes {
		prefetch(l.src.skip(l.got), l.bytes, upTo-l.got)
		l.got = upTo
	}
}

// share returns where the next count lines lie, for a routine to ask for them between its own instructions.
// On CPUs that track few misses at once, that saves the quarter of the time that fetch would spend waiting.
func (l *lookahead) share(count int) (from *byte, offsets *int32) {
	if l.lines == nil {
		l.lines, l.lead = sample.View[int32](l.spare.take(4*count)), 0
		at := 0
		for i := range l.lines {
			l.lines[i] = int32(l.covers*l.src.stride + min(at, l.bytes-1))
			if at += cacheLine; at >= l.bytes+cacheLine {
				at, l.covers = 0, l.covers+1
			}
		}
	}
	l.got = max(l.got, l.needed+l.covers)
	return l.src.skip(min(l.needed, l.total-1)).first(1, 1), &l.lines[0]
}
