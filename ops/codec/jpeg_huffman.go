package codec

import (
	"sync"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// AC symbols. The high half of one counts skipped coefficients, and the low half is the size of the value that follows.
const (
	endOfBlock      = 0x00
	unitCoefficient = 0x01
)

// huffman is one of the standard tables, for reading and for writing.
type huffman struct {
	// Standard codes of over 10 bits start with six ones, so two tables of 10 bits cover all 16.
	short, long [1 << 10]huffmanEntry
	codes       [256]huffmanCode
}

type huffmanEntry struct {
	symbol uint8
	bits   uint8 // of the code and the value after it
}

type huffmanCode struct{ value, bits int }

// lookup reads the code at the top of window.
func (h *huffman) lookup(window uint64) huffmanEntry {
	if window>>58 == 0x3f {
		return h.long[window>>48&0x3ff]
	}
	return h.short[window>>54]
}

// define reads one table as a JPEG states it: how many codes there are of each length, then their symbols.
func (h *huffman) define(counts, symbols []byte) {
	value := 0
	for i, count := range counts {
		bits := i + 1
		for _, symbol := range symbols[:count] {
			h.codes[symbol] = huffmanCode{value, bits}
			e := huffmanEntry{symbol, uint8(bits) + symbol&15}
			for top := value << (16 - bits); top < (value+1)<<(16-bits); top++ {
				if top>>10 == 0x3f {
					h.long[top&0x3ff] = e
				} else {
					h.short[top>>6] = e
				}
			}
			value++
		}
		value, symbols = value<<1, symbols[count:]
	}
}

type componentTables struct{ dc, ac huffman }

// standardTables returns the tables for luma and for chroma, taken from a JPEG that libjpeg writes.
var standardTables = sync.OnceValue(func() *[2]componentTables {
	file, err := new(libjpeg).encode(new(buffer), new(buffer).plane(1, 1, 3, sample.Uint8), 75)
	if err != nil {
		panic(err)
	}
	var tables [2]componentTables
	for s := range segments(file) {
		if s.marker != markerHuffman {
			continue
		}
		h := &tables[s.data[0]&1].dc
		if s.data[0]>>4 == 1 {
			h = &tables[s.data[0]&1].ac
		}
		h.define(s.data[1:17], s.data[17:])
	}
	return &tables
})
