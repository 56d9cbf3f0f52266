package produce

import (
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/shardfeed/shardfeed/daemon/wire"
	"github.com/shardfeed/shardfeed/ops"
	"github.com/shardfeed/shardfeed/ops/sample"
)

// Survey makes a row of count samples, spread evenly over the listing, and returns the mean bytes that one takes in
// the cache. With everyFrame it also decodes the frames that only other epochs need.
// It tells report of each sample, from any goroutine, and why it is unreadable or fits in no batch if it is so.
func (f *Feed) Survey(ctx context.Context, count int, everyFrame bool, report func(index int, bad *wire.BadSample)) (int64, error) {
	group, ctx := errgroup.WithContext(ctx)
	c := &Cursor{supply: f.newSupply(ctx)}
	defer c.close()
	count = min(count, f.listing.Len())
	var next atomic.Int64
	for range min(count, c.width()) {
		group.Go(func() error {
			t, row := &turn{crew: c.crew}, make([][]byte, f.slot.outputs())
			for k := range row {
				row[k] = make([]byte, f.slot.rowBytes[k])
			}
			for n := int(next.Add(1)) - 1; n < count && ctx.Err() == nil; n = int(next.Add(1)) - 1 {
				index := n * f.listing.Len() / count
				err := guarded(func() error { return c.try(t, index, row, everyFrame) })
				if t.yield(); err == nil {
					report(index, nil)
				} else if sample.IsBad(err) || errors.As(err, new(*ops.ShapeError)) {
					bad := f.blame(index, err)
					report(index, &bad)
				} else {
					return err
				}
			}
			return ctx.Err()
		})
	}
	err := group.Wait()
	return c.sampleBytes.Load(), classify(err)
}

func (c *Cursor) try(t *turn, index int, row [][]byte, everyFrame bool) error {
	fetch := func(j *job) error {
		c.aim(j, index, 0, 0)
		if err := c.gather(j); err != nil {
			return err
		}
		return c.complete(t, j)
	}
	j := new(job)
	if err := fetch(j); err != nil {
		return err
	}
	// A video file has just been decoded to its end, to find its length.
	if everyFrame && c.anyFrame && len(j.in.Frames) < j.in.Length && !c.listing.Sequential(index) {
		if err := fetch(&job{everything: true}); err != nil {
			return err
		}
	}
	if err := t.hold(); err != nil {
		return err
	}
	c.weigh(j)
	return c.plan.Run(t.Scratch, j.key, &j.in, row, make([]string, len(row)))
}
