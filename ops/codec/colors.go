package codec

import (
	"encoding/binary"
	"slices"
)

// colorTable finds the class of a label's colour.
type colorTable struct {
	colors [][3]uint8
	stray  uint8
	// slots is an open-addressed hash table, at most a quarter full.
	slots [1 << slotBits]colorSlot
}

const slotBits = 10

type colorSlot struct {
	colour uint32
	class  uint8
	used   bool
}

func packColour(rgb []uint8) uint32 { return uint32(rgb[0]) | uint32(rgb[1])<<8 | uint32(rgb[2])<<16 }

// use makes this the table of the given colours. Of two classes with one colour, the first wins.
func (t *colorTable) use(colors [][3]uint8, stray uint8) {
	if stray == t.stray && slices.Equal(colors, t.colors) {
		return
	}
	*t = colorTable{colors: slices.Clone(colors), stray: stray}
	for class, rgb := range colors {
		colour := packColour(rgb[:])
		if slot := t.slot(colour); !slot.used {
			*slot = colorSlot{colour, uint8(class), true}
		}
	}
}

// slot returns where the colour is, or where it belongs.
func (t *colorTable) slot(colour uint32) *colorSlot {
	for i := colour * 0x9e3779b1 >> (32 - slotBits); ; i++ {
		if slot := &t.slots[i%(1<<slotBits)]; !slot.used || slot.colour == colour {
			return slot
		}
	}
}

func (t *colorTable) class(colour uint32) (class uint8, known bool) {
	if slot := t.slot(colour); slot.used {
		return slot.class, true
	}
	return t.stray, false
}

// classify writes the class of each RGB pixel, and reports whether any colour was outside the table.
func (t *colorTable) classify(dst, rgb []byte) (strays bool) {
	for len(dst) > 0 {
		class, known := t.class(packColour(rgb))
		dst[0], strays = class, strays || !known
		// Labels are mostly long runs, in which each byte equals the one three before it.
		for len(dst) > 8 && len(rgb) >= 27 && differ(rgb, 0)|differ(rgb, 8)|differ(rgb, 16) == 0 {
			binary.LittleEndian.PutUint64(dst[1:], uint64(class)*0x0101010101010101)
			dst, rgb = dst[8:], rgb[24:]
		}
		dst, rgb = dst[1:], rgb[3:]
	}
	return strays
}

func differ(rgb []byte, i int) uint64 {
	return binary.LittleEndian.Uint64(rgb[i:]) ^ binary.LittleEndian.Uint64(rgb[i+3:])
}
