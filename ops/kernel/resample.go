package kernel

import "github.com/shardfeed/shardfeed/ops/sample"

// rowsAtOnce is how many rows share each load of the horizontal weights.
const rowsAtOnce = 4

// slack is how many values the horizontal routines may load past the last that has a weight, besides padded taps.
const slack = 64

// resampler makes rows of a window's kept rectangle.
type resampler struct {
	x, y   *axis
	src    rows // from the first source pixel in use
	values int  // in each source row, of those in use
	kind   sample.Kind
	holes  bool
}

func newResampler(src sample.Plane, f *sample.Field, w *Window) resampler {
	x := axisKey{int32(w.Src.W), int32(w.W), int32(w.Keep.X), int32(w.Keep.W), w.Filter, w.Antialias, along1}
	switch {
	case f.Kind == sample.Mask:
		x.filter, x.antialias = Nearest, false
	case f.Kind != sample.Image:
		x.filter = Bilinear
	}
	y := x
	y.in, y.out, y.first, y.count, y.pass = int32(w.Src.H), int32(w.H), int32(w.Keep.Y), int32(w.Keep.H), down
	switch {
	case src.Type != sample.Uint8:
		x.pass, y.pass = alongWords, alongWords
	case src.C == 3:
		x.pass = along3
	}
	r := resampler{x: axisFor(x), y: axisFor(y), kind: f.Kind, holes: f.Kind == sample.Depth && len(f.Invalid) > 0}
	r.src = rowsOf(src, w.Src.X+r.x.lo, w.Src.Y+r.y.lo)
	r.values = (r.x.hi - r.x.lo) * src.C
	return r
}

// reach returns how many source rows the first n kept rows need.
func (r *resampler) reach(n int) int { return int(r.y.starts[n-1] + r.y.lengths[n-1]) }

// resample writes n kept rows, starting with row from.
func (s *Scratch) resample(dst rows, r *resampler, ahead *lookahead, from, n int) {
	if r.x.pass == alongWords {
		ahead.fetch(r.reach(from + n))
		for i := range n {
			s.resampleWords(dst.row(i, 4*len(r.x.starts)), r, from+i)
		}
		return
	}
	pitch := (r.values + 3*r.x.taps + slack + 31) &^ 31
	middle := sample.View[int16](s.middle.take(2 * pitch * rowsAtOnce))
	for done := 0; done < n; done += rowsAtOnce {
		count := min(rowsAtOnce, n-done)
		ahead.fetch(r.reach(from + done + count))
		if !blendDownFast(middle, pitch, r.src, r.values, r.y, from+done, count) {
			blendDown(middle, pitch, r.src, r.values, r.y, from+done, count)
		}
		if !blendAlongFast(dst.skip(done), middle, pitch, r.x, count, ahead) {
			blendAlong(dst.skip(done), middle, pitch, r.x, count)
		}
	}
}

// blendDown blends source rows into count rows of dst, each of the given number of values.
func blendDown(dst []int16, pitch int, src rows, values int, y *axis, from, count int) {
	const block = 256
	var sums [block]int32
	for i := range count {
		start, weights := int(y.starts[from+i]), y.fixed[(from+i)*y.taps:][:y.lengths[from+i]]
		for left := 0; left < values; left += block {
			part := sums[:min(block, values-left)]
			clear(part)
			for tap, weight := range weights {
				for j, value := range src.row(start+tap, values)[left:][:len(part)] {
					part[j] += int32(weight) * int32(value)
				}
			}
			for j, sum := range part {
				dst[i*pitch+left+j] = int16((sum + 1<<(downShift-1)) >> downShift)
			}
		}
	}
}

// blendAlong resamples count rows of src from side to side.
func blendAlong(dst rows, src []int16, pitch int, x *axis, count int) {
	channels := x.channels()
	for row := range count {
		out := dst.row(row, len(x.starts)*channels)
		for i, start := range x.starts {
			in, weights := src[row*pitch+int(start)*channels:], x.fixed[i*x.taps:][:x.lengths[i]]
			for c := range channels {
				sum := int32(1 << (alongShift - 1))
				for tap, weight := range weights {
					sum += int32(weight) * int32(in[tap*channels+c])
				}
				out[i*channels+c] = uint8(min(max(sum>>alongShift, 0), 255))
			}
		}
	}
}
