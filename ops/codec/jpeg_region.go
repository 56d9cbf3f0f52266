package codec

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// JPEGRegion decodes part of what EncodeJPEG wrote. The plane lies at (px, py) in the picture and covers the region,
// where its pixels are exactly those of a full decode. Its margin around the region may differ.
//
// It splices the bits of the cells that the region touches into a smaller JPEG. Each row of that starts with a made-up
// unit, which brings the DC values and the position within a byte to those of the row's first cell, so that the rest
// is a plain copy. libjpeg drops the made-up column before its inverse transform.
func (d *Decoder) JPEGRegion(encoded []byte, x, y, w, h int) (p sample.Plane, px, py int, err error) {
	defer badOnPanic(&err)
	header, err := Probe(encoded)
	if err != nil {
		return p, 0, 0, err
	}
	size := header.Size
	if header.Format != JPEG || x < 0 || y < 0 || w < 0 || h < 0 || x+w > size.W || y+h > size.H {
		return p, 0, 0, fmt.Errorf("no JPEG region of %dx%d at (%d, %d) in a %s of %dx%d", w, h, x, y, header.Format, size.W, size.H)
	}
	// Chroma is interpolated from one pixel further out, except in pictures that are narrower than this.
	const interpolatedWidth = 5
	g := gridOf(header.Channels)
	cell := g.unit * g.unitsPerCell
	right, bottom := min(size.W, max(x+w+1, interpolatedWidth)), min(size.H, y+h+1)
	left, top := max(0, min(x-1, right-interpolatedWidth))/cell, max(0, y-1)/g.unit
	px, py = left*cell, top*g.unit
	right = min(size.W, ceilDiv(right, cell)*cell)

	index, ok := readIndex(encoded)
	if !ok || size.W < interpolatedWidth {
		// The bytes may be a mapping of the cache, and only a fault in Go can be recovered from.
		r, err := d.decodeJPEG(append(d.stream.take(len(encoded))[:0], encoded...), header, false)
		return r.Plane, 0, 0, err
	}
	p = d.stored.plane(bottom-py, right-px, header.Channels, sample.Uint8)
	s := splicer{out: append(d.stream.take(len(encoded) + fastPathBytes)[:0], index.header...)}
	binary.BigEndian.PutUint16(s.out[index.frame+1:], uint16(p.H))
	binary.BigEndian.PutUint16(s.out[index.frame+3:], uint16(p.W+g.unit))
	across := ceilDiv(size.W, cell)
	for row := top; row < ceilDiv(bottom, g.unit); row++ {
		from, to := index.checkpoint(row*across+left), index.checkpoint(row*across+ceilDiv(right, cell))
		s.lead(g, from)
		s.copy(index.scan, from.bit, to.bit)
		s.dc = to.dc
	}
	return p, px, py, d.jpeg.decode(p, s.finish(), g.unit)
}

// fastPathBytes must lie ahead in its input for libjpeg-turbo to use its fast Huffman decoder.
const fastPathBytes = 4096

// splicer writes a JPEG scan.
type splicer struct {
	out     []byte
	pending uint64 // its low count bits are not yet in out
	count   int
	dc      [3]int
}

func (s *splicer) write(value, count int) {
	s.pending, s.count = s.pending<<count|uint64(value)&(1<<count-1), s.count+count
	for ; s.count >= 8; s.count -= 8 {
		b := byte(s.pending >> (s.count - 8))
		if s.out = append(s.out, b); b == 0xff {
			s.out = append(s.out, 0)
		}
	}
}

func (s *splicer) code(c huffmanCode) { s.write(c.value, c.bits) }

// lead writes a unit that leaves the decoder in the state of c.
func (s *splicer) lead(g *grid, c checkpoint) {
	tables := standardTables()
	for i, component := range g.blocks {
		t := &tables[min(component, 1)]
		difference := c.dc[component] - s.dc[component]
		s.dc[component] = c.dc[component]
		size := bits.Len(uint(max(difference, -difference)))
		if difference < 0 {
			difference--
		}
		s.code(t.dc.codes[size])
		s.write(difference, size)
		// A coefficient of 1 takes three bits in both tables, so at most seven reach any position within a byte.
		for i == len(g.blocks)-1 && (s.count+t.ac.codes[endOfBlock].bits)%8 != c.bit%8 {
			s.code(t.ac.codes[unitCoefficient])
			s.write(1, 1)
		}
		s.code(t.ac.codes[endOfBlock])
	}
}

// copy appends bits of scan. The writer must be at the same position within its byte as from is.
func (s *splicer) copy(scan []byte, from, to int) {
	first, last := from/8, to/8
	if first == last { // A flat grey block can be shorter than a byte.
		s.write(int(scan[first]>>(8-to%8)), to-from)
		return
	}
	s.write(int(scan[first]), 8-from%8)
	if scan[first] == 0xff {
		first++
	}
	s.out = append(s.out, scan[first+1:last]...)
	s.write(int(scan[last]>>(8-to%8)), to%8)
}

func (s *splicer) finish() []byte {
	s.write(-1, -s.count&7)
	return append(append(s.out, 0xff, 0xd9), make([]byte, fastPathBytes)...)
}
