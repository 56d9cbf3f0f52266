package kernel

import "github.com/shardfeed/shardfeed/ops/sample"

// resampleWords writes kept row i of a plane of 32-bit values: a mask, depth or a matte.
func (s *Scratch) resampleWords(dst []byte, r *resampler, i int) {
	centre := r.src.row(int(r.y.centres[i]), 4*r.values)
	if r.kind == sample.Mask {
		out, in := sample.View[int32](dst), sample.View[int32](centre)
		for j, at := range r.x.centres {
			out[j] = in[at]
		}
		return
	}
	out := sample.View[float32](dst)
	buffer := sample.View[float32](s.middle.take(4 * (r.values + len(out))))
	middle, cover := buffer[:r.values], buffer[r.values:]
	blendReal(out, middle, r, i, false)
	if !r.holes {
		return
	}
	// Holes are zeros, so they added nothing above. Dividing by the weight of the rest takes them out of the mean.
	blendReal(cover, middle, r, i, true)
	in := sample.View[float32](centre)
	for j, at := range r.x.centres {
		if in[at] == 0 || cover[j] == 0 {
			out[j] = 0
		} else {
			out[j] /= cover[j]
		}
	}
}

// blendReal resamples kept row i. With presence, each source value counts as 1 unless it is 0.
func blendReal(dst, middle []float32, r *resampler, i int, presence bool) {
	clear(middle)
	for tap := range int(r.y.lengths[i]) {
		row := sample.View[float32](r.src.row(int(r.y.starts[i])+tap, 4*r.values))
		weight := r.y.real[tap*len(r.y.starts)+i]
		done := addRowFast(middle, row, weight, presence)
		addRow(middle[done:], row[done:], weight, presence)
	}
	gatherRow(dst, middle, r.x, gatherRowFast(dst, middle, r.x))
}

func addRow(sums, row []float32, weight float32, presence bool) {
	for j, value := range row {
		switch {
		case !presence:
			sums[j] += float32(value * weight)
		case value != 0:
			sums[j] += weight
		}
	}
}

// gatherRow fills dst[from:]. It skips taps with no weight, which would turn an infinite depth into NaN.
func gatherRow(dst, src []float32, x *axis, from int) {
	for i := from; i < len(dst); i++ {
		var sum float32
		for tap := range x.taps {
			if weight := x.real[tap*len(dst)+i]; weight != 0 {
				sum += float32(src[int(x.starts[i])+tap] * weight)
			}
		}
		dst[i] = sum
	}
}
