package produce

import (
	"context"
	"errors"
	"slices"

	"github.com/shardfeed/shardfeed/daemon/wire"
	"github.com/shardfeed/shardfeed/ops"
	"github.com/shardfeed/shardfeed/ops/sample"
)

// probed is the first readable sample, which settles what the spec leaves open: sizes, types and channels.
type probed struct {
	index int
	bytes int // of a row's planes as decoded
}

// minProbes is how many unreadable samples a source may begin with. Beyond that, only a hundredth of it is tried.
const minProbes = 1000

// probe makes the plan.
func (f *Feed) probe(ctx context.Context, progress func(wire.Beat)) error {
	crew := f.engine.newCrew(ctx)
	defer crew.cancel()
	t := &turn{crew: crew}
	defer t.yield()

	var firstErr error
	tries := min(f.listing.Len(), max(minProbes, f.listing.Len()/100))
	for i := range tries {
		err := guarded(func() error { return f.planFrom(t, i, progress) })
		if !sample.IsBad(err) {
			return err
		}
		if firstErr == nil {
			firstErr = err
		}
		progress(wire.Beat{Doing: "looking for a readable sample", Done: int64(i)})
	}
	bad := f.blame(0, firstErr)
	if tries == 1 {
		return wire.Errorf(wire.DataError, "the only sample is unreadable: %s: %s", bad.Path, bad.Reason)
	}
	return wire.Errorf(wire.DataError, "none of the first %d samples is readable; the first is %s: %s", tries, bad.Path, bad.Reason)
}

func (f *Feed) planFrom(t *turn, i int, progress func(wire.Beat)) error {
	s, fields := f.spec, f.listing.Fields()
	config := ops.Config{
		Fields: fields, Steps: s.Ops, Views: s.Views, Deliver: s.Fields, Layout: s.Layout,
		MaxBoxes: f.listing.MaxBoxes(), First: make([]ops.Example, len(fields)),
	}
	config.FirstFrames, _ = f.listing.Frames(i)
	f.channels, f.first = s.Channels, probed{index: i}
	for _, field := range f.needs {
		note := func(d decoded) error {
			example := ops.Example{Type: d.tensor.Type, Shape: slices.Clone(d.tensor.Shape)}
			if p := d.plane; fields[field].Kind.Spatial() {
				example = ops.Example{Type: p.Type, Shape: sample.Shape{p.H, p.W, p.C}}
			}
			if fields[field].Kind == sample.Image {
				f.channels = d.plane.C
			}
			config.First[field] = example
			f.first.bytes += len(d.plane.Pix) + len(d.tensor.Bytes)
			return nil
		}
		var err error
		if f.streamed(i, field) {
			config.FirstFrames, err = f.eachFrame(t, i, field, func(frame int, data sample.Data) error {
				if frame == 0 {
					return f.decode(t, i, field, data, note)
				}
				progress(wire.Beat{Doing: "counting the frames of the first video", Done: int64(frame)})
				if !ops.NeedsLength(s.Ops) {
					return errEnough
				}
				return nil
			})
		} else {
			err = f.read(t, i, field, 0, note)
		}
		if err != nil && !errors.Is(err, errEnough) {
			return err
		}
	}
	plan, err := ops.NewPlan(config)
	if sample.IsBad(err) {
		return err
	} else if err != nil {
		return specError(err)
	}
	const long = 1 << 10
	f.plan, f.anyFrame = plan, len(plan.Reachable(nil, long)) == long
	f.first.bytes *= len(plan.Frames(nil, ops.Key{}, config.FirstFrames))
	return nil
}
