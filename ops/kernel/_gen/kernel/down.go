package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	downShift  = 8
	alongShift = 20
)

// downSteps are the two things that the vertical pass does to half a vector of source bytes.
type downSteps struct {
	// add multiplies the bytes of two rows by a pair of weights, into two vectors of 32-bit sums.
	add func(upper, lower Mem, weights reg.VecVirtual, sums []reg.VecVirtual)
	// narrow shifts the sums and leaves them in sums[0] as 16-bit values, in order.
	narrow func(sums []reg.VecVirtual)
}

func downStepsAVX512() downSteps {
	// Each 32-bit lane takes one byte from each row; the mask zeroes the bytes between.
	var spread [2]reg.VecVirtual
	for h := range spread {
		spread[h] = avx512.table(fmt.Sprint("spread512_", h), func(i int) int { return 16*h + i/4 + i%4/2*32 })
	}
	// Shifting by eight and narrowing is picking the two middle bytes of each sum.
	middles := avx512.table("middles", func(i int) int { return i/2*4 + downShift/8 + i%2 })
	even, bits := K(), GP64()
	MOVQ(U64(0x5555555555555555), bits)
	KMOVQ(bits, even)
	return downSteps{
		add: func(upper, lower Mem, weights reg.VecVirtual, sums []reg.VecVirtual) {
			both := ZMM()
			VBROADCASTI64X4(upper, both)
			VINSERTI64X4(U8(1), lower, both, both)
			for h, sum := range sums {
				pairs := ZMM()
				VPERMB_Z(both, spread[h], even, pairs)
				VPDPWSSD(weights, pairs, sum)
			}
		},
		narrow: func(sums []reg.VecVirtual) { VPERMT2B(sums[1], middles, sums[0]) },
	}
}

func downStepsAVX2() downSteps {
	var spread [2]reg.VecVirtual
	for h := range spread {
		spread[h] = avx2.table(fmt.Sprint("spread256_", h), func(i int) int { return 4*h + i%16/4 + i%4/2*8 + i%2*0x80 })
	}
	return downSteps{
		add: func(upper, lower Mem, weights reg.VecVirtual, sums []reg.VecVirtual) {
			both, second := YMM(), YMM()
			VBROADCASTI128(upper, both)
			VBROADCASTI128(lower, second)
			VSHUFPD(U8(0b1100), second, both, both) // eight bytes of each row in each half
			for h, sum := range sums {
				pairs := YMM()
				VPSHUFB(spread[h], both, pairs)
				VPMADDWD(weights, pairs, pairs)
				VPADDD(pairs, sum, sum)
			}
		},
		narrow: func(sums []reg.VecVirtual) {
			VPSRAD(U8(downShift), sums[0], sums[0])
			VPSRAD(U8(downShift), sums[1], sums[1])
			VPACKSSDW(sums[1], sums[0], sums[0])
		},
	}
}

// blendDown is the vertical pass. Rows of two and of four taps, the usual ones, get loops of their own.
func blendDown(v isa) {
	begin("blendDown"+v.name,
		"func(dst *int16, pitch int, src *byte, stride, values int, starts, lengths *int32, weights *int16, taps, count int)")
	steps := map[int]func() downSteps{32: downStepsAVX2, 64: downStepsAVX512}[v.bytes]()
	half := v.splat(1 << (downShift - 1))
	dst, stride, last := arg("dst"), arg("stride"), arg("values")
	starts, lengths, weights := arg("starts"), arg("lengths"), arg("weights")
	SUBQ(U8(v.bytes), last)

	repeat("row", arg("count"), func() {
		top := topRow(starts, stride)
		for _, fixed := range []int{1, 2, 0} { // pairs of taps; 0 is any number
			name := fmt.Sprint("pairs", fixed)
			if fixed != 0 {
				CMPL(at(lengths, 0), U8(2*fixed))
				JNE(LabelRef(name + "Not"))
			}
			var held []reg.VecVirtual
			for pair := range fixed {
				held = append(held, v.vec())
				VPBROADCASTD(at(weights, 4*pair), held[pair])
			}
			blocks(name, last, v.bytes, func(x reg.Register) {
				sums := []reg.VecVirtual{v.vec(), v.vec(), v.vec(), v.vec()}
				for _, sum := range sums {
					VMOVAPS(half, sum)
				}
				p := GP64()
				LEAQ(indexed(top, x, 1, 0), p)
				addPair := func(w reg.VecVirtual) {
					for h := range 2 {
						steps.add(at(p, h*v.bytes/2), indexed(p, stride, 1, h*v.bytes/2), w, sums[2*h:][:2])
					}
					LEAQ(indexed(p, stride, 2, 0), p)
				}
				for _, w := range held {
					addPair(w)
				}
				if fixed == 0 {
					tap, w := GP64(), v.vec()
					XORQ(tap, tap)
					Label("pair")
					VPBROADCASTD(indexed(weights, tap, 2, 0), w)
					addPair(w)
					ADDQ(U8(2), tap)
					CMPL(tap.As32(), at(lengths, 0))
					JLT(LabelRef("pair"))
				}
				for h := range 2 {
					steps.narrow(sums[2*h:][:2])
					VMOVUPS(sums[2*h], indexed(dst, x, 2, h*v.bytes))
				}
			})
			if fixed != 0 {
				JMP(LabelRef("next"))
				Label(name + "Not")
			}
		}
		Label("next")
		ADDQ(U8(4), starts)
		ADDQ(U8(4), lengths)
		LEAQ(indexed(weights, arg("taps"), 2, 0), weights)
		LEAQ(indexed(dst, arg("pitch"), 2, 0), dst)
	})
	end()
}

// blendDownSplit is the vertical pass for rows of two and of four taps whose weights are split into bytes, which halves
// the multiplications. With sums H and L of the high and low parts, (128 H + L + 128) >> 8 is (H + (L >> 7) + 1) >> 1.
func blendDownSplit() {
	begin("blendDownSplitAVX2", "func(dst *int16, pitch int, src *byte, stride, values int, starts, lengths *int32, split *int8, count int)")
	dst, stride, last := arg("dst"), arg("stride"), arg("values")
	starts, lengths, split := arg("starts"), arg("lengths"), arg("split")
	zero := YMM()
	VPXOR(zero, zero, zero)
	SUBQ(U8(avx2.bytes), last)

	repeat("row", arg("count"), func() {
		top := topRow(starts, stride)
		CMPL(at(lengths, 0), U8(2))
		JNE(LabelRef("two"))
		for pairs, name := range []string{"one", "two"} {
			if pairs > 0 {
				JMP(LabelRef("next"))
				Label(name)
			}
			weights := make([]reg.VecVirtual, 2*(pairs+1))
			for i := range weights {
				weights[i] = YMM()
				VPBROADCASTW(at(split, 2*i), weights[i])
			}
			blocks(name+"Block", last, avx2.bytes, func(x reg.Register) {
				p := GP64()
				LEAQ(indexed(top, x, 1, 0), p)
				sums := splitSums(p, stride, weights)
				for _, sum := range sums {
					VPSRAW(U8(downShift-1), sum[1], sum[1])
					VPSUBW(sum[0], sum[1], sum[0])
					VPAVGW(zero, sum[0], sum[0])
				}
				for h, sum := range sums { // Interleaving worked within halves.
					VMOVDQU(sum[0].AsX(), indexed(dst, x, 2, 16*h))
					VEXTRACTI128(U8(1), sum[0], indexed(dst, x, 2, 32+16*h))
				}
			})
		}
		Label("next")
		ADDQ(U8(4), starts)
		ADDQ(U8(4), lengths)
		ADDQ(U8(8), split)
		LEAQ(indexed(dst, arg("pitch"), 2, 0), dst)
	})
	end()
}

// splitSums returns minus H and L, for the first and for the last eight bytes of each half of a vector at p.
func splitSums(p, stride reg.Register, weights []reg.VecVirtual) (sums [2][2]reg.VecVirtual) {
	for pair := range len(weights) / 2 {
		if pair > 0 {
			LEAQ(indexed(p, stride, 2, 0), p)
		}
		upper, lower := YMM(), YMM()
		VMOVDQU(at(p, 0), upper)
		VMOVDQU(indexed(p, stride, 1, 0), lower)
		for h, interleave := range []func(...Op){VPUNPCKLBW, VPUNPCKHBW} {
			both := YMM()
			interleave(lower, upper, both)
			for part := range 2 {
				product := YMM()
				VPMADDUBSW(weights[2*pair+part], both, product)
				if pair > 0 {
					VPADDW(sums[h][part], product, product)
				}
				sums[h][part] = product
			}
		}
	}
	return sums
}

// topRow returns the address of the first source row of an output row.
func topRow(starts, stride reg.Register) reg.Register {
	top := GP64()
	MOVLQSX(at(starts, 0), top)
	IMULQ(stride, top)
	ADDQ(arg("src"), top)
	return top
}
