package produce

import (
	"context"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardfeed/shardfeed/daemon/wire"
	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard"
)

// fill caches samples, width at a time, until they end or the cache is full. Before each one that needs work it calls
// pause. It tells report how each went, from any goroutine.
func (s *supply) fill(samples iter.Seq[int], width int, pause func(), report func(index int, err error)) {
	var group sync.WaitGroup
	defer group.Wait()
	places, j := make(chan struct{}, width), &job{everything: true}
	for index := range samples {
		s.aim(j, index, 0, 0)
		if err := guarded(func() error { return s.gather(j) }); err != nil || len(j.missing) == 0 {
			report(index, err)
			continue
		}
		if !s.db.Admits() || !s.crew.enter(places) {
			return
		}
		pause()
		own := j
		j = &job{everything: true}
		group.Go(func() {
			t := &turn{crew: s.crew}
			err := guarded(func() error { return s.complete(t, own) })
			t.yield()
			<-places
			report(own.index, err)
		})
	}
}

// idlePoll is how often a background fill looks whether the cores are free.
const idlePoll = 2 * time.Millisecond

// fillWhenIdle caches the rest of the epoch in the order of use, and then the rest of the shard.
// Errors are left for the rows that need those samples to meet.
func (c *Cursor) fillWhenIdle() {
	ctx := c.crew.ctx
	pause := func() {
		for (c.busy() || len(c.engine.idle) == 0) && ctx.Err() == nil {
			time.Sleep(idlePoll)
		}
	}
	upcoming := func(yield func(int) bool) {
		pause()
		epoch := c.next.Load().epoch
		var rows []shard.Row
		for step := 0; ctx.Err() == nil; step++ {
			at := c.next.Load()
			if step = max(step, at.step); at.epoch != epoch || step >= epoch.FirstStep()+epoch.Steps() {
				break
			}
			rows = epoch.Rows(step, rows)
			if slices.ContainsFunc(rows, func(row shard.Row) bool { return !yield(row.Index) }) {
				return
			}
		}
		indices(ctx, c.shard())(yield)
	}
	c.fill(upcoming, c.engine.Threads, pause, func(int, error) {})
}

func indices(ctx context.Context, samples []int32) iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, index := range samples {
			if ctx.Err() != nil || !yield(int(index)) {
				return
			}
		}
	}
}

// Warm caches the shards of some ranks, as far as the budget goes.
func (f *Feed) Warm(ctx context.Context, ranks []int, worldSize int, progress func(wire.Beat)) (wire.Warmed, error) {
	order, _, err := f.place(worldSize, wire.Position{})
	if err != nil {
		return wire.Warmed{}, err
	}
	wanted := make([]bool, f.listing.Len())
	for _, rank := range ranks {
		if err := checkRank(rank, worldSize); err != nil {
			return wire.Warmed{}, err
		}
		for _, index := range order.Shard(rank) {
			wanted[index] = true
		}
	}
	var samples []int32 // in listing order, which suits disks and archives
	for index, want := range wanted {
		if want {
			samples = append(samples, int32(index))
		}
	}

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	s := f.newSupply(ctx)
	defer s.close()
	var done, bad atomic.Int64
	var reporting sync.Mutex
	s.fill(indices(ctx, samples), s.width(), func() {}, func(_ int, err error) {
		if sample.IsBad(err) {
			bad.Add(1)
		} else if err != nil {
			fail(err)
		}
		reporting.Lock()
		defer reporting.Unlock()
		progress(wire.Beat{Doing: "warming", Done: done.Add(1), Total: int64(len(samples))})
	})
	s.db.Flush(ctx)

	warmed, j := wire.Warmed{Samples: len(samples), Bad: int(bad.Load())}, &job{everything: true}
	for index := range indices(ctx, samples) {
		s.aim(j, index, 0, 0)
		if guarded(func() error { return s.gather(j) }) == nil && len(j.missing) == 0 {
			warmed.Cached++
		}
	}
	return warmed, classify(context.Cause(ctx))
}
