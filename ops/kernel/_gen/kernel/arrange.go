package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The three-channel routines permute a block of pixels, three vectors long, by a table. The block at pixel x goes to
// dst + x*across, and its three vectors lie apart bytes from each other.
const arrangeSignature = "func(dst *byte, dstStride int, src *byte, srcStride, width, count int, table *byte, across, apart int)"

// eachRow runs body on the blocks of count rows.
func eachRow(block, step int, body func(dst, src, x, last reg.Register)) {
	dst, src, last := arg("dst"), arg("src"), arg("width")
	SUBQ(U8(block), last)
	repeat("row", arg("count"), func() {
		blocks("block", last, step, func(x reg.Register) { body(dst, src, x, last) })
		ADDQ(arg("dstStride"), dst)
		ADDQ(arg("srcStride"), src)
	})
}

// blockAt returns where the block at pixel x is read and written.
func blockAt(dst, src, x, across reg.Register) (to, from reg.Register) {
	to, from = copyOf(x), GP64()
	IMULQ(across, to)
	ADDQ(dst, to)
	LEAQ(indexed(x, x, 2, 0), from)
	ADDQ(src, from)
	return to, from
}

func arrange3AVX512() {
	begin("arrange3AVX512", arrangeSignature)
	table, across, apart := arg("table"), arg("across"), arg("apart")
	var picks [3]reg.VecVirtual
	var fromThird [3]reg.OpmaskVirtual
	for k := range picks {
		picks[k], fromThird[k] = ZMM(), K()
		VMOVDQU64(at(table, 64*k), picks[k])
		VPMOVB2M(picks[k], fromThird[k])
	}
	eachRow(64, 64, func(dst, src, x, _ reg.Register) {
		to, from := blockAt(dst, src, x, across)
		in := []reg.VecVirtual{ZMM(), ZMM(), ZMM()}
		for k, v := range in {
			VMOVDQU64(at(from, 64*k), v)
		}
		for k := range picks {
			out := ZMM()
			VMOVAPS(picks[k], out)
			VPERMI2B(in[1], in[0], out)
			VPERMB(in[2], picks[k], fromThird[k], out)
			VMOVDQU64(out, at(to, 0))
			ADDQ(apart, to)
		}
	})
	end()
}

// arrange3AVX2 has a block of 16 pixels in each half of its vectors. Its table has a shuffle for each pair of an output
// and an input.
func arrange3AVX2() {
	begin("arrange3AVX2", arrangeSignature)
	table, across, apart := arg("table"), arg("across"), arg("apart")
	var picks [9]reg.VecVirtual
	for i := range picks {
		picks[i] = YMM()
		VBROADCASTI128(at(table, 16*i), picks[i])
	}
	eachRow(16, 32, func(dst, src, x, last reg.Register) {
		next := GP64()
		LEAQ(at(x, 16), next)
		CMPQ(next, last)
		CMOVQGT(last, next)
		to, from := blockAt(dst, src, x, across)
		to2, from2 := blockAt(dst, src, next, across)
		in := []reg.VecVirtual{YMM(), YMM(), YMM()}
		for k, v := range in {
			VBROADCASTI128(at(from, 16*k), v)
			VINSERTI128(U8(1), at(from2, 16*k), v, v)
		}
		for k := range 3 {
			out, part := YMM(), YMM()
			VPSHUFB(picks[3*k], in[0], out)
			for j := 1; j < 3; j++ {
				VPSHUFB(picks[3*k+j], in[j], part)
				VPOR(part, out, out)
			}
			VMOVDQU(out.AsX(), at(to, 0))
			VEXTRACTI128(U8(1), out, at(to2, 0))
			ADDQ(apart, to)
			ADDQ(apart, to2)
		}
		MOVQ(next, x) // The row is done if the second block was its last.
		SUBQ(U8(16), next)
		CMPQ(x, last)
		CMOVQLT(next, x)
	})
	end()
}

// mirror reverses rows of 1- or 4-byte pixels. Width is in bytes, and the table reverses 16 of them.
func mirror() {
	begin("mirrorAVX2", "func(dst *byte, dstStride int, src *byte, srcStride, width, count int, table *byte)")
	picks := YMM()
	VBROADCASTI128(at(arg("table"), 0), picks)
	eachRow(32, 32, func(dst, src, x, last reg.Register) {
		v, to := YMM(), copyOf(last)
		SUBQ(x, to)
		VPERMQ(U8(0x4e), indexed(src, x, 1, 0), v)
		VPSHUFB(picks, v, v)
		VMOVDQU(v, indexed(dst, to, 1, 0))
	})
	end()
}
