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

// toBytes shifts and clamps four vectors of sums. Each 128-bit lane of the result has four bytes from each, in turn.
func toBytes(sums []reg.VecVirtual) reg.VecVirtual {
	for _, sum := range sums {
		VPSRAD(U8(alongShift), sum, sum)
	}
	VPACKSSDW(sums[1], sums[0], sums[0])
	VPACKSSDW(sums[3], sums[2], sums[2])
	VPACKUSWB(sums[2], sums[0], sums[0])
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
func blendAlongPixels(channels int) {
	begin(fmt.Sprintf("blendAlong%dAVX2", channels),
		"func(dst *byte, stride int, src *int16, pitch, count int, starts *int32, weights *int16, taps, width int)")
	r := loadFourRows()
	half := avx2.splat(1 << (alongShift - 1))
	step := 8
	var byChannel, compact reg.VecVirtual
	if channels == 3 {
		step = 2
		byChannel = avx2.table("byChannel", func(i int) int { return i%16/4*2 + i%4/2*6 + i%2 })
		compact = avx2.table("compact", func(i int) int { return i%16/3*4 + i%16%3 })
	}
	last := arg("width")
	SUBQ(U8(4), last)

	blocks("pixels", last, 4, func(x reg.Register) {
		w := arg("taps")
		IMULQ(x, w)
		LEAQ(indexed(arg("weights"), w, 2, 0), w)
		var sums [2][4]reg.VecVirtual // by pair of rows, then pixel
		for pixel := range 4 {
			p := GP64()
			MOVLQSX(indexed(arg("starts"), x, 4, 4*pixel), p)
			if channels == 3 {
				LEAQ(indexed(p, p, 2, 0), p)
			}
			LEAQ(indexed(arg("src"), p, 2, 0), p)
			for h := range sums {
				sums[h][pixel] = YMM()
				VMOVAPS(half, sums[h][pixel])
				if channels == 1 { // Its four lanes will be added up.
					VPSRAD(U8(2), half, sums[h][pixel])
				}
			}
			left, label := arg("taps"), fmt.Sprint("taps", pixel)
			Label(label)
			weights := YMM()
			if channels == 3 {
				VPBROADCASTD(at(w, 0), weights)
			} else {
				VBROADCASTI128(at(w, 0), weights)
			}
			for h := range sums {
				taps := YMM()
				VBROADCASTI128(r.in(p, 2*h, 0), taps)
				VINSERTI128(U8(1), r.in(p, 2*h+1, 0), taps, taps)
				if channels == 3 {
					VPSHUFB(byChannel, taps, taps)
				}
				VPMADDWD(weights, taps, taps)
				VPADDD(taps, sums[h][pixel], sums[h][pixel])
			}
			ADDQ(U8(2*step), w)
			ADDQ(U8(2*step*channels), p)
			SUBQ(U8(step), left)
			JNZ(LabelRef(label))
		}

		to := GP64()
		IMUL3Q(U8(channels), x, to)
		for h := 1; h >= 0; h-- {
			s := sums[h][:]
			if channels == 1 {
				VPHADDD(s[1], s[0], s[0])
				VPHADDD(s[3], s[2], s[2])
				VPHADDD(s[2], s[0], s[0])
			}
			out, second := toBytes(s), YMM()
			if channels == 3 {
				VPSHUFB(compact, out, out)
			}
			VEXTRACTI128(U8(1), out, second.AsX())
			for i, pixels := range []reg.VecVirtual{second, out} {
				row := indexed(r.out[2*h+1-i], to, 1, 0)
				if channels == 1 {
					VMOVD(pixels.AsX(), row)
					continue
				}
				VMOVQ(pixels.AsX(), row)
				VPEXTRD(U8(2), pixels.AsX(), row.Offset(8))
			}
		}
	})
	end()
}
