package codec

import (
	"bytes"
	"encoding/binary"
	"image"

	"golang.org/x/image/webp"

	"github.com/shardfeed/shardfeed/ops/sample"
)

func probeWebP(b []byte) (Header, error) {
	length := 8 + int(binary.LittleEndian.Uint32(b[4:]))
	if length > len(b) {
		return Header{}, truncated(WebP)
	}
	var exif, xmp []byte
	for rest := b[min(12, length):length]; len(rest) >= 8; {
		end := 8 + int(binary.LittleEndian.Uint32(rest[4:]))
		if end > len(rest) {
			return Header{}, corrupt(WebP, "a chunk is longer than the file")
		}
		switch string(rest[:4]) {
		case "ANIM", "ANMF":
			return Header{}, unsupported(WebP, "animated")
		case "EXIF":
			exif = rest[8:end]
		case "XMP ":
			xmp = rest[8:end]
		}
		rest = rest[min(len(rest), end+end&1):]
	}
	config, err := webp.DecodeConfig(bytes.NewReader(b))
	if err != nil {
		return Header{}, libraryError(WebP, err)
	}
	size := sample.Size{H: config.Height, W: config.Width}
	return Header{Format: WebP, Size: size, Channels: 3, Bits: 8, Orientation: orientation(exif, xmp)}, nil
}

func (d *Decoder) decodeWebP(b []byte) (raster, error) {
	m, err := webp.Decode(bytes.NewReader(b))
	switch m := m.(type) {
	case *image.YCbCr:
		return raster{Plane: d.lossyToRGB(m, 3)}, nil
	case *image.NYCbCrA:
		p := d.lossyToRGB(&m.YCbCr, 4)
		for i, alpha := range m.A {
			p.Pix[4*i+3] = alpha
		}
		return raster{Plane: p}, nil
	}
	return libraryRaster(WebP, m, err)
}

// lossyToRGB converts as libwebp does: BT.601 of limited range, with bilinear chroma. image.YCbCr would take the
// range to be full, and repeat the chroma. A fourth channel is left unwritten.
func (d *Decoder) lossyToRGB(m *image.YCbCr, channels int) sample.Plane {
	p := d.stored.plane(m.Rect.Dy(), m.Rect.Dx(), channels, sample.Uint8)
	// second returns the chroma sample that is second nearest to pixel i of n.
	second := func(i, n int) int { return min(max(i/2+i&1*2-1, 0), (n-1)/2) }
	clip := func(v int) uint8 { return uint8(min(max(v>>6, 0), 255)) }
	for y := range p.H {
		near, far, out := y/2*m.CStride, second(y, p.H)*m.CStride, p.Row(y)
		for x, luma := range m.Y[y*m.YStride:][:p.W] {
			x0, x1 := x/2, second(x, p.W)
			blend := func(c []uint8) int {
				return (9*int(c[near+x0]) + 3*(int(c[near+x1])+int(c[far+x0])) + int(c[far+x1]) + 8) >> 4
			}
			l, u, v := int(luma)*19077>>8, blend(m.Cb), blend(m.Cr)
			*(*[3]uint8)(out[x*channels:]) = [3]uint8{
				clip(l + v*26149>>8 - 14234), clip(l - u*6419>>8 - v*13320>>8 + 8708), clip(l + u*33050>>8 - 17685),
			}
		}
	}
	return p
}
