package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func lookUp(w width) {
	tables, reader := Mem{Base: Load(Param("tables"), GP64())}, w.shuffler
	if w == 64 {
		reader = w.permuter
	}
	read := [3]func(vector) vector{reader(tables), reader(tables.Offset(256)), reader(tables.Offset(512))}
	w.eachBlock(func(in rgb) *rgb { return &rgb{read[0](in[0]), read[1](in[1]), read[2](in[2])} })
}

// permuter reads a table in two halves, and lets the high bit choose.
func (w width) permuter(table Mem) func(vector) vector {
	var quarters [4]vector
	for q := range quarters {
		quarters[q] = w.load(table.Offset(64 * q))
	}
	return func(v vector) vector {
		high, upper := K(), w.load(v)
		VPMOVB2M(v, high)
		VPERMI2B(quarters[3], quarters[2], upper)
		VPERMI2B(quarters[1], quarters[0], v)
		VMOVDQU8(upper, high, v)
		return v
	}
}

// shuffler reads a table 16 entries at a time. A negative index reads 0, so with 16 taken off the index at each step,
// a value reads every row of its half up to its own. Each row is stored XORed with the one before, so the others cancel.
func (w width) shuffler(table Mem) func(vector) vector {
	rows := AllocLocal(256)
	for at := 0; at < 256; at += 16 {
		row := XMM()
		if VMOVUPS(table.Offset(at), row); at%128 > 0 {
			VXORPS(table.Offset(at-16), row, row)
		}
		VMOVUPS(row, rows.Offset(at))
	}
	sixteen := w.load(w.words(0x1010))
	return func(v vector) vector {
		var halves [2]vector
		for h, index := range []vector{v, w.op(VXORPS, w.words(0x8080), v)} {
			read := func(row int) vector { return w.op(VPSHUFB, index, w.op(VBROADCASTI128, rows.Offset(128*h+16*row))) }
			halves[h] = read(0)
			for row := 1; row < 8; row++ {
				index = w.op(VPSUBSB, sixteen, index)
				VPXOR(read(row), halves[h], halves[h])
			}
		}
		return w.op(VPXOR, halves[0], halves[1])
	}
}

func extremes(w width) {
	pix, lanes := base("pix"), Mem{Base: Load(Param("lanes"), GP64())}
	var least, most rgb
	for k := range least {
		least[k], most[k] = w.load(w.words(-1)), w.zero()
	}
	whole(length("pix"), 3*int(w), func(at reg.Register) {
		for k := range least {
			v := w.load(pix.Idx(at, 1).Offset(k * int(w)))
			VPMINUB(v, least[k], least[k])
			VPMAXUB(v, most[k], most[k])
		}
	})
	for k, v := range append(least[:], most[:]...) {
		VMOVUPS(v, lanes.Offset(k*int(w)))
	}
}
