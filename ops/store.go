package ops

import (
	"fmt"
	"slices"

	"github.com/shardfeed/shardfeed/ops/kernel"
	"github.com/shardfeed/shardfeed/ops/sample"
)

// ShapeError reports a row that cannot share a batch with the first sample's.
type ShapeError struct {
	Field     string
	Got, Want sample.Shape
	Remedy    string
}

func (e *ShapeError) Error() string {
	if slices.Equal(e.Got, e.Want) {
		return fmt.Sprintf("%s differs from the first sample's: %s", e.Field, e.Remedy)
	}
	return fmt.Sprintf("%s has the shape %v, but %v in the first sample: %s", e.Field, e.Got, e.Want, e.Remedy)
}

// store writes a picture that has reached the end of a branch to its place in the row.
func (r *run) store(p *picture, b *branch) error {
	if p.err != nil {
		return p.err
	}
	if p.length != b.length || r.job.role == rolePlane && p.size() != b.size {
		return r.otherShape(p, b)
	}
	if r.job.role == rolePlane {
		r.storePlane(p, b)
		return p.err
	}
	for _, k := range b.outputs {
		o, dst := &r.plan.offers[k], piece(r.row[k], p.repeat*b.length+p.at, b.count*b.length)
		switch o.role {
		case roleTimeArray:
			copy(dst, r.array.Bytes[p.frame*len(dst):])
		case roleFrameIndex:
			sample.View[int64](dst)[0] = int64(p.frame)
		case roleBoxes:
			p.outline.storeBoxes(sample.View[float32](dst))
		case roleCompanion:
			p.outline.storeCompanion(dst, r.tensor(p.scratch, o.field).Bytes, &r.plan.fields[o.field])
		case roleNumBoxes:
			sample.View[int64](dst)[0] = int64(len(p.outline.boxes))
		default:
			t := p.outline.transform
			copy(sample.View[float32](dst), []float32{float32(t.sx), float32(t.sy), float32(t.tx), float32(t.ty)})
		}
	}
	return nil
}

// piece returns the i-th of n equal pieces of b.
func piece(b []byte, i, n int) []byte {
	if n == 1 {
		return b
	}
	size := len(b) / n
	return b[i*size:][:size]
}

func (r *run) storePlane(p *picture, b *branch) {
	view := piece(r.row[b.outputs[0]], p.repeat, b.count)
	dst := kernel.Target{Norm: b.norm, Final: true}
	if r.plan.layout == sample.ChannelsFirst && p.plane.C > 1 {
		dst.ChannelStride = len(view) / p.plane.C
		frame := dst.ChannelStride / b.length
		dst.Pix = view[p.at*frame:][:len(view)-dst.ChannelStride+frame]
	} else {
		dst.Pix = piece(view, p.at, b.length)
	}
	p.draw(dst)
}

// storeDirect writes an output that no op changes.
func (r *run) storeDirect(s *Scratch, k int, text []string) error {
	o, out := &r.plan.offers[k], &r.plan.outputs[k]
	if o.role == roleOriginalSize {
		size, dst := r.in.size(o.field), sample.View[int64](r.row[k])
		dst[0], dst[1] = int64(size.H), int64(size.W)
		return nil
	}
	t := r.tensor(s, o.field)
	switch {
	case out.Text:
		text[k] = string(t.Bytes)
	case t.Type != out.Type || !slices.Equal(t.Shape, out.Shape):
		return otherArray(out.Name, t, Example{out.Type, out.Shape})
	default:
		copy(r.row[k], t.Bytes)
	}
	return nil
}

// loadArray reads a time array, and checks it against the frames.
func (r *run) loadArray(s *Scratch) error {
	name, first := r.plan.fields[r.job.field].Name, r.job.first
	r.array = r.tensor(s, r.job.field)
	switch shape := r.array.Shape; {
	case r.array.Type != first.Type || len(shape) == 0 || !slices.Equal(shape[1:], first.Shape[1:]):
		return otherArray(name, r.array, first)
	case shape[0] == 0:
		return sample.Badf("%s has no rows", name)
	case r.plan.reads && shape[0] != r.in.Length:
		return sample.Badf("%s has %d rows for %d frames; an array with `time` needs one row for each frame", name, shape[0], r.in.Length)
	}
	return nil
}

func otherArray(name string, got sample.Tensor, want Example) error {
	remedy := "store every array of the field with one shape, or leave it out of `fields`"
	if got.Type != want.Type {
		remedy = fmt.Sprintf("its type is %v, not %v; store every array of the field with one type", got.Type, want.Type)
	}
	return &ShapeError{name, slices.Clone(got.Shape), want.Shape, remedy}
}

func (r *run) otherType(k int, got sample.Plane) error {
	out, first := r.plan.outputs[k], r.job.first
	return &ShapeError{out.Name, out.Shape, out.Shape, fmt.Sprintf(
		"it has %d channels of %v, not %d of %v; save every file of the field with one bit depth",
		got.C, got.Type, first.Shape[2], first.Type)}
}

func (r *run) otherShape(p *picture, b *branch) error {
	remedy := "add an op that fixes the size, such as resize, center_crop, letterbox or random_resized_crop"
	if p.length != b.length && r.job.timed && !slices.ContainsFunc(b.all, samples) {
		remedy = "add an op that fixes the number of frames: sample_sequence, sample_linspace or sample_segments"
	} else if p.length != b.length {
		remedy += ", before tile"
	}
	out := r.plan.outputs[b.outputs[0]]
	got := r.plan.shape(r.job, b, p.length, p.size())
	return &ShapeError{out.Name, append(got, out.Shape[len(got):]...), out.Shape, remedy}
}
