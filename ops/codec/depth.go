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
	if r.Type == sample.Uint16 && r.C == 1 && r.H*r.W >= depthLevels {
		table, out := d.depths.use(scale, invalid), sample.View[float32](p.Pix)
		for i, v := range sample.View[uint16](r.Pix)[:len(out)] {
			out[i] = table[v]
		}
		return p, nil
	}
	return p, d.eachRow(r.Plane, 0, func(y int, values []float64) error {
		out := sample.View[float32](p.Row(y))
		for x, v := range values {
			out[x] = depthOf(v, scale, invalid)
		}
		return nil
	})
}

func depthOf(stored, scale float64, invalid []float64) float32 {
	if len(invalid) > 0 && (math.IsNaN(stored) || slices.Contains(invalid, stored)) {
		stored = 0
	}
	return float32(stored * scale)
}

const depthLevels = 1 << 16

// depthTable holds the depth of every 16-bit value, which is what sensors store.
type depthTable struct {
	scale   float64
	invalid []float64
	depths  *[depthLevels]float32
}

func (t *depthTable) use(scale float64, invalid []float64) *[depthLevels]float32 {
	if scale != t.scale || !slices.Equal(invalid, t.invalid) {
		if t.scale, t.invalid = scale, slices.Clone(invalid); t.depths == nil {
			t.depths = new([depthLevels]float32)
		}
		for v := range t.depths {
			t.depths[v] = depthOf(float64(v), scale, invalid)
		}
	}
	return t.depths
}
