package codec

import (
	"bytes"
	"slices"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// matte gives opacities from 0 to 1: a cut-out's alpha, and otherwise the picture's grey.
func (d *Decoder) matte(r raster) (p sample.Plane, err error) {
	channel := 0
	switch {
	case r.opacity != nil && slices.ContainsFunc(r.Pix, func(index uint8) bool { return r.opacityOf(index) != 255 }):
		alpha := d.pass.plane(r.H, r.W, 1, sample.Uint8)
		for i, index := range r.Pix {
			alpha.Pix[i] = r.opacityOf(index)
		}
		r = raster{Plane: alpha}
	case hasCutout(r.Plane):
		channel = r.C - 1
	case r.palette != nil || firstColourPixel(r.Plane) >= 0:
		if r.Plane, err = d.aside(r, 1); err != nil {
			return p, err
		}
		r.bits = 0
	}
	full := 1.0
	switch {
	case r.bits != 0:
		full = float64(int(1)<<r.bits - 1)
	case r.Type == sample.Uint8:
		full = 255
	case r.Type == sample.Uint16:
		full = 65535
	}
	const overshoot = 0.01 // as left by resampling or rounding
	p = d.converted.plane(r.H, r.W, 1, sample.Float32)
	return p, d.eachRow(r.Plane, channel, func(y int, values []float64) error {
		out := sample.View[float32](p.Row(y))
		for x, v := range values {
			if inRange := v >= -overshoot && v <= full+overshoot; !inRange {
				return sample.Badf("the matte has the value %v at x=%d, y=%d: save it as uint8, or as floats from 0 to 1", v, x, y)
			}
			out[x] = float32(min(max(v, 0), full)) / float32(full)
		}
		return nil
	})
}

func (r *raster) opacityOf(index uint8) uint8 {
	if int(index) < len(r.opacity) {
		return r.opacity[index]
	}
	return 255
}

// hasCutout reports whether the picture has an alpha channel that is not opaque throughout.
func hasCutout(p sample.Plane) bool {
	if p.C != 2 && p.C != 4 || p.Type != sample.Uint8 && p.Type != sample.Uint16 {
		return false
	}
	size := p.Type.Size()
	opaque := []byte{0xff, 0xff}[:size]
	for end := p.C * size; end <= len(p.Pix); end += p.C * size {
		if !bytes.Equal(p.Pix[end-size:end], opaque) {
			return true
		}
	}
	return false
}
