// Command kernel writes the amd64 assembly of package kernel. Each routine's contract is its plain Go twin.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	for _, v := range []isa{avx2, avx512} {
		blendDown(v)
		streamCopy(v)
		for _, t := range floatTypes {
			convert(v, t)
		}
	}
	blendDownSplit()
	blendAlongPermute("Narrow", false)
	blendAlongPermute("Wide", true)
	blendAlongPixels(1)
	blendAlongPixels(3)
	arrange3AVX512()
	arrange3AVX2()
	mirror()
	addRow()
	gatherRow()
	prefetch()
	fence()
	Generate()
}

// isa is a vector width.
type isa struct {
	name  string
	bytes int
	vec   func() reg.VecVirtual
}

var avx2, avx512 = isa{"AVX2", 32, YMM}, isa{"AVX512", 64, ZMM}

func begin(name, signature string) {
	TEXT(name, NOSPLIT, signature)
	Pragma("noescape")
}

func end() {
	VZEROUPPER()
	RET()
}

func arg(name string) reg.Register { return Load(Param(name), GP64()) }

func copyOf(r Op) reg.Register {
	c := GP64()
	MOVQ(r, c)
	return c
}

func at(base reg.Register, disp int) Mem { return Mem{Base: base, Disp: disp} }

func indexed(base, index reg.Register, scale uint8, disp int) Mem {
	return Mem{Base: base, Index: index, Scale: scale, Disp: disp}
}

// splat returns a vector of one 32-bit value.
func (v isa) splat(value uint32) reg.VecVirtual {
	g, out := GP32(), v.vec()
	MOVL(U32(value), g)
	VMOVD(g, out.AsX())
	VPBROADCASTD(out.AsX(), out)
	return out
}

// table returns a constant vector whose bytes are given by position.
func (v isa) table(name string, value func(i int) int) reg.VecVirtual {
	data := GLOBL(name, RODATA|NOPTR)
	for i := 0; i < v.bytes; i += 8 {
		var word uint64
		for j := range 8 {
			word |= uint64(uint8(value(i+j))) << (8 * j)
		}
		DATA(i, U64(word))
	}
	out := v.vec()
	VMOVUPS(data, out)
	return out
}

// blocks runs body for x = 0, step, 2*step and so on up to last. The final block overlaps the one before it, so that
// nothing past the end is touched.
func blocks(label string, last reg.Register, step int, body func(x reg.Register)) {
	x := GP64()
	XORQ(x, x)
	Label(label)
	body(x)
	CMPQ(x, last)
	JGE(LabelRef(label + "Done"))
	ADDQ(U32(step), x)
	CMPQ(x, last)
	CMOVQGT(last, x)
	JMP(LabelRef(label))
	Label(label + "Done")
}

// repeat runs body count times, at least once, and counts count down.
func repeat(label string, count reg.Register, body func()) {
	Label(label)
	body()
	DECQ(count)
	JNZ(LabelRef(label))
}
