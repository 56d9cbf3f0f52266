package ops

import (
	"fmt"
	"slices"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// infer takes the first sample down a branch, without pixels, to find the shapes of its outputs.
func (plan *Plan) infer(j *job, b *branch, c *Config) error {
	if err := plan.measure(j, b, c); err != nil {
		return err
	}
	most := c.MaxBoxes
	for _, s := range b.all {
		if pad, ok := s.Op.(*padBoxes); ok {
			most = pad.Size
		}
	}
	for _, k := range b.outputs {
		out, o := &plan.outputs[k], plan.offers[k]
		out.Type, out.Shape = sample.Int64, plan.shape(j, b, b.length, b.size)
		switch o.role {
		case rolePlane:
			out.Type = j.first.Type
			if b.last != nil && plan.fields[j.field].Kind == sample.Image {
				var err error
				if out.Type, b.norm, err = b.last.norm(j.first.Shape[2]); err != nil {
					return err
				}
			}
		case roleTimeArray:
			out.Type = j.first.Type
		case roleBoxes:
			out.Type, out.Shape = sample.Float32, append(out.Shape, most, 4)
		case roleCompanion:
			out.Type, out.Shape = plan.fields[o.field].Type, append(out.Shape, most)
		case roleTransform:
			out.Type, out.Shape = sample.Float32, append(out.Shape, 4)
		default:
		}
		elements := 1.0
		for _, length := range out.Shape {
			elements *= float64(length)
		}
		if elements > maxRowElements {
			return fmt.Errorf("one row of %s would have the shape %v, and the limit is %d elements; choose smaller sizes",
				out.Name, out.Shape, maxRowElements)
		}
	}
	return nil
}

// measure sets the size and length that the first sample has at the end of a branch.
func (plan *Plan) measure(j *job, b *branch, c *Config) error {
	b.length = 1
	if j.role == roleTimeArray && len(j.first.Shape) == 0 {
		return fmt.Errorf("%s is a single number, so it has no time axis; remove its `time`", plan.fields[j.field].Name)
	} else if j.role == roleTimeArray && !plan.reads {
		b.length = j.first.Shape[0]
	} else if j.timed {
		b.length = c.FirstFrames
	}
	p, stages := new(Scratch).beginDry(sample.Size{}), slices.Concat(j.stages, b.stages)
	if j.guide != none {
		p = p.scratch.beginDry(c.First[j.guide].size())
	}
	if j.role == rolePlane {
		stages = slices.Concat(plan.cached[j.field], stages)
	}
	fixed := false
	for _, s := range stages {
		if samples(s) {
			b.length = s.picks
		} else if splits(s) {
			b.length *= p.count(s, b.length)
		}
		if p.err == nil && s.moves() {
			s.run(p)
		}
		if p.err != nil && fixed {
			return fmt.Errorf("%s: %s", s.Name, p.err.Error()) // Every sample would fail, so this one is not to blame.
		} else if p.err != nil {
			return s.blame(p.err)
		}
		fixed = fixed || s.fixes
	}
	b.size = p.size()
	return nil
}

// shape returns the shape of a row that reaches the end of a branch with this length and size.
func (plan *Plan) shape(j *job, b *branch, length int, size sample.Size) sample.Shape {
	axes := sample.Shape{}
	if b.axis {
		axes = append(axes, length)
	}
	switch j.role {
	case roleTimeArray:
		axes = append(axes, j.first.Shape[1:]...)
	case rolePlane:
		axes = append(axes, size.H, size.W)
		if plan.fields[j.field].Kind == sample.Image {
			axes = plan.layout.Shape(j.first.Shape[2], axes...)
		}
	default:
	}
	if b.view != nil {
		axes = slices.Insert(axes, 0, b.count)
	}
	return axes
}
