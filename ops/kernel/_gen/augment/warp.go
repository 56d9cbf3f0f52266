package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The warps are bound by their loads, one for each pixel, so wider vectors would add little. Nor do they use the gather
// instructions, which are slower than single loads on AMD, and on Intel with current microcode.

// The offsets of a path's fields. Each y follows its x.
const pathStart, pathStep, pathMax, pathStride = 0, 8, 16, 24

func (w width) floats(value func(i int) float32) Op {
	return w.bytes(func(i int) int { return int(math.Float32bits(value(i/4)) >> (i % 4 * 8)) })
}

// follow covers dst eight pixels at a time, with a loop for each of the given sizes of pixel. It finds where in src the
// pixels come from, has draw make them, four bytes each, and stores them.
func (w width) follow(sizes []int, draw func(pixel int, offsets Mem, places [2]vector) vector) {
	path, dst, offsets := Mem{Base: Load(Param("p"), GP64())}, base("dst"), AllocLocal(int(w))
	both := func(field int) [2]Op {
		return [2]Op{w.park(w.op(VBROADCASTSS, path.Offset(field))), w.park(w.op(VBROADCASTSS, path.Offset(field+4)))}
	}
	start, step, most := both(pathStart), both(pathStep), both(pathMax)
	stride, index := w.park(w.op(VPBROADCASTD, path.Offset(pathStride))), w.load(w.words(0, 0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0, 7, 0))
	given, done := Load(Param("pixel"), GP64()), label("done")
	for i, pixel := range sizes {
		other := label("other")
		if i < len(sizes)-1 {
			CMPQ(given, U8(pixel))
			JNE(other)
		}
		whole(length("dst"), 8*pixel, func(at reg.Register) {
			var floors, places [2]vector
			steps := w.op(VCVTDQ2PS, index)
			for axis := range floors {
				place := w.op(VADDPS, start[axis], w.op(VMULPS, step[axis], steps))
				places[axis] = w.op(VMINPS, most[axis], w.op(VMAXPS, w.words(0), place))
				floors[axis] = w.op(VCVTTPS2DQ, places[axis])
			}
			VPADDD(w.words(8, 0), index, index)
			VMOVUPS(w.op(VPADDD, w.op(VPMULLD, stride, floors[1]), w.op(VPMULLD, w.words(pixel, 0), floors[0])), offsets)
			w.storePixels(draw(pixel, offsets, places), pixel, dst.Idx(at, 1))
		})
		JMP(done)
		mark(other)
	}
	mark(done)
}

// storePixels stores the first bytes of each of eight 32-bit lanes.
func (w width) storePixels(v vector, pixel int, dst Mem) {
	if pixel == 4 {
		VMOVUPS(v, dst)
		return
	}
	v = w.op(VPSHUFB, w.bytes(func(i int) int { return (i%16/pixel*4 + i%16%pixel) % 16 }), v)
	v = w.op(VPERMD, v, w.load(w.bytes(func(i int) int { return i/4/pixel*4 + i/4%pixel })))
	if pixel == 3 {
		VMOVUPS(v.AsX(), dst)
		VEXTRACTI128(U8(1), v, v.AsX())
		dst = dst.Offset(16)
	}
	VMOVQ(v.AsX(), dst)
}

// fetch loads equal lanes from each of the rows, at the offsets with the given numbers.
func (w width) fetch(offsets Mem, numbers []int, rows ...Mem) []vector {
	out, doubles, broadcast := make([]vector, len(rows)), 8/len(numbers), VPBROADCASTD
	if doubles == 2 {
		broadcast = VPBROADCASTQ
	}
	for lane, number := range numbers {
		offset := GP64()
		MOVL(offsets.Offset(4*number), offset.As32())
		for k, row := range rows {
			if v := w.op(broadcast, row.Idx(offset, 1)); lane == 0 {
				out[k] = v
			} else {
				VPBLENDD(U8((1<<doubles-1)<<(lane*doubles)), v, out[k], out[k])
			}
		}
	}
	return out
}

func nearest(w width) {
	src := base("src")
	w.follow([]int{3, 1, 4}, func(_ int, offsets Mem, _ [2]vector) vector {
		return w.fetch(offsets, []int{0, 1, 2, 3, 4, 5, 6, 7}, src)[0]
	})
}

// bilinear gives each pixel 64 bits: one load brings its left and right sources, and a channel then has 16 bits.
func bilinear(w width) {
	const fraction = 7
	top, bottom := base("src"), Mem{Base: GP64()}
	MOVLQSX(Mem{Base: Load(Param("p"), GP64()), Disp: pathStride}, bottom.Base)
	ADDQ(top.Base, bottom.Base)
	between := func(a, b, weight vector) vector { return w.op(VPADDW, a, w.op(VPMULHRSW, weight, w.op(VPSUBW, a, b))) }
	w.follow([]int{3, 1}, func(pixel int, offsets Mem, places [2]vector) vector {
		var weights, halves [2]vector
		for axis, place := range places {
			part := w.op(VSUBPS, w.op(VROUNDPS, U8(0b1011), place), place)
			weights[axis] = w.op(VCVTTPS2DQ, w.op(VMULPS, w.floats(func(int) float32 { return 1 << 15 }), part))
		}
		side := func(v vector, from int) vector {
			channels := w.bytes(func(i int) int { return (i%16/8*8 + from + i%8/2) | (1-i%2)<<7 })
			return w.op(VPSRLW, U8(8-fraction), w.op(VPSHUFB, channels, v))
		}
		for h := range halves {
			ofPixel := w.bytes(func(i int) int { return 8*h + i%16/8*4 + i%2 })
			rows, right := w.fetch(offsets, []int{2 * h, 2*h + 1, 2*h + 4, 2*h + 5}, top, bottom), w.op(VPSHUFB, ofPixel, weights[0])
			for k, v := range rows {
				rows[k] = between(side(v, 0), side(v, pixel), right)
			}
			halves[h] = w.op(VPMULHRSW, w.words(1<<(15-fraction)), between(rows[0], rows[1], w.op(VPSHUFB, ofPixel, weights[1])))
		}
		return w.op(VPACKUSWB, halves[1], halves[0])
	})
}
