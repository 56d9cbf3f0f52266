package produce

import (
	"errors"
	"time"

	"github.com/shardfeed/shardfeed/daemon/wire"
	"github.com/shardfeed/shardfeed/ops"
	"github.com/shardfeed/shardfeed/ops/sample"
)

const (
	// timeSlice is how long a runner keeps a worker before other streams get their turn.
	timeSlice = time.Millisecond
	// chunkBytes is about how much of a slot is claimed at once: enough to make claiming cheap, and little enough that
	// all cores finish a batch together.
	chunkBytes = 256 << 10
)

func (c *Cursor) chunkRows() int { return max(1, chunkBytes*c.spec.BatchSize/c.slot.bytes) }

// enqueue adds a batch, and runners for it if the cursor does not have one for each core.
func (c *Cursor) enqueue(b *batch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue = append(c.queue, b)
	for wanted := len(b.rows); wanted > 0 && c.runners < c.engine.Threads; wanted -= c.chunkRows() {
		c.runners++
		c.crew.running.Go(c.run)
	}
}

// oldest returns the first batch with unclaimed rows. If there is none, the calling runner must end.
func (c *Cursor) oldest() *batch {
	c.mu.Lock()
	defer c.mu.Unlock()
	for ; len(c.queue) > 0; c.queue = c.queue[1:] {
		if b := c.queue[0]; b.claimed.Load() < int64(len(b.rows)) {
			return b
		}
	}
	c.runners--
	return nil
}

func (c *Cursor) busy() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.runners > 0 || len(c.fetching) > 0
}

// miss is a row that cannot be drawn from the cache alone, with the error that says why if there is one.
type miss struct {
	row int
	job *job
	err error
}

// run draws cached rows, and starts a goroutine for each of the others.
func (c *Cursor) run() {
	t := &turn{crew: c.crew}
	var misses []miss
	for b := c.oldest(); b != nil && t.hold() == nil; b = c.oldest() {
		misses = c.drawCached(t, b, misses[:0])
		t.yield()
		for _, m := range misses {
			if !t.enter(c.fetching) {
				return
			}
			c.filling.Do(func() { c.crew.running.Go(c.fillWhenIdle) })
			c.crew.running.Go(func() {
				defer func() { <-c.fetching }()
				c.drawMissed(b, m)
			})
		}
	}
}

// drawCached works on a batch until it ends, a row misses or the time slice is over.
func (c *Cursor) drawCached(t *turn, b *batch, misses []miss) []miss {
	start, chunk, hits := time.Now(), c.chunkRows(), 0
	for len(misses) == 0 && time.Since(start) < timeSlice {
		from, to := b.claim(chunk)
		if from == to {
			break
		}
		for i := from; i < to; i++ {
			j, row := t.job, &b.rows[i]
			c.aim(j, row.Index, b.epoch.Number(), row.Copy)
			err := guarded(func() error {
				if err := c.gather(j); err != nil || len(j.missing) > 0 {
					return err
				}
				return c.draw(t, b, i, j, row.Valid)
			})
			if err == nil && len(j.missing) == 0 {
				hits++
				continue
			}
			misses, t.job = append(misses, miss{i, j, err}), new(job)
		}
	}
	if hits > 0 {
		c.engine.counters.spent(drawing, start)
		c.engine.counters.hits.Add(int64(hits))
		c.hits.Add(int64(hits))
		c.crew.done.Add(int64(hits))
		if len(misses) == 0 {
			c.weigh(t.job)
		}
		b.finish(hits)
	}
	return misses
}

// draw writes row i of a batch from a complete job. The turn holds a worker.
func (c *Cursor) draw(t *turn, b *batch, i int, j *job, valid bool) error {
	t.row, t.text = c.slot.row(t.row[:0], b.slot, i), resized(t.text, c.slot.outputs())
	if err := c.plan.Run(t.Scratch, j.key, &j.in, t.row, t.text); err != nil {
		return err
	}
	for k, column := range b.text {
		if column != nil {
			column[i] = t.text[k]
		}
	}
	c.slot.mark(b.slot, i, j.index, valid)
	return nil
}

// drawMissed finishes a row from the source. If its sample is unreadable, the next readable one in line stands in.
func (c *Cursor) drawMissed(b *batch, m miss) {
	t, j, row := &turn{crew: c.crew}, m.job, b.rows[m.row]
	defer b.finish(1)
	defer t.yield()
	defer func() { c.engine.recycle(j.borrowed...) }()
	if m.err == nil {
		m.err = guarded(func() error { c.readFar(t, j); return nil })
	}
	if m.err == nil && len(j.missing) == 0 {
		c.engine.counters.hits.Add(1)
		c.hits.Add(1)
		t.done.Add(1)
	} else {
		c.engine.counters.misses.Add(1)
		c.misses.Add(1)
	}

	err := c.finishRow(t, b, m.row, j, row.Valid, m.err)
	if sample.IsBad(err) && row.Valid {
		bad := c.blame(row.Index, err)
		if c.engine.counters.noteBad(bad) {
			c.engine.Logger.Warn("a sample is unreadable", "path", bad.Path, "reason", bad.Reason)
		}
		if b.note(fault{row: m.row, bad: bad}) > c.maxBad {
			return // The batch will not be delivered.
		}
	}
	for attempt := 1; sample.IsBad(err); attempt++ {
		index, ok := b.epoch.StandIn(row, attempt)
		if !ok {
			break
		}
		c.aim(j, index, b.epoch.Number(), 0)
		err = c.finishRow(t, b, m.row, j, false, guarded(func() error { return c.gather(j) }))
	}
	if err != nil {
		b.note(fault{row: m.row, err: c.explain(j.index, err)})
	}
}

// finishRow completes and draws a job whose gathering ended with the given error.
func (c *Cursor) finishRow(t *turn, b *batch, i int, j *job, valid bool, err error) error {
	finish := func() error {
		if err := c.complete(t, j); err != nil {
			return err
		}
		if err := t.hold(); err != nil {
			return err
		}
		defer c.engine.counters.spent(drawing, time.Now())
		c.weigh(j)
		return c.draw(t, b, i, j, valid)
	}
	if err == nil {
		err = guarded(finish)
	}
	if errors.Is(err, errFault) && !j.fresh {
		c.db.Discard()
		j.fresh = true
		return c.finishRow(t, b, i, j, valid, c.gather(j))
	}
	return err
}

// weigh updates the mean size of a sample in the cache from a complete job. Races lose a term at worst.
func (c *Cursor) weigh(j *job) {
	size := 0
	for _, field := range c.needs {
		for _, value := range j.in.Values[field] {
			if timed(&c.listing.Fields()[field]) && c.anyFrame {
				size += len(value) * j.in.Length / len(j.in.Frames)
			} else {
				size += len(value)
			}
		}
	}
	mean := c.sampleBytes.Load()
	c.sampleBytes.Store(mean + (int64(size)-mean)/min(c.weighed.Add(1), 256))
}

// explain names the samples in an error about shapes.
func (c *Cursor) explain(index int, err error) error {
	if shape, ok := errors.AsType[*ops.ShapeError](err); ok {
		return wire.Errorf(wire.DataError, "%s does not fit in a batch with %s: %v",
			c.listing.Path(index, c.mainField()), c.listing.Path(c.first.index, c.mainField()), shape)
	}
	return err
}
