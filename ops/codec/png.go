package codec

import (
	"math/bits"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// pngPass is a set of pixels that is stored as a picture of its own: every dx-th from x, in every dy-th row from y.
type pngPass struct{ x, y, dx, dy int }

var (
	onePass     = []pngPass{{0, 0, 1, 1}}
	adam7Passes = []pngPass{{0, 0, 8, 8}, {4, 0, 8, 8}, {0, 4, 4, 8}, {2, 0, 4, 4}, {0, 2, 2, 4}, {1, 0, 2, 2}, {0, 1, 1, 2}}
)

// measure returns the size of a pass and the bytes that it takes with a filter byte before each row.
func (l pngLayout) measure(p pngPass) (size sample.Size, filteredBytes int) {
	size = sample.Size{H: ceilDiv(l.size.H-p.y, p.dy), W: ceilDiv(l.size.W-p.x, p.dx)}
	if size.W == 0 {
		return size, 0
	}
	return size, size.H * (1 + ceilDiv(size.W*l.channels*l.bits, 8))
}

func (d *Decoder) decodePNG(b []byte) (r raster, err error) {
	l, err := readPNGLayout(b)
	if err != nil {
		return r, err
	}
	if l.bits < 8 {
		r.bits = l.bits
	}
	if l.indexed {
		if r.palette, r.opacity, err = pngPalette(b); err != nil {
			return r, err
		}
	}
	passes := onePass
	if l.interlaced {
		passes = adam7Passes
	}
	filtered, err := d.inflatePNG(b, l, passes)
	if err != nil {
		return r, err
	}
	if !l.interlaced {
		r.Plane, err = d.readPass(&d.stored, filtered, l, l.size)
		return r, err
	}
	r.Plane = d.stored.plane(l.size.H, l.size.W, l.channels, l.valueType())
	for _, pass := range passes {
		size, n := l.measure(pass)
		if n == 0 {
			continue
		}
		part, err := d.readPass(&d.pass, filtered[:n], l, size)
		if err != nil {
			return r, err
		}
		pass.scatter(r.Plane, part)
		filtered = filtered[n:]
	}
	return r, nil
}

func (l pngLayout) valueType() sample.DType {
	if l.bits == 16 {
		return sample.Uint16
	}
	return sample.Uint8
}

func pngPalette(b []byte) (colours *palette, opacity []uint8, err error) {
	for c := range chunks(b) {
		switch data := c.data(); {
		case c.is("PLTE") && c.intact():
			colours = new(palette)
			for i := range min(len(colours), len(data)/3) {
				colours[i] = [3]uint8(data[3*i:])
			}
		case c.is("tRNS") && c.intact():
			opacity = data
		}
	}
	if colours == nil {
		err = corrupt(PNG, "its palette is missing or damaged")
	}
	return colours, opacity, err
}

// inflatePNG returns the filtered rows of all passes. The stream has a checksum of its own, so those of its chunks
// are not computed.
func (d *Decoder) inflatePNG(b []byte, l pngLayout, passes []pngPass) ([]byte, error) {
	stream := d.stream.take(len(b))[:0]
	for c := range chunks(b) {
		if c.is("IDAT") {
			stream = append(stream, c.data()...)
		}
	}
	total := 0
	for _, pass := range passes {
		_, n := l.measure(pass)
		total += n
	}
	const maxDeflateRatio = 1032
	if total > maxDeflateRatio*len(stream) {
		return nil, truncated(PNG)
	}
	filtered := d.filtered.take(total)
	return filtered, d.inflater.inflate(filtered, stream)
}

// readPass unfilters one pass into out, with a byte or a little-endian pair of them for each value.
func (d *Decoder) readPass(out *buffer, filtered []byte, l pngLayout, size sample.Size) (sample.Plane, error) {
	p := out.plane(size.H, size.W, l.channels, l.valueType())
	stride, packed := len(filtered)/size.H-1, p.Pix
	if l.bits < 8 {
		packed = d.unpacked.take(size.H * stride)
	}
	if err := d.unfilter.Rows(packed, filtered, stride, ceilDiv(l.channels*l.bits, 8)); err != nil {
		return p, corrupt(PNG, "%w", err)
	}
	switch {
	case l.bits == 16:
		swapPairs(p.Pix)
	case l.bits < 8:
		for y := range p.H {
			src, dst := packed[y*stride:], p.Row(y)
			for x := range dst {
				bit := uint(x * l.bits)
				dst[x] = src[bit/8] << (bit % 8) >> (8 - l.bits)
			}
		}
	}
	return p, nil
}

// swapPairs changes the byte order of 16-bit values.
func swapPairs(b []byte) {
	const low = 0x00ff00ff00ff00ff
	words, rest := sample.View[uint64](b), sample.View[uint16](b[len(b)&^7:])
	for i, w := range words {
		words[i] = w&low<<8 | w>>8&low
	}
	for i, v := range rest {
		rest[i] = bits.ReverseBytes16(v)
	}
}

func (p pngPass) scatter(whole, part sample.Plane) {
	size := part.C * part.Type.Size()
	for y := range part.H {
		dst, src := whole.Row(p.y + y*p.dy)[p.x*size:], part.Row(y)
		if p.dx == 1 {
			copy(dst, src)
			continue
		}
		for x := range part.W {
			copy(dst[x*p.dx*size:], src[x*size:][:size])
		}
	}
}
