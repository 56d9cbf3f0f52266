package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// fourRows holds where the horizontal pass reads and writes. It always makes four rows. Those past count are stored
// over row 0, and before it.
type fourRows struct {
	out           [4]reg.Register
	pitch, pitch3 reg.Register // in bytes
}

func loadFourRows() (r fourRows) {
	r.out[0] = arg("dst")
	stride, count := arg("stride"), arg("count")
	for i := 1; i < 4; i++ {
		r.out[i] = GP64()
		LEAQ(indexed(r.out[i-1], stride, 1, 0), r.out[i])
		CMPQ(count, U8(i))
		CMOVQLE(r.out[0], r.out[i])
	}
	r.pitch, r.pitch3 = arg("pitch"), GP64()
	ADDQ(r.pitch, r.pitch)
	LEAQ(indexed(r.pitch, r.pitch, 2, 0), r.pitch3)
	return r
}

func (r fourRows) in(p reg.Register, row, disp int) Mem {
	return []Mem{at(p, disp), indexed(p, r.pitch, 1, disp), indexed(p, r.pitch, 2, disp), indexed(p, r.pitch3, 1, disp)}[row]
}

// toBytes shifts and clamps one vector of sums or four. Each 128-bit lane of the result has four bytes from each, in turn.
func toBytes(sums []reg.VecVirtual) reg.VecVirtual {
	for _, sum := range sums {
		VPSRAD(U8(alongShift), sum, sum)
	}
	for i := 0; i < len(sums); i += 2 {
		VPACKSSDW(sums[(i+1)%len(sums)], sums[i], sums[i])
	}
	VPACKUSWB(sums[len(sums)/2], sums[0], sums[0])
	return sums[0]
}

// blendAlongPermute makes 16 values at a time, picking their taps out of one vector of the row, or two if wide.
func blendAlongPermute(name string, wide bool) {
	begin("blendAlong"+name+"AVX512",
		"func(dst *byte, stride int, src *int16, pitch, count int, offsets *int32, vectors *byte, groups, pairs, channels int)")
	r := loadFourRows()
	half := avx512.splat(1 << (alongShift - 1))
	byRow := avx512.table("byRow"+name, func(i int) int { return i%16/4*16 + i/16*4 + i%4 })
	nextPair := ZMM()
	VPBROADCASTW(Load(Param("channels"), GP64()).(reg.GPVirtual).As32(), nextPair)
	VPADDW(nextPair, nextPair, nextPair)
	src, offsets, vectors := arg("src"), arg("offsets"), arg("vectors")

	repeat("group", arg("groups"), func() {
		p, picks := GP64(), ZMM()
		MOVLQSX(at(offsets, 0), p)
		LEAQ(indexed(src, p, 2, 0), p)
		VMOVDQU64(at(vectors, 0), picks)
		ADDQ(U8(64), vectors)
		var sums, low, high [4]reg.VecVirtual
		for row := range sums {
			sums[row], low[row], high[row] = ZMM(), ZMM(), ZMM()
			VMOVAPS(half, sums[row])
			VMOVDQU64(r.in(p, row, 0), low[row])
			if wide {
				VMOVDQU64(r.in(p, row, 64), high[row])
			}
		}
		repeat("pair", arg("pairs"), func() {
			weights := ZMM()
			VMOVDQU64(at(vectors, 0), weights)
			for row, sum := range sums {
				taps := ZMM()
				if wide {
					VMOVAPS(picks, taps)
					VPERMI2W(high[row], low[row], taps)
				} else {
					VPERMW(low[row], picks, taps)
				}
				VPDPWSSD(weights, taps, sum)
			}
			VPADDW(nextPair, picks, picks)
			ADDQ(U8(64), vectors)
		})
		out, x := toBytes(sums[:]), GP64()
		VPERMB(out, byRow, out)
		MOVLQSX(at(offsets, 4), x)
		for row := 3; row > 0; row-- {
			VEXTRACTI32X4(U8(row), out, indexed(r.out[row], x, 1, 0))
		}
		VMOVUPS(out.AsX(), indexed(r.out[0], x, 1, 0))
		ADDQ(U8(8), offsets)
	})
	end()
}

// blendAlongPixels makes four pixels at a time, each in a vector that has one row in each half. Any scale suits it.
// With three channels a step takes two taps of each; with one it takes eight, and adds across at the end.
// Pixels of one step and of two, the usual ones, get loops of their own.
func blendAlongPixels(channels int) {
	begin(fmt.Sprintf("blendAlong%dAVX2", channels),
		"func(dst *byte, stride int, src *int16, pitch, count int, starts *int32, weights *int16, taps, width int, ahead *byte, lines *int32)")
	a := alongPixels{fourRows: loadFourRows(), channels: channels, step: 8}
	if channels == 3 {
		a.step, a.half = 2, avx2.splat(1<<(alongShift-1))
		a.byChannel = avx2.table("byChannel", func(i int) int { return i%16/4*2 + i%4/2*6 + i%2 })
		a.compact = avx2.table("compact", func(i int) int { return i%16/3*4 + i%16%3 })
	} else {
		a.half = avx2.splat(1 << (alongShift - 3)) // Four lanes will be added up.
	}
	last := arg("width")
	SUBQ(U8(4), last)

	for _, steps := range []int{1, 2, 0} { // 0 is any number
		name := fmt.Sprint("steps", steps)
		if steps != 0 {
			CMPQ(arg("taps"), U8(steps*a.step))
			JNE(LabelRef(name + "Not"))
		}
		blocks(name, last, 4, func(x reg.Register) {
			prefetchLines(x)
			a.store(name, a.blend(x, steps), x, last)
		})
		end()
		if steps != 0 {
			Label(name + "Not")
		}
	}
}

// prefetchLines asks for two of the lines at offsets from ahead, for the four pixels from x.
func prefetchLines(x reg.Register) {
	ahead, lines := arg("ahead"), arg("lines")
	pair := copyOf(x)
	SHRQ(U8(2), pair)
	for i := range 2 {
		line := GP64()
		MOVLQSX(indexed(lines, pair, 8, 4*i), line)
		PREFETCHT0(indexed(ahead, line, 1, 0))
	}
}

type alongPixels struct {
	fourRows
	channels, step           int
	half, byChannel, compact reg.VecVirtual
}

// blend returns the sums of the four pixels from x, by pair of rows.
func (a alongPixels) blend(x reg.Register, steps int) (sums [2][4]reg.VecVirtual) {
	w := arg("taps")
	IMULQ(x, w)
	LEAQ(indexed(arg("weights"), w, 2, 0), w)
	starts, src := arg("starts"), arg("src")
	for pixel := range 4 {
		p := GP64()
		MOVLQSX(indexed(starts, x, 4, 4*pixel), p)
		if a.channels == 3 {
			LEAQ(indexed(p, p, 2, 0), p)
		}
		LEAQ(indexed(src, p, 2, 0), p)
		own := [2]reg.VecVirtual{YMM(), YMM()}
		sums[0][pixel], sums[1][pixel] = own[0], own[1]
		before := [2]reg.VecVirtual{a.half, a.half}
		for i := range steps {
			a.add(own, before, at(w, 2*a.step*(pixel*steps+i)), p, 2*a.step*a.channels*i)
			before = own
		}
		if steps == 0 {
			VMOVAPS(a.half, own[0])
			VMOVAPS(a.half, own[1])
			left, label := arg("taps"), fmt.Sprint("taps", pixel)
			Label(label)
			a.add(own, own, at(w, 0), p, 0)
			ADDQ(U8(2*a.step), w)
			ADDQ(U8(2*a.step*a.channels), p)
			SUBQ(U8(a.step), left)
			JNZ(LabelRef(label))
		}
	}
	return sums
}

// add sets sums to before plus one step of taps.
func (a alongPixels) add(sums, before [2]reg.VecVirtual, w Mem, p reg.Register, disp int) {
	weights := YMM()
	if a.channels == 3 {
		VPBROADCASTD(w, weights)
	} else {
		VBROADCASTI128(w, weights)
	}
	for h, sum := range sums {
		taps := YMM()
		VBROADCASTI128(a.in(p, 2*h, disp), taps)
		VINSERTI128(U8(1), a.in(p, 2*h+1, disp), taps, taps)
		if a.channels == 3 {
			VPSHUFB(a.byChannel, taps, taps)
		}
		VPMADDWD(weights, taps, taps)
		VPADDD(taps, before[h], sum)
	}
}

func (a alongPixels) store(label string, sums [2][4]reg.VecVirtual, x, last reg.Register) {
	var pairs [2]reg.VecVirtual
	for h := range pairs {
		s := sums[h][:]
		if a.channels == 1 {
			VPHADDD(s[1], s[0], s[0])
			VPHADDD(s[3], s[2], s[2])
			VPHADDD(s[2], s[0], s[0])
			s = []reg.VecVirtual{s[0]}
		}
		if pairs[h] = toBytes(s); a.channels == 3 {
			VPSHUFB(a.compact, pairs[h], pairs[h])
		}
	}
	to := GP64()
	IMUL3Q(U8(a.channels), x, to)
	if a.channels == 3 { // A whole half is quicker to store, where later pixels will cover its last four bytes.
		ahead := GP64()
		LEAQ(at(x, 2), ahead)
		CMPQ(ahead, last)
		JGT(LabelRef(label + "Edge"))
		for h := 1; h >= 0; h-- {
			VEXTRACTI128(U8(1), pairs[h], indexed(a.out[2*h+1], to, 1, 0))
			VMOVDQU(pairs[h].AsX(), indexed(a.out[2*h], to, 1, 0))
		}
		JMP(LabelRef(label + "Stored"))
		Label(label + "Edge")
	}
	for h := 1; h >= 0; h-- {
		second := YMM()
		VEXTRACTI128(U8(1), pairs[h], second.AsX())
		for i, pixels := range []reg.VecVirtual{second, pairs[h]} {
			row := indexed(a.out[2*h+1-i], to, 1, 0)
			if a.channels == 1 {
				VMOVD(pixels.AsX(), row)
				continue
			}
			VMOVQ(pixels.AsX(), row)
			VPEXTRD(U8(2), pixels.AsX(), row.Offset(8))
		}
	}
	if a.channels == 3 {
		Label(label + "Stored")
	}
}
