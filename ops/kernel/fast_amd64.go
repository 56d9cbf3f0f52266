package kernel

import (
	"github.com/shardfeed/shardfeed/ops/kernel/cpu"
	"github.com/shardfeed/shardfeed/ops/sample"
)

//go:generate go run -C _gen ./kernel -pkg kernel -out ../kernel_amd64.s -stubs ../kernel_amd64.go

// Each fast routine reports whether it did the work, or how many values it did. Its twin does the rest.

func blendDownFast(dst []int16, pitch int, src rows, values int, y *axis, from, count int) bool {
	if cpu.Active < cpu.AVX2 || values < 32 || !y.paired {
		return false
	}
	blend, top := blendDownAVX2, src.first(y.hi-y.lo, values)
	if cpu.Active == cpu.AVX512 && values >= 64 {
		blend = blendDownAVX512
	} else if y.split != nil {
		blendDownSplitAVX2(&dst[0], pitch, top, src.stride, values, &y.starts[from], &y.lengths[from], &y.split[from*2*splitTaps], count)
		return true
	}
	blend(&dst[0], pitch, top, src.stride, values, &y.starts[from], &y.lengths[from], &y.fixed[from*y.taps], y.taps, count)
	return true
}

func blendAlongFast(dst rows, src []int16, pitch int, x *axis, count int, ahead *lookahead) bool {
	width, channels := len(x.starts), x.channels()
	if cpu.Active < cpu.AVX2 || width < 4 {
		return false
	}
	to := dst.first(count, width*channels)
	if p := &x.permutes; cpu.Active == cpu.AVX512 && p.pairs > 0 {
		blend := blendAlongNarrowAVX512
		if p.wide {
			blend = blendAlongWideAVX512
		}
		blend(to, dst.stride, &src[0], pitch, count, &p.offsets[0], &p.vectors[0], len(p.offsets)/2, p.pairs, channels)
		return true
	}
	blend := blendAlong1AVX2
	if channels == 3 {
		blend = blendAlong3AVX2
	}
	from, lines := ahead.share(width / 4 * 2)
	blend(to, dst.stride, &src[0], pitch, count, &x.starts[0], &x.fixed[0], x.taps, width, from, lines)
	return true
}

func addRowFast(sums, row []float32, weight float32, presence bool) int {
	if cpu.Active < cpu.AVX2 || len(row) < 8 {
		return 0
	}
	addRowAVX2(&sums[0], &row[0], len(row)/8, weight, presence)
	return len(row) &^ 7
}

func gatherRowFast(dst, src []float32, x *axis) int {
	if cpu.Active < cpu.AVX2 || len(dst) < 8 {
		return 0
	}
	gatherRowAVX2(&dst[0], &src[0], len(dst)/8, &x.starts[0], &x.real[0], x.taps, len(dst))
	return len(dst) &^ 7
}

var converters = [...][2]func(dst, src *byte, vectors int, scale, bias *float32, stream bool){
	sample.Float32:  {convertFloat32AVX2, convertFloat32AVX512},
	sample.Float16:  {convertFloat16AVX2, convertFloat16AVX512},
	sample.BFloat16: {convertBFloat16AVX2, convertBFloat16AVX512},
}

func convertFast(t sample.DType, dst, src []byte, r *ramp, phase int, stream bool) int {
	if cpu.Active < cpu.AVX2 || len(src) < 16 {
		return 0
	}
	wide := cpu.Active - cpu.AVX2
	vectors := len(src) >> (3 + wide)
	converters[t][wide](&dst[0], &src[0], vectors, &r.scale[phase], &r.bias[phase], stream)
	return vectors << (3 + wide)
}

func canStream() bool { return cpu.Active >= cpu.AVX2 }

// streamFast copies to dst, which starts on a cache line.
func streamFast(dst, src []byte) int {
	switch {
	case len(src) < cacheLine:
	case cpu.Active == cpu.AVX512:
		streamAVX512(&dst[0], &src[0], len(src)/cacheLine)
	default:
		streamAVX2(&dst[0], &src[0], len(src)/cacheLine)
	}
	return len(src) &^ (cacheLine - 1)
}

func prefetch(src rows, bytes, count int) { prefetchRows(&src.pix[src.at], src.stride, bytes, count) }
