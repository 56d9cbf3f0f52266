package kernel

import (
	"github.com/shardfeed/shardfeed/ops/kernel/cpu"
	"github.com/shardfeed/shardfeed/ops/sample"
)

// Each fast routine reports whether it did the work, or how many values it did. Its twin does the rest.

const vectorBytes = 16

func blendDownFast(dst []int16, pitch int, src rows, values int, y *axis, from, count int) bool {
	if cpu.Active != cpu.NEON || values < vectorBytes {
		return false
	}
	for i := range count {
		start, taps := int(y.starts[from+i]), int(y.lengths[from+i])
		blendDownNEON(&dst[i*pitch], src.skip(start).first(taps, values), src.stride, values, &y.fixed[(from+i)*y.taps], taps)
	}
	return true
}

func blendAlongFast(dst rows, src []int16, pitch int, x *axis, count int, _ *lookahead) bool {
	if cpu.Active != cpu.NEON {
		return false
	}
	// The assembly always makes four rows, and stores the last first. Those not wanted land where the first covers them.
	var to [rowsAtOnce]*byte
	for i := range to {
		if to[i] = to[0]; i < count {
			to[i] = dst.skip(i).first(1, len(x.starts)*x.channels())
		}
	}
	if x.channels() == 3 {
		blendAlong3NEON(&to, &src[0], pitch, &x.starts[0], &x.lengths[0], &x.fixed[0], x.taps, len(x.starts))
	} else {
		blendAlong1NEON(&to, &src[0], pitch, &x.starts[0], &x.lengths[0], &x.fixed[0], x.taps, len(x.starts))
	}
	return true
}

func arrangeFast(a arrangement, dst, src rows, width, n int) bool {
	bytes, block := width*a.pixel, vectorBytes
	if a.pixel == 3 {
		block *= 3
	}
	if cpu.Active != cpu.NEON || bytes < block {
		return false
	}
	for i := range n {
		to, from := dst.skip(i), src.skip(i).first(1, bytes)
		switch {
		case a.pixel != 3:
			mirrorNEON(to.first(1, bytes), from, bytes, a.pixel)
		case a.plane == 0:
			arrange3NEON(to.first(1, bytes), from, width, 0, a.mirror)
		default:
			arrange3NEON(to.first(1, 2*a.plane+width), from, width, a.plane, a.mirror)
		}
	}
	return true
}

func addRowFast(sums, row []float32, weight float32, presence bool) int {
	if cpu.Active != cpu.NEON || len(row) < 4 {
		return 0
	}
	addRowNEON(&sums[0], &row[0], len(row)/4, weight, presence)
	return len(row) &^ 3
}

var converters = [...]func(dst, src *byte, blocks int, scale, bias *float32){
	sample.Float32: convertFloat32NEON, sample.Float16: convertFloat16NEON, sample.BFloat16: convertBFloat16NEON,
}

func convertFast(t sample.DType, dst, src []byte, r *ramp, phase int, _ bool) int {
	const block = 24
	if cpu.Active != cpu.NEON || len(src) < block {
		return 0
	}
	converters[t](&dst[0], &src[0], len(src)/block, &r.scale[phase], &r.bias[phase])
	return len(src) / block * block
}

func prefetch(src rows, bytes, count int) { prefetchRows(&src.pix[src.at], src.stride, bytes, count) }

//go:noescape
func blendDownNEON(dst *int16, src *byte, stride, values int, weights *int16, taps int)

//go:noescape
func blendAlong1NEON(dst *[4]*byte, src *int16, pitch int, starts, lengths *int32, weights *int16, taps, width int)

//go:noescape
func blendAlong3NEON(dst *[4]*byte, src *int16, pitch int, starts, lengths *int32, weights *int16, taps, width int)

//go:noescape
func mirrorNEON(dst, src *byte, bytes, pixel int)

//go:noescape
func arrange3NEON(dst, src *byte, width, plane int, mirror bool)

//go:noescape
func addRowNEON(sums, row *float32, vectors int, weight float32, presence bool)

//go:noescape
func convertFloat32NEON(dst, src *byte, blocks int, scale, bias *float32)

//go:noescape
func convertFloat16NEON(dst, src *byte, blocks int, scale, bias *float32)

//go:noescape
func convertBFloat16NEON(dst, src *byte, blocks int, scale, bias *float32)

//go:noescape
func prefetchRows(src *byte, stride, bytes, count int)
