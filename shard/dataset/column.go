package dataset

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

// Columns grow a chunk at a time, so they are never copied, and hold one pointer for thousands of values.
const (
	chunkShift = 12
	chunkLen   = 1 << chunkShift
	chunkMask  = chunkLen - 1
)

// ints is a column of integers. A chunk stores its least value and the width of the differences from it, so
// constants take no space and offsets or counters about two bytes.
type ints struct {
	chunks [][]byte // least value (8 bytes), width (1), differences, 8 bytes that allow whole-word loads
	open   []int64
}

func (c *ints) add(v int64) {
	if c.open = append(c.open, v); len(c.open) == chunkLen {
		c.pack()
	}
}

func (c *ints) pack() {
	least := slices.Min(c.open)
	width := (bits.Len64(uint64(slices.Max(c.open)-least)) + 7) / 8
	chunk := make([]byte, 9+width*len(c.open)+8)
	binary.LittleEndian.PutUint64(chunk, uint64(least))
	chunk[8] = byte(width)
	for i, v := range c.open {
		binary.LittleEndian.PutUint64(chunk[9+i*width:], uint64(v-least))
	}
	c.chunks, c.open = append(c.chunks, chunk), c.open[:0]
}

func (c *ints) at(i int) int64 {
	if i>>chunkShift == len(c.chunks) {
		return c.open[i&chunkMask]
	}
	chunk := c.chunks[i>>chunkShift]
	width := int(chunk[8])
	difference := binary.LittleEndian.Uint64(chunk[9+(i&chunkMask)*width:]) & (1<<(8*width) - 1)
	return int64(binary.LittleEndian.Uint64(chunk) + difference)
}

// seal ends the column and returns what there is to save.
func (c *ints) seal() []*[][]byte {
	if len(c.open) > 0 {
		c.pack()
	}
	c.open = nil
	return []*[][]byte{&c.chunks}
}

// blobs is a column of byte strings. Values whose lengths are all multiples of a word's stay aligned to it.
type blobs struct {
	chunks [][]byte
	ends   ints // within the chunk
	open   []byte
}

func (c *blobs) add(value []byte) {
	c.open = append(c.open, value...)
	if c.ends.add(int64(len(c.open))); len(c.ends.open) == 0 {
		c.pack()
	}
}

func (c *blobs) pack() { c.chunks, c.open = append(c.chunks, bytes.Clone(c.open)), c.open[:0] }

func (c *blobs) at(i int) []byte {
	var start int64
	if i&chunkMask > 0 {
		start = c.ends.at(i - 1)
	}
	end := c.ends.at(i)
	if i>>chunkShift == len(c.chunks) {
		return c.open[start:end:end]
	}
	return c.chunks[i>>chunkShift][start:end:end]
}

func (c *blobs) seal() []*[][]byte {
	if len(c.ends.open) > 0 {
		c.pack()
	}
	c.open = nil
	return append(c.ends.seal(), &c.chunks)
}

// paths is a column of relative paths, in which neighbours share their folder.
type paths struct {
	folders, names blobs
	folder         ints
	count          int // of folders, while adding
}

func (c *paths) add(path []byte) {
	cut := bytes.LastIndexByte(path, '/') + 1
	if c.count == 0 || !bytes.Equal(c.folders.at(c.count-1), path[:cut]) {
		c.folders.add(path[:cut])
		c.count++
	}
	c.folder.add(int64(c.count - 1))
	c.names.add(path[cut:])
}

func (c *paths) appendTo(dst []byte, i int) []byte {
	return append(append(dst, c.folders.at(int(c.folder.at(i)))...), c.names.at(i)...)
}

func (c *paths) seal() []*[][]byte {
	return slices.Concat(c.folders.seal(), c.names.seal(), c.folder.seal())
}

// words numbers distinct strings in the order they first come.
type words struct {
	list   []string
	number map[string]int
}

func (w *words) intern(word string) int {
	n, known := w.number[word]
	if !known {
		if w.number == nil {
			w.number = map[string]int{}
		}
		n = len(w.list)
		w.list = append(w.list, string([]byte(word)))
		w.number[w.list[n]] = n
	}
	return n
}
