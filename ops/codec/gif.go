package codec

import (
	"bytes"
	"encoding/binary"
	"image/gif"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// gifStart is what precedes the pixels of a GIF's first frame. image/gif drops the transparent entry's colour,
// which Pillow keeps, so the palette is read here.
type gifStart struct {
	size    sample.Size
	palette palette
	// fill is the index of the canvas around the frame.
	fill uint8
}

func readGIFStart(b []byte) (*gifStart, error) {
	const screenBytes, descriptorBytes, controlLabel = 13, 10, 0xf9
	if len(b) < screenBytes {
		return nil, truncated(GIF)
	}
	g := &gifStart{size: sample.Size{W: int(binary.LittleEndian.Uint16(b[6:])), H: int(binary.LittleEndian.Uint16(b[8:]))}}
	rest := g.readPalette(b[screenBytes:], b[10])
	for len(rest) >= descriptorBytes && rest[0] == '!' {
		if rest[1] == controlLabel && rest[3]&1 != 0 {
			g.fill = rest[6]
		}
		for rest = rest[2:]; len(rest) > 1 && rest[0] != 0; {
			rest = rest[min(len(rest)-1, 1+int(rest[0])):]
		}
		rest = rest[1:]
	}
	if len(rest) < descriptorBytes {
		return nil, truncated(GIF)
	}
	g.readPalette(rest[descriptorBytes:], rest[9])
	return g, nil
}

// readPalette reads the colour table, if the flags announce one, and returns what follows it.
func (g *gifStart) readPalette(b []byte, flags byte) []byte {
	if flags&0x80 == 0 {
		return b
	}
	n := min(2<<(flags&7), len(b)/3)
	g.palette = palette{}
	for i := range n {
		g.palette[i] = [3]uint8(b[3*i:])
	}
	return b[3*n:]
}

func probeGIF(b []byte) (Header, error) {
	g, err := readGIFStart(b)
	if err != nil {
		return Header{}, err
	}
	h := Header{Format: GIF, Size: g.size, Channels: 3, Bits: 8}
	if g.palette.grey() {
		h.Channels = 1
	}
	return h, nil
}

func (d *Decoder) decodeGIF(b []byte) (raster, error) {
	g, err := readGIFStart(b)
	if err != nil {
		return raster{}, err
	}
	m, err := gif.Decode(bytes.NewReader(b))
	frame, err := libraryRaster(GIF, m, err)
	if err != nil {
		return raster{}, err
	}
	canvas := d.stored.plane(g.size.H, g.size.W, 1, sample.Uint8)
	for i := range canvas.Pix {
		canvas.Pix[i] = g.fill
	}
	corner := m.Bounds().Min
	for y := range frame.H {
		copy(canvas.Row(corner.Y + y)[corner.X:], frame.Row(y))
	}
	return raster{Plane: canvas, palette: &g.palette}, nil
}
