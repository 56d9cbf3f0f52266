// Command unfilter writes the AVX2 assembly of package unfilter, whose rows_band.go explains the method.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Offsets of the vectors in the controls.
const (
	spread = 32 * iota
	pack
	nextLane
	ones
	usesLeft
	usesAbove
	usesCorner
	averages
)

type vec = reg.VecVirtual

// op applies a three-operand instruction to a and b, in Intel's order, and returns the result.
func op(instruction func(...Op), a vec, b Op) vec {
	out := YMM()
	instruction(b, a, out)
	return out
}

// transpose exchanges the rows and columns of 32-bit values within each half of four vectors.
func transpose(v [4]vec) [4]vec {
	low01, high01 := op(VPUNPCKLDQ, v[0], v[1]), op(VPUNPCKHDQ, v[0], v[1])
	low23, high23 := op(VPUNPCKLDQ, v[2], v[3]), op(VPUNPCKHDQ, v[2], v[3])
	return [4]vec{
		op(VPUNPCKLQDQ, low01, low23), op(VPUNPCKHQDQ, low01, low23),
		op(VPUNPCKLQDQ, high01, high23), op(VPUNPCKHQDQ, high01, high23),
	}
}

func and(a vec, b Op) vec {
	out := YMM()
	VPAND(b, a, out)
	return out
}

// choose returns yes in the bytes where twice near is at most far, and no elsewhere.
func choose(near, far, yes, no vec) vec {
	out := op(VPMINUB, op(VPSUBUSB, far, near), near)
	VPCMPEQB(out, near, out)
	VPBLENDVB(out, yes, no, out)
	return out
}

// paeth predicts without leaving 8 bits. Where the corner lies between the other two, it wins unless it is at least
// twice as far from one as from the other; then the far one does. Saturation extends that to the other cases.
func paeth(left, above, corner vec) vec {
	low, high := op(VPMINUB, left, above), op(VPMAXUB, left, above)
	toHigh, toLow := op(VPSUBUSB, high, corner), op(VPSUBUSB, corner, low)
	return choose(toLow, toHigh, high, choose(toHigh, toLow, low, corner))
}

func main() {
	TEXT("band", NOSPLIT, "func(out, in, above *byte, line, pixel, quads int, controls *[8][32]byte)")
	Pragma("noescape")
	arg := func(name string) reg.Register { return Load(Param(name), GP64()) }
	out, in, top := arg("out"), arg("in"), arg("above")
	line, pixel, quads, controls := arg("line"), arg("pixel"), arg("quads"), arg("controls")
	control := func(offset int) Mem { return Mem{Base: controls, Disp: offset} }

	// lines walks the eight lines from base in pairs: i for a vector's low half, and i+4 for its high half.
	lines := func(base reg.Register, visit func(i int, low, high Mem)) {
		at := GP64()
		MOVQ(base, at)
		for i := range 4 {
			if i > 0 {
				ADDQ(line, at)
			}
			visit(i, Mem{Base: at}, Mem{Base: at, Index: line, Scale: 4})
		}
		LEAQ(Mem{Base: base, Index: pixel, Scale: 4}, base)
	}

	// What one turn of the loop leaves for the next: its last two results, and its last pixels above.
	carried := [3]vec{YMM(), YMM(), YMM()}
	for _, v := range carried {
		VPXOR(v, v, v)
	}
	Label("quad")
	var v [4]vec
	lines(in, func(i int, low, high Mem) {
		v[i] = YMM()
		VMOVDQU(low, v[i].AsX())
		VINSERTI128(U8(1), high, v[i], v[i])
		VPSHUFB(control(spread), v[i], v[i])
	})
	v = transpose(v)
	left, older, corner := carried[0], carried[1], carried[2]
	for i, filtered := range v {
		above, first := YMM(), YMM()
		VMOVDQU(control(nextLane), above)
		VPERMD(older, above, above)
		VPBROADCASTD(Mem{Base: top}, first)
		VPBLENDD(U8(1), first, above, above)
		ADDQ(pixel, top)

		odd := YMM()
		VPXOR(left, above, odd)
		mean := op(VPSUBB, op(VPAVGB, left, above), and(odd, control(ones)))
		sum := op(VPADDB, filtered, and(mean, control(averages)))
		guess := paeth(and(left, control(usesLeft)), and(above, control(usesAbove)), and(corner, control(usesCorner)))
		v[i] = op(VPADDB, sum, guess)
		left, older, corner = v[i], left, above
	}
	for i, value := range []vec{left, older, corner} {
		VMOVDQA(value, carried[i])
	}
	v = transpose(v)
	lines(out, func(i int, low, high Mem) {
		VPSHUFB(control(pack), v[i], v[i])
		VMOVDQU(v[i].AsX(), low)
		VEXTRACTI128(U8(1), v[i], high)
	})
	DECQ(quads)
	JNZ(LabelRef("quad"))
	VZEROUPPER()
	RET()
	Generate()
}
