// Command augment writes the amd64 assembly of package augment. Each routine's contract is its plain Go twin.
package main

import (
	"encoding/binary"
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	const (
		taps = "taps []struct{ a, b, weight int }"
		path = "p *struct{ x, y, dx, dy, maxX, maxY float32; stride int32 }"
	)
	routine("lookUp", "pix []byte, tables *[3][256]byte", "", lookUp, lookUp)
	routine("extremes", "pix []byte, lanes *[2][96]byte", "", extremes)
	routine("sum", "pix []byte", ", sum int", sum)
	routine("sumGrey", "pix []byte", ", sum int", sumGrey, sumGrey)
	routine("saturate", "pix []byte, factor int32", "", saturate, saturate)
	routine("turnHue", "pix []byte, shift int32", "", turnHue, turnHue)
	routine("sharpen", "dst, src []byte, stride, pixel int, factor int32", "", sharpen, sharpen)
	routine("blurDown", "dst []int16, src []byte, "+taps, "", blurDown, blurDown)
	routine("blurAlong", "dst []byte, src []int16, "+taps, "", blurAlong, blurAlong)
	routine("nearest", "dst, src []byte, pixel int, "+path, "", nearest)
	routine("bilinear", "dst, src []byte, pixel int, "+path, "", bilinear)
	Generate()
}

type vector = reg.VecVirtual

// width is the bytes in a vector: 32 for AVX2, and 64 for AVX-512.
type width int

// routine writes a function that runs the widest of its bodies that the caller allows: AVX2, then AVX-512 if it has one.
func routine(name, params, results string, bodies ...func(width)) {
	TEXT(name+"Fast", 0, fmt.Sprintf("func(vector int, %s) (done int%s)", params, results))
	Pragma("noescape")
	allowed, zero := Load(Param("vector"), GP64()), GP64()
	for i := len(bodies) - 1; i >= 0; i-- {
		narrower := label("narrower")
		CMPQ(allowed, U8(32<<i))
		JLT(narrower)
		bodies[i](32 << i)
		VZEROUPPER()
		RET()
		mark(narrower)
	}
	XORQ(zero, zero)
	Store(zero, Return("done"))
	if results != "" {
		Store(zero, Return("sum"))
	}
	RET()
}

var labels int

func label(name string) LabelRef {
	labels++
	return LabelRef(fmt.Sprint(name, labels))
}

func mark(l LabelRef) { Label(string(l)) }

func base(slice string) Mem { return Mem{Base: Load(Param(slice).Base(), GP64())} }

func length(slice string) reg.Register { return Load(Param(slice).Len(), GP64()) }

// whole runs body at each multiple of step where a whole block fits in n, and returns how far that got.
func whole(n reg.Register, step int, body func(at reg.Register)) {
	at, next, done := GP64(), label("block"), label("done")
	XORQ(at, at)
	SUBQ(U32(step), n)
	JLT(done)
	mark(next)
	body(at)
	ADDQ(U32(step), at)
	CMPQ(at, n)
	JLE(next)
	mark(done)
	Store(at, Return("done"))
}

// overlapping is whole for a body that may be repeated: it moves the last block back, so that it ends at n.
func overlapping(n reg.Register, step int, body func(at reg.Register)) {
	whole(n, step, func(at reg.Register) {
		again, enough := label("again"), label("enough")
		mark(again)
		body(at)
		CMPQ(at, n)
		JEQ(enough)
		ADDQ(U32(step), at)
		CMPQ(at, n)
		CMOVQGT(n, at)
		JMP(again)
		mark(enough)
	})
}

func (w width) vec() vector {
	if w == 64 {
		return ZMM()
	}
	return YMM()
}

// op returns a new vector: the result of an instruction on the given operands, in the assembler's order.
func (w width) op(instruction any, operands ...Op) vector {
	out := w.vec()
	switch emit := instruction.(type) {
	case func(...Op):
		emit(append(operands, out)...)
	case func(a, b Op):
		emit(operands[0], out)
	case func(a, b, c Op):
		emit(operands[0], operands[1], out)
	case func(a, b, c, d Op):
		emit(operands[0], operands[1], operands[2], out)
	default:
		panic(fmt.Sprintf("no instruction has the type %T", instruction))
	}
	return out
}

func (w width) load(from Op) vector { return w.op(VMOVUPS, from) }

// merge returns a copy of into, with the lanes of v that an AVX-512 mask selects.
func (w width) merge(move func(...Op), v, into vector, mask Op) vector {
	out := w.load(into)
	move(v, mask, out)
	return out
}

func (w width) zero() vector {
	out := w.vec()
	VXORPS(out, out, out)
	return out
}

var constants = map[string]Mem{}

// bytes returns a constant, given by position. AVX2 has too few registers, so there it stays in memory.
func (w width) bytes(value func(i int) int) Op {
	content := make([]byte, w)
	for i := range content {
		content[i] = byte(value(i))
	}
	data, known := constants[string(content)]
	if !known {
		data = GLOBL(fmt.Sprint("constant", len(constants)), RODATA|NOPTR)
		for i := 0; i < len(content); i += 8 {
			DATA(i, U64(binary.LittleEndian.Uint64(content[i:])))
		}
		constants[string(content)] = data
	}
	if w == 64 {
		return w.load(data)
	}
	return data
}

// words returns a constant that repeats the given 16-bit values.
func (w width) words(values ...int) Op {
	return w.bytes(func(i int) int { return values[i/2%len(values)] >> (i % 2 * 8) })
}

// park keeps a vector that a loop only reads where bytes would keep it.
func (w width) park(v vector) Op {
	if w == 64 {
		return v
	}
	slot := AllocLocal(int(w))
	VMOVUPS(v, slot)
	return slot
}

// spread parks the low 16 bits of a register in every lane.
func (w width) spread(r reg.Register) Op {
	x := XMM()
	VMOVD(r, x)
	return w.park(w.op(VPBROADCASTW, x))
}

// mixer returns the twin of mix, for the parameter named factor. It leaves the clamping to the packing that follows.
func (w width) mixer() func(v, base vector) vector {
	factor := Load(Param("factor"), GP32())
	fraction := w.spread(factor) // Read as signed, so the whole part rounds to nearest.
	ADDL(U32(0x8000), factor)
	SHRL(U8(16), factor)
	integer := w.spread(factor)
	return func(v, base vector) vector {
		distance := w.op(VPSUBW, base, v)
		return w.op(VPADDW, w.op(VPMULHW, fraction, distance), w.op(VPADDW, base, w.op(VPMULLW, integer, distance)))
	}
}

// narrow packs two vectors of 16-bit values into one of bytes, in order.
func (w width) narrow() func(first, second vector) vector {
	if w == 32 {
		return func(first, second vector) vector { return w.op(VPERMQ, U8(0xd8), w.op(VPACKUSWB, second, first)) }
	}
	order := w.quads(0, 2, 4, 6, 1, 3, 5, 7)
	return func(first, second vector) vector { return w.op(VPERMQ, w.op(VPACKUSWB, second, first), order) }
}

func (w width) quads(values ...int) Op {
	return w.bytes(func(i int) int { return values[i/8] >> (i % 8 * 8) })
}
