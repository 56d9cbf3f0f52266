package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

const notEqual = 4 // VCMPPS predicate; true for NaN, as != is in Go

// addRow multiplies and adds in two steps, as its twin does on every CPU.
func addRow() {
	begin("addRowAVX2", "func(sums, row *float32, vectors int, weight float32, presence bool)")
	sums, row, left := arg("sums"), arg("row"), arg("vectors")
	weight, zero := YMM(), YMM()
	Load(Param("weight"), weight.AsX())
	VBROADCASTSS(weight.AsX(), weight)
	VXORPS(zero, zero, zero)
	presence := Load(Param("presence"), GP8())
	TESTB(presence, presence)
	JNZ(LabelRef("presence"))
	for _, label := range []string{"value", "presence"} {
		repeat(label, left, func() {
			term := YMM()
			if label == "value" {
				VMULPS(at(row, 0), weight, term)
			} else {
				VCMPPS(U8(notEqual), at(row, 0), zero, term)
				VANDPS(weight, term, term)
			}
			VADDPS(at(sums, 0), term, term)
			VMOVUPS(term, at(sums, 0))
			ADDQ(U8(32), row)
			ADDQ(U8(32), sums)
		})
		end()
	}
}

func gatherRow() {
	begin("gatherRowAVX2", "func(dst, src *float32, vectors int, starts *int32, weights *float32, taps, width int)")
	dst, src, starts, weights, width := arg("dst"), arg("src"), arg("starts"), arg("weights"), arg("width")
	zero := YMM()
	VXORPS(zero, zero, zero)
	repeat("vector", arg("vectors"), func() {
		sum, index, p, w := YMM(), YMM(), copyOf(src), copyOf(weights)
		VMOVAPS(zero, sum)
		VMOVDQU(at(starts, 0), index)
		repeat("tap", arg("taps"), func() {
			weight, wanted, term := YMM(), YMM(), YMM()
			VMOVUPS(at(w, 0), weight)
			VCMPPS(U8(notEqual), weight, zero, wanted)
			VMOVAPS(zero, term)
			VGATHERDPS(wanted, indexed(p, index, 4, 0), term)
			VMULPS(weight, term, term)
			VADDPS(term, sum, sum)
			ADDQ(U8(4), p)
			LEAQ(indexed(w, width, 4, 0), w)
		})
		VMOVUPS(sum, at(dst, 0))
		for _, r := range []Op{dst, starts, weights} {
			ADDQ(U8(32), r)
		}
	})
	end()
}
