package produce

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/shardfeed/shardfeed/daemon/wire"
	"github.com/shardfeed/shardfeed/shard"
)

// batch is one slot being filled.
type batch struct {
	slot  []byte
	epoch *shard.Epoch
	step  int
	rows  []shard.Row
	text  [][]string // by output, then row; nil for outputs that are no text

	claimed atomic.Int64 // rows that a goroutine has taken on
	left    atomic.Int64 // rows not finished
	done    chan struct{}

	mu     sync.Mutex
	faults []fault
}

// fault is what went wrong in one row: an unreadable sample, or an error that ends the stream.
type fault struct {
	row int
	bad wire.BadSample
	err error
}

// claim takes up to n rows that nobody has yet.
func (b *batch) claim(n int) (from, to int) {
	to = int(b.claimed.Add(int64(n)))
	return min(to-n, len(b.rows)), min(to, len(b.rows))
}

func (b *batch) finish(rows int) {
	if rows > 0 && b.left.Add(int64(-rows)) == 0 {
		close(b.done)
	}
}

// note records a fault and returns how many there are.
func (b *batch) note(f fault) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.faults = append(b.faults, f)
	return len(b.faults)
}

// outcome returns a finished batch's unreadable samples and its first error, by row and not by when they were met.
func (b *batch) outcome() (bad []wire.BadSample, err error) {
	slices.SortStableFunc(b.faults, func(x, y fault) int { return cmp.Compare(x.row, y.row) })
	for _, f := range b.faults {
		if f.err == nil {
			bad = append(bad, f.bad)
		}
		err = cmp.Or(err, f.err)
	}
	return bad, err
}
