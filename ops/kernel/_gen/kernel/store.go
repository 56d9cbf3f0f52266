package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// floatType is a type that levels are converted to.
type floatType struct {
	name string
	size int
	// rounder returns the step that turns a vector of float32 into the register to store.
	rounder func(v isa) func(reg.VecVirtual) reg.Register
}

var floatTypes = []floatType{
	{"Float32", 4, func(isa) func(reg.VecVirtual) reg.Register {
		return func(f reg.VecVirtual) reg.Register { return f }
	}},
	{"Float16", 2, func(v isa) func(reg.VecVirtual) reg.Register {
		return func(f reg.VecVirtual) reg.Register {
			VCVTPS2PH(U8(0), f, v.lowerHalf(f))
			return v.lowerHalf(f)
		}
	}},
	{"BFloat16", 2, func(v isa) func(reg.VecVirtual) reg.Register {
		underHalf := v.splat(0x7fff)
		return func(f reg.VecVirtual) reg.Register {
			odd := v.vec()
			VPSLLD(U8(15), f, odd)
			VPSRLD(U8(31), odd, odd)
			VPADDD(underHalf, f, f)
			VPADDD(odd, f, f)
			VPSRLD(U8(16), f, f)
			if v.bytes == 64 {
				VPMOVDW(f, f.AsY())
			} else {
				VEXTRACTI128(U8(1), f, odd.AsX())
				VPACKUSDW(odd.AsX(), f.AsX(), f.AsX())
			}
			return v.lowerHalf(f)
		}
	}},
}

func (v isa) lowerHalf(r reg.VecVirtual) reg.Register {
	if v.bytes == 64 {
		return r.AsY()
	}
	return r.AsX()
}

// convert normalises whole vectors. Three in a row bring the channels back to where they began.
func convert(v isa, t floatType) {
	begin("convert"+t.name+v.name, "func(dst, src *byte, vectors int, scale, bias *float32, stream bool)")
	dst, src, left := arg("dst"), arg("src"), arg("vectors")
	var scale, bias [3]reg.VecVirtual
	for k := range scale {
		scale[k], bias[k] = v.vec(), v.vec()
		VMOVUPS(at(arg("scale"), k*v.bytes), scale[k])
		VMOVUPS(at(arg("bias"), k*v.bytes), bias[k])
	}
	round, values := t.rounder(v), v.bytes/4
	loop := func(label string, store func(from, to Op)) {
		Label(label)
		for k := range scale {
			f := v.vec()
			VPMOVZXBD(at(src, k*values), f)
			VCVTDQ2PS(f, f)
			VMULPS(scale[k], f, f)
			VADDPS(bias[k], f, f)
			store(round(f), at(dst, k*values*t.size))
			DECQ(left)
			JZ(LabelRef("done"))
		}
		ADDQ(U32(3*values), src)
		ADDQ(U32(3*values*t.size), dst)
		JMP(LabelRef(label))
	}
	stream := Load(Param("stream"), GP8())
	TESTB(stream, stream)
	JNZ(LabelRef("streamed"))
	loop("cached", func(from, to Op) { VMOVUPS(from, to) })
	loop("streamed", VMOVNTDQ)
	Label("done")
	end()
}

// streamCopy copies whole cache lines past the caches, which saves reading the lines that are about to be overwritten.
func streamCopy(v isa) {
	begin("stream"+v.name, "func(dst, src *byte, lines int)")
	dst, src := arg("dst"), arg("src")
	repeat("line", arg("lines"), func() {
		for offset := 0; offset < 64; offset += v.bytes {
			line := v.vec()
			VMOVUPS(at(src, offset), line)
			VMOVNTDQ(line, at(dst, offset))
		}
		ADDQ(U8(64), src)
		ADDQ(U8(64), dst)
	})
	end()
}

func fence() {
	TEXT("fence", NOSPLIT, "func()")
	SFENCE()
	RET()
}

func prefetch() {
	begin("prefetchRows", "func(src *byte, stride, bytes, count int)")
	src, stride, bytes := arg("src"), arg("stride"), arg("bytes")
	repeat("row", arg("count"), func() {
		line, stop := copyOf(src), GP64()
		LEAQ(indexed(src, bytes, 1, 0), stop)
		ANDQ(I8(-64), line)
		Label("line")
		PREFETCHT0(at(line, 0))
		ADDQ(U8(64), line)
		CMPQ(line, stop)
		JCS(LabelRef("line"))
		ADDQ(stride, src)
	})
	RET()
}
