package codec

import (
	"cmp"
	"math"
	"slices"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// depth scales the stored values, and sets those that mean "no reading" to 0.
func (d *Decoder) depth(r raster, f *sample.Field) (p sample.Plane, err error) {
	if r.palette != nil {
		if r.Plane, err = d.aside(r, 3); err != nil {
			return p, err
		}
	}
	if i := firstColourPixel(r.Plane); i >= 0 {
		return p, sample.Badf("the depth map is in colour at x=%d, y=%d: save the measured values as 16-bit grey PNG or .npy", i%r.W, i/r.W)
	}
	scale, invalid := cmp.Or(f.Scale, 1), f.Invalid
	if r.Type == sample.Float32 {
		// A spec's 0.1 must match the nearest value that the file can hold.
		invalid = slices.Clone(invalid)
		for i, v := range invalid {
			invalid[i] = float64(float32(v))
		}
	}
	p = d.converted.plane(r.H, r.W, 1, sample.Float32)
	return p, d.eachRow(r.Plane, 0, func(y int, values []float64) error {
		out := sample.View[float32](p.Row(y))
		for x, v := range values {
			if len(invalid) > 0 && (math.IsNaN(v) || slices.Contains(invalid, v)) {
				v = 0
			}
			out[x] = float32(v * scale)
		}
		return nil
	})
}
