package codec

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// An indexed JPEG is an ordinary one, followed after its end marker by checkpoints and a footer:
//
//	8 bytes for each checkpoint: one for each cell, row by row, and one for the end of the scan
//	4 bytes each: the offsets of the frame header's content, of the scan's bits and of the checkpoints; indexSignature
//
// Restart markers would serve too, but libjpeg-turbo leaves its fast Huffman decoder when it meets them.
const (
	indexSignature = "SFx1"
	footerBytes    = 16
	maxJPEGSide    = 65500
)

// A checkpoint is all that a Huffman decoder needs to start at a cell.
type checkpoint struct {
	bit int    // from the scan's start, stuffed bytes included
	dc  [3]int // the last DC value of each component
}

const (
	positionBits = 28
	dcBits       = 12
)

func (c checkpoint) pack() uint64 {
	packed := uint64(c.bit)
	for i, dc := range c.dc {
		packed |= uint64(dc) & (1<<dcBits - 1) << (positionBits + i*dcBits)
	}
	return packed
}

func unpackCheckpoint(packed uint64) checkpoint {
	c := checkpoint{bit: int(packed & (1<<positionBits - 1))}
	for i := range c.dc {
		c.dc[i] = int(int64(packed<<(64-positionBits-(i+1)*dcBits)) >> (64 - dcBits))
	}
	return c
}

// grid is how our JPEGs are divided. A unit is JPEG's "minimum coded unit", and a cell is a few units side by side.
type grid struct {
	unit         int   // side in pixels
	unitsPerCell int   // chosen so that a cell has 256 pixels
	blocks       []int // the component of each block in a unit
}

var greyGrid, colourGrid = grid{8, 4, []int{0}}, grid{16, 1, []int{0, 0, 0, 0, 1, 2}}

func gridOf(channels int) *grid {
	if channels == 1 {
		return &greyGrid
	}
	return &colourGrid
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// EncodeJPEG appends a grey or RGB plane to dst as a JPEG that decodes to the same pixels as Pillow's at that quality
// and 4:2:0. An index for JPEGRegion follows its end marker, where other decoders ignore it.
func (d *Decoder) EncodeJPEG(dst []byte, p sample.Plane, quality int) ([]byte, error) {
	if p.Type != sample.Uint8 || p.C != 1 && p.C != 3 || len(p.Pix) == 0 || len(p.Pix) != p.H*p.Stride() {
		return dst, fmt.Errorf("JPEG holds 1 or 3 channels of uint8, not %dx%dx%d of %s", p.H, p.W, p.C, p.Type)
	}
	if max(p.H, p.W) > maxJPEGSide {
		return dst, sample.Badf("a picture of %dx%d pixels is past JPEG's limit of %d a side: put limit_size before reencode",
			p.W, p.H, maxJPEGSide)
	}
	file, err := d.jpeg.encode(&d.stream, p, quality)
	if err != nil {
		return dst, err
	}
	g := gridOf(p.C)
	if 8*len(file) >= 1<<positionBits || p.W+g.unit > maxJPEGSide {
		return append(dst, file...), nil
	}
	var frame, scan int
	for s := range segments(file) {
		if s.marker == markerBaseline {
			frame = s.offset
		}
		scan = s.offset + len(s.data)
	}
	across, down := ceilDiv(p.W, g.unit), ceilDiv(p.H, g.unit)
	dst = slices.Grow(dst, len(file)+8*(down*ceilDiv(across, g.unitsPerCell)+1)+footerBytes)
	dst = append(dst, file...)
	r := newScanReader(file[scan:len(file)-2], &d.filtered)
	for range down {
		for x := range across {
			if x%g.unitsPerCell == 0 {
				dst = binary.LittleEndian.AppendUint64(dst, r.checkpoint().pack())
			}
			r.skipUnit(g)
		}
	}
	dst = binary.LittleEndian.AppendUint64(dst, r.checkpoint().pack())
	for _, offset := range [...]int{frame, scan, len(file)} {
		dst = binary.LittleEndian.AppendUint32(dst, uint32(offset))
	}
	return append(dst, indexSignature...), nil
}

// PlainJPEG returns what EncodeJPEG wrote, without its index.
func PlainJPEG(encoded []byte) []byte {
	if x, ok := readIndex(encoded); ok {
		return encoded[:len(x.header)+len(x.scan)]
	}
	return encoded
}

// indexed is the parts of what EncodeJPEG wrote.
type indexed struct {
	header, scan, checkpoints []byte
	frame                     int // where the frame header's content starts
}

func readIndex(b []byte) (x indexed, ok bool) {
	end := len(b) - footerBytes
	if end < 0 || !at(b, len(b)-len(indexSignature), indexSignature) {
		return x, false
	}
	offset := func(i int) int { return int(binary.LittleEndian.Uint32(b[end+4*i:])) }
	frame, scan, checkpoints := offset(0), offset(1), offset(2)
	if frame+6 > scan || scan > checkpoints || checkpoints > end {
		return x, false
	}
	return indexed{b[:scan], b[scan:checkpoints], b[checkpoints:end], frame}, true
}

func (x *indexed) checkpoint(i int) checkpoint {
	return unpackCheckpoint(binary.LittleEndian.Uint64(x.checkpoints[8*i:]))
}

// scanReader walks the scan of one of our JPEGs without decoding it.
type scanReader struct {
	plain []byte // without the zero that is stuffed in after each 0xff
	bit   int    // in plain
	dc    [3]int
	// The last checkpoint was in plain[passed], with stuffing zeros before it.
	passed, stuffing int
}

func newScanReader(scan []byte, scratch *buffer) scanReader {
	plain := scratch.take(len(scan) + 8) // peek reads 8 bytes at a time.
	for rest, out := scan, plain; ; {
		i := bytes.IndexByte(rest, 0xff)
		if i < 0 {
			copy(out, rest)
			return scanReader{plain: plain}
		}
		out, rest = out[copy(out, rest[:i+1]):], rest[i+2:]
	}
}

func (r *scanReader) checkpoint() checkpoint {
	r.stuffing += bytes.Count(r.plain[r.passed:r.bit/8], []byte{0xff})
	r.passed = r.bit / 8
	return checkpoint{r.bit + 8*r.stuffing, r.dc}
}

func (r *scanReader) skipUnit(g *grid) {
	tables, plain, bit := standardTables(), r.plain, uint(r.bit)
	peek := func() uint64 { return binary.BigEndian.Uint64(plain[bit/8:]) << (bit % 8) }
	for _, component := range g.blocks {
		t := &tables[min(component, 1)]
		window := peek()
		e := t.dc.lookup(window)
		if size := e.symbol; size > 0 {
			difference := int(window << (e.bits - size) >> (64 - size))
			if difference < 1<<(size-1) {
				difference -= 1<<size - 1
			}
			r.dc[component] += difference
		}
		bit += uint(e.bits)
		for k := 1; k < 64; k += int(e.symbol>>4) + 1 {
			e = t.ac.lookup(peek())
			bit += uint(e.bits)
			if e.symbol == endOfBlock {
				break
			}
		}
	}
	r.bit = int(bit)
}
