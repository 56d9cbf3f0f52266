package ops

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// transform maps a point to s·point + t on each axis.
type transform struct{ sx, sy, tx, ty float64 }

func (t transform) point(x, y float64) (float64, float64) {
	return float64(t.sx*x) + t.tx, float64(t.sy*y) + t.ty
}

// box is a box that has survived so far, with its row in the source.
type box struct {
	x1, y1, x2, y2 float64
	row            int
}

// outline is the geometry of a sample without its pixels.
type outline struct {
	transform transform // from the original to here
	boxes     []box
}

// load takes the boxes of a (K,4) float32 tensor, for a picture of the given size.
func (o *outline) load(corners []byte, size sample.Size) {
	for row := range len(corners) / 16 {
		at := func(i int) float64 { return readFloat32(corners, 4*row+i) }
		o.boxes = append(o.boxes, box{at(0), at(1), at(2), at(3), row})
	}
	o.clip(size)
}

// move applies t, which leaves a picture of the given size.
func (o *outline) move(t transform, size sample.Size) {
	tx, ty := t.point(o.transform.tx, o.transform.ty)
	o.transform = transform{t.sx * o.transform.sx, t.sy * o.transform.sy, tx, ty}
	for i := range o.boxes {
		b := &o.boxes[i]
		x1, y1 := t.point(b.x1, b.y1)
		x2, y2 := t.point(b.x2, b.y2)
		b.x1, b.y1, b.x2, b.y2 = min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)
	}
	o.clip(size)
}

// clip runs after every op, as what a crop has cut off must not come back with later padding.
func (o *outline) clip(size sample.Size) {
	// A box that only touches a crop's edge can keep a sliver through rounding.
	const sliver = 1e-9
	for i := range o.boxes {
		b := &o.boxes[i]
		b.x1, b.y1, b.x2, b.y2 = max(b.x1, 0), max(b.y1, 0), min(b.x2, float64(size.W)), min(b.y2, float64(size.H))
	}
	o.boxes = slices.DeleteFunc(o.boxes, func(b box) bool {
		solid := float32(b.x2) > float32(b.x1+sliver) && float32(b.y2) > float32(b.y1+sliver) // false for NaN
		return !solid
	})
}

// storeBoxes writes the corners, and fills the rest of dst with -1.
func (o *outline) storeBoxes(dst []float32) {
	for i, b := range o.boxes {
		dst[4*i], dst[4*i+1], dst[4*i+2], dst[4*i+3] = float32(b.x1), float32(b.y1), float32(b.x2), float32(b.y2)
	}
	for i := 4 * len(o.boxes); i < len(dst); i++ {
		dst[i] = -1
	}
}

// storeCompanion writes the elements of src that belong to the boxes, and then the field's fill.
func (o *outline) storeCompanion(dst, src []byte, f *sample.Field) {
	size := f.Type.Size()
	scale := math.Abs(o.transform.sx * o.transform.sy)
	for i, b := range o.boxes {
		if f.Area {
			writeNumber(dst[i*size:], f.Type, readFloat32(src, b.row)*scale)
		} else {
			copy(dst[i*size:], src[b.row*size:][:size])
		}
	}
	if rest := dst[len(o.boxes)*size:]; len(rest) > 0 {
		writeNumber(rest, f.Type, f.Fill)
		for done := size; done < len(rest); done *= 2 {
			copy(rest[done:], rest[:done])
		}
	}
}

func readFloat32(b []byte, i int) float64 {
	return float64(math.Float32frombits(binary.LittleEndian.Uint32(b[4*i:])))
}

// writeNumber writes v at the start of dst, as a float32, a float64 or an integer.
func writeNumber(dst []byte, t sample.DType, v float64) {
	var bits uint64
	switch t {
	case sample.Float32:
		bits = uint64(math.Float32bits(float32(v)))
	case sample.Float64:
		bits = math.Float64bits(v)
	default:
		bits = uint64(int64(v))
	}
	var wide [8]byte
	binary.LittleEndian.PutUint64(wide[:], bits)
	copy(dst, wide[:t.Size()])
}
