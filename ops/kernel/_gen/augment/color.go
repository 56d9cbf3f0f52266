package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

type rgb = [3]vector

// eachBlock separates the channels of pix, a vector of each at a time. It stores what change returns, unless that is nil.
//
// A shuffle reaches 16 bytes in AVX2 and 64 in AVX-512. Neither divides by three, so at any one place, three such
// groups in a row hold three different channels. Blends bring each channel together, and one shuffle puts it in order.
func (w width) eachBlock(change func(rgb) *rgb) {
	group, shuffle := 16, func(order Op, v vector) vector { return w.op(VPSHUFB, order, v) }
	if w == 64 {
		group, shuffle = 64, func(order Op, v vector) vector { return w.op(VPERMB, v, order) }
	}
	var gather, scatter [3]Op
	for c := range 3 {
		gather[c] = w.bytes(func(i int) int { return (i%group*3 + c) % group })
		scatter[c] = w.bytes(func(i int) int { return (i%group + (c+3-i%group%3)%3*group) / 3 })
	}
	blends := [2]func(v, into vector) vector{w.blender(group, 1), w.blender(group, 2)}
	exchange := func(in rgb, turn int) (out rgb) {
		for c := range out {
			out[c] = blends[1](in[(c+2*turn)%3], blends[0](in[(c+turn)%3], in[c]))
		}
		return out
	}
	pix := base("pix")
	whole(length("pix"), 3*int(w), func(at reg.Register) {
		place := func(k int) Mem { return pix.Idx(at, 1).Offset(k * group) }
		var block rgb
		for k := range block {
			if block[k] = w.vec(); w == 64 {
				VMOVUPS(place(k), block[k])
			} else {
				VBROADCASTI128(place(k), block[k])
				VINSERTI128(U8(1), place(k+3), block[k], block[k])
			}
		}
		for c, v := range exchange(block, 2) {
			block[c] = shuffle(gather[c], v)
		}
		changed := change(block)
		if changed == nil {
			return
		}
		for c, v := range changed {
			block[c] = shuffle(scatter[c], v)
		}
		for k, v := range exchange(block, 1) {
			if w == 64 {
				VMOVUPS(v, place(k))
			} else {
				VMOVUPS(v.AsX(), place(k))
				VEXTRACTI128(U8(1), v, place(k+3))
			}
		}
	})
}

// blender returns a blend that takes every third byte of each group from v, starting with byte first.
func (w width) blender(group, first int) func(v, into vector) vector {
	chosen := w.bytes(func(i int) int {
		if i%group%3 == first {
			return -1
		}
		return 0
	})
	if w == 32 {
		mask := w.load(chosen)
		return func(v, into vector) vector { return w.op(VPBLENDVB, mask, v, into) }
	}
	mask := K()
	VPMOVB2M(chosen, mask)
	return func(v, into vector) vector { return w.merge(VMOVDQU8, v, into, mask) }
}

// widened returns a function that hands each half of a block to change, in 16-bit lanes, and packs the results.
func (w width) widened(change func(rgb) rgb) func(rgb) *rgb {
	zero := w.words(0)
	return func(in rgb) *rgb {
		var halves [2]rgb
		for h, unpack := range []any{VPUNPCKLBW, VPUNPCKHBW} {
			halves[h] = change(rgb{w.op(unpack, zero, in[0]), w.op(unpack, zero, in[1]), w.op(unpack, zero, in[2])})
		}
		for c := range in {
			in[c] = w.op(VPACKUSWB, halves[1][c], halves[0][c])
		}
		return &in
	}
}

// greyer returns the twin of Grey, for 16-bit lanes.
func (w width) greyer() func(rgb) vector {
	redGreen, blue := w.words(9794, 19235), w.words(3736, 0)
	return func(in rgb) vector {
		var halves [2]vector
		for h, unpack := range []any{VPUNPCKLWD, VPUNPCKHWD} {
			first := w.op(VPMADDWD, redGreen, w.op(unpack, in[1], in[0]))
			halves[h] = w.op(VPSRLD, U8(15), w.op(VPADDD, first, w.op(VPMADDWD, blue, w.op(unpack, in[2], in[2]))))
		}
		return w.op(VPACKUSDW, halves[1], halves[0])
	}
}

// summer returns a function that adds up the bytes of vectors, and one that returns the total.
func (w width) summer() (add func(vector), finish func()) {
	zero, sums := w.words(0), w.zero()
	add = func(v vector) { VPADDQ(w.op(VPSADBW, zero, v), sums, sums) }
	return add, func() {
		lanes, total := AllocLocal(int(w)), GP64()
		VMOVUPS(sums, lanes)
		XORQ(total, total)
		for at := 0; at < int(w); at += 8 {
			ADDQ(lanes.Offset(at), total)
		}
		Store(total, Return("sum"))
	}
}

func sum(w width) {
	add, finish := w.summer()
	pix := base("pix")
	whole(length("pix"), int(w), func(at reg.Register) { add(w.load(pix.Idx(at, 1))) })
	finish()
}

func sumGrey(w width) {
	add, finish := w.summer()
	grey, zero := w.greyer(), w.words(0)
	w.eachBlock(func(in rgb) *rgb {
		for _, unpack := range []any{VPUNPCKLBW, VPUNPCKHBW} {
			add(grey(rgb{w.op(unpack, zero, in[0]), w.op(unpack, zero, in[1]), w.op(unpack, zero, in[2])}))
		}
		return nil
	})
	finish()
}

func saturate(w width) {
	grey, mix := w.greyer(), w.mixer()
	w.eachBlock(w.widened(func(in rgb) rgb {
		base := grey(in)
		return rgb{mix(in[0], base), mix(in[1], base), mix(in[2], base)}
	}))
}

// ifEqual returns then in the 16-bit lanes where a equals b, and otherwise in the rest.
func (w width) ifEqual(a, b, then, otherwise vector) vector {
	if w == 32 {
		return w.op(VPBLENDVB, w.op(VPCMPEQW, a, b), then, otherwise)
	}
	equal := K()
	VPCMPEQW(a, b, equal)
	return w.merge(VMOVDQU16, then, otherwise, equal)
}

func turnHue(w width) {
	shift := w.spread(Load(Param("shift"), GP32()))
	plus := func(a, b vector) vector { return w.op(VPADDW, b, a) }
	minus := func(a, b vector) vector { return w.op(VPSUBW, b, a) }
	w.eachBlock(w.widened(func(in rgb) rgb {
		r, g, b := in[0], in[1], in[2]
		high := w.op(VPMAXUW, r, w.op(VPMAXUW, g, b))
		sixth := minus(high, w.op(VPMINUW, r, w.op(VPMINUW, g, b)))
		third := plus(sixth, sixth)
		hue := plus(third, w.ifEqual(g, high, minus(b, r), plus(third, minus(r, g))))
		hue = w.ifEqual(r, high, minus(g, b), hue)
		twoThirds := plus(third, third)
		hue = plus(hue, w.op(VPMULHRSW, shift, twoThirds))
		circle := plus(twoThirds, third)
		hue = w.op(VPMINUW, hue, plus(hue, circle))
		hue = w.op(VPMINUW, hue, minus(hue, circle))
		at := func(distance vector) vector {
			return minus(high, w.op(VPMINUW, sixth, w.op(VPSUBUSW, sixth, distance)))
		}
		return rgb{
			at(w.op(VPMINUW, hue, minus(circle, hue))), at(w.op(VPABSW, minus(hue, third))), at(w.op(VPABSW, minus(hue, twoThirds))),
		}
	}))
}
