package codec

import (
	"bytes"
	"encoding/binary"
	"image"
	"slices"

	"golang.org/x/image/webp"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// webpParts is the content of the chunks that x/image does not read.
type webpParts struct{ exif, xmp, firstFrame []byte }

func readWebPParts(b []byte) (parts webpParts, err error) {
	length := 8 + int(binary.LittleEndian.Uint32(b[4:]))
	if length > len(b) {
		return parts, truncated(WebP)
	}
	for rest := b[min(12, length):length]; len(rest) >= 8; {
		end := 8 + int(binary.LittleEndian.Uint32(rest[4:]))
		switch {
		case end > len(rest):
			return parts, corrupt(WebP, "a chunk is longer than the file")
		case at(rest, 0, "ANMF") && parts.firstFrame == nil:
			parts.firstFrame = rest[8:end]
		case at(rest, 0, "EXIF"):
			parts.exif = rest[8:end]
		case at(rest, 0, "XMP "):
			parts.xmp = rest[8:end]
		}
		rest = rest[min(len(rest), end+end&1):]
	}
	return parts, nil
}

func probeWebP(b []byte) (Header, error) {
	parts, err := readWebPParts(b)
	if err != nil {
		return Header{}, err
	}
	config, err := webp.DecodeConfig(bytes.NewReader(b))
	if err != nil {
		return Header{}, libraryError(WebP, err)
	}
	size := sample.Size{H: config.Height, W: config.Width}
	return Header{Format: WebP, Size: size, Channels: 3, Bits: 8, Orientation: orientation(parts.exif, parts.xmp)}, nil
}

// decodeWebP gives a still picture, or the first frame of an animation on its clear canvas.
func (d *Decoder) decodeWebP(b []byte, size sample.Size) (raster, error) {
	parts, _ := readWebPParts(b) // Probe has checked them.
	frame := parts.firstFrame
	if frame == nil {
		return d.decodeStillWebP(b)
	}
	const headerBytes = 16 // x/2, y/2, width-1, height-1 and duration in three bytes each, then flags
	number := func(i int) int { return int(binary.LittleEndian.Uint32(frame[3*i:]) & 0xffffff) }
	if len(frame) < headerBytes || 2*number(0)+number(2) >= size.W || 2*number(1)+number(3) >= size.H {
		return raster{}, corrupt(WebP, "its first frame lies outside its canvas")
	}
	// x/image reads no animations, so the frame becomes a file of its own.
	var flags byte
	if at(frame, headerBytes, "ALPH") {
		flags = 1 << 4
	}
	still := slices.Concat([]byte("RIFFsizeWEBPVP8X\x0a\x00\x00\x00"), []byte{flags, 0, 0, 0}, frame[6:12], frame[headerBytes:])
	binary.LittleEndian.PutUint32(still[4:], uint32(len(still)-8))
	part, err := d.decodeStillWebP(still)
	if err != nil {
		return part, err
	}
	canvas := d.filtered.plane(size.H, size.W, 4, sample.Uint8)
	clear(canvas.Pix)
	for y := range part.H {
		dst, src := canvas.Row(2*number(1) + y)[4*2*number(0):], part.Row(y)
		for x := range part.W {
			dst[4*x+3] = 255
			copy(dst[4*x:], src[x*part.C:][:part.C])
		}
	}
	return raster{Plane: canvas}, nil
}

func (d *Decoder) decodeStillWebP(b []byte) (raster, error) {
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
