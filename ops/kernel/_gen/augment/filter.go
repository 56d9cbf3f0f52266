package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// sharpen reads src from the top left neighbour of the first value of dst.
func sharpen(w width) {
	dst, mix, narrow := base("dst"), w.mixer(), w.narrow()
	six, thirteenth := w.words(6), w.words(5042)
	src, stride, pixel := base("src"), Load(Param("stride"), GP64()), Load(Param("pixel"), GP64())
	overlapping(length("dst"), int(w), func(at reg.Register) {
		var rows [3]Mem
		for k := range rows {
			if rows[k].Base = GP64(); k == 0 {
				LEAQ(src.Idx(at, 1), rows[k].Base)
			} else {
				LEAQ(rows[k-1].Idx(stride, 1), rows[k].Base)
			}
		}
		var halves [2]vector
		for h := range halves {
			read := func(m Mem) vector { return w.op(VPMOVZXBW, m.Offset(h*int(w)/2)) }
			middle := read(rows[1].Idx(pixel, 1))
			sum := w.op(VPADDW, six, w.op(VPSLLW, U8(2), middle))
			for _, row := range rows {
				VPADDW(w.op(VPADDW, read(row), w.op(VPADDW, read(row.Idx(pixel, 1)), read(row.Idx(pixel, 2)))), sum, sum)
			}
			halves[h] = mix(middle, w.op(VPMULHUW, thirteenth, sum))
		}
		VMOVUPS(narrow(halves[0], halves[1]), dst.Idx(at, 1))
	})
}

// weighted adds up, over the taps, the two vectors that pairs makes from the values at each tap's offsets.
// It covers dst, and hands the sums to store. Elements of src have the given size.
func (w width) weighted(size uint8, pairs func(a, b Mem) [2]vector, store func(sums [2]vector, at reg.Register)) {
	const tapBytes = 24
	src, taps, end := base("src"), base("taps"), length("taps")
	IMUL3Q(U32(tapBytes), end, end)
	ADDQ(taps.Base, end)
	overlapping(length("dst"), int(w), func(at reg.Register) {
		here, tap, a, b, next := Mem{Base: GP64()}, Mem{Base: GP64()}, GP64(), GP64(), label("tap")
		sums := [2]vector{w.zero(), w.zero()}
		LEAQ(src.Idx(at, size), here.Base)
		MOVQ(taps.Base, tap.Base)
		mark(next)
		MOVQ(tap, a)
		MOVQ(tap.Offset(8), b)
		weight := w.op(VPBROADCASTW, tap.Offset(16))
		for h, pair := range pairs(here.Idx(a, size), here.Idx(b, size)) {
			VPADDW(w.op(VPMULHRSW, weight, pair), sums[h], sums[h])
		}
		ADDQ(U8(tapBytes), tap.Base)
		CMPQ(tap.Base, end)
		JNE(next)
		store(sums, at)
	})
}

const lineBits = 6

func blurDown(w width) {
	dst, scale := base("dst"), w.load(w.words(0x0101<<lineBits))
	// Unpacking works within 16 bytes, so the two sums hold alternate runs of eight values.
	join := func(sums [2]vector, h int) vector { return w.op(VPERM2I128, U8(0x20+0x11*h), sums[1], sums[0]) }
	if w == 64 {
		orders := [2]Op{w.quads(0, 1, 8, 9, 2, 3, 10, 11), w.quads(4, 5, 12, 13, 6, 7, 14, 15)}
		join = func(sums [2]vector, h int) vector {
			out := w.load(orders[h])
			VPERMI2Q(sums[1], sums[0], out)
			return out
		}
	}
	w.weighted(1, func(a, b Mem) [2]vector {
		x, y := w.load(a), w.load(b)
		return [2]vector{w.op(VPMADDUBSW, scale, w.op(VPUNPCKLBW, x, y)), w.op(VPMADDUBSW, scale, w.op(VPUNPCKHBW, x, y))}
	}, func(sums [2]vector, at reg.Register) {
		for h := range sums {
			VMOVUPS(join(sums, h), dst.Idx(at, 2).Offset(h*int(w)))
		}
	})
}

func blurAlong(w width) {
	dst, unscale, narrow := base("dst"), w.words(1<<(15-lineBits)), w.narrow()
	w.weighted(2, func(a, b Mem) [2]vector {
		return [2]vector{w.op(VPADDW, a, w.load(b)), w.op(VPADDW, a.Offset(int(w)), w.load(b.Offset(int(w))))}
	}, func(sums [2]vector, at reg.Register) {
		VMOVUPS(narrow(w.op(VPMULHRSW, unscale, sums[0]), w.op(VPMULHRSW, unscale, sums[1])), dst.Idx(at, 1))
	})
}
