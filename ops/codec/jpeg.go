package codec

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// JPEG markers.
const (
	markerBaseline    = 0xc0
	markerProgressive = 0xc2
	markerHuffman     = 0xc4
	markerArithmetic  = 0xc9
	markerArithmetic2 = 0xca // progressive
	markerScan        = 0xda
	markerMetadata    = 0xe1
)

// segment is a marker with its content, which starts at offset in the file.
type segment struct {
	marker byte
	offset int
	data   []byte
}

// segments yields a JPEG's segments up to its first scan's header. Like libjpeg, it steps over stray bytes.
func segments(b []byte) iter.Seq[segment] {
	return func(yield func(segment) bool) {
		for i := 2; i+4 <= len(b); {
			marker := b[i+1]
			if b[i] != 0xff || marker <= 1 || marker == 0xff || marker >= 0xd0 && marker <= 0xd9 {
				i++
				continue
			}
			end := i + 2 + max(2, int(binary.BigEndian.Uint16(b[i+2:])))
			if end > len(b) || !yield(segment{marker, i + 4, b[i+4 : end]}) || marker == markerScan {
				return
			}
			i = end
		}
	}
}

func probeJPEG(b []byte) (Header, error) {
	const xmpPrefix = "http://ns.adobe.com/xap/1.0/\x00"
	var frame segment
	var exif, xmp []byte
	scan := false
	for s := range segments(b) {
		switch {
		case s.marker == markerScan:
			scan = true
		case s.marker == markerMetadata && exif == nil && at(s.data, 0, exifPrefix):
			exif = s.data
		case s.marker == markerMetadata && at(s.data, 0, xmpPrefix):
			xmp = s.data
		case s.marker == 0xf7:
			return Header{}, unsupported(JPEG, "JPEG-LS")
		case s.marker>>4 == 0xc && (s.marker&3 != 0 || s.marker == markerBaseline) && frame.data == nil:
			frame = s
		}
	}
	if !scan {
		return Header{}, truncated(JPEG)
	}
	h, err := jpegFrame(frame, len(b))
	h.Orientation = orientation(exif, xmp)
	return h, err
}

func jpegFrame(frame segment, fileBytes int) (Header, error) {
	if len(frame.data) < 6 {
		return Header{}, corrupt(JPEG, "it has no frame header")
	}
	components := frame.data[5]
	h := Header{Format: JPEG, Bits: int(frame.data[0]), Channels: min(int(components), 3), cmyk: components == 4}
	h.Size = sample.Size{H: int(binary.BigEndian.Uint16(frame.data[1:])), W: int(binary.BigEndian.Uint16(frame.data[3:]))}
	huffman := frame.marker <= markerProgressive
	switch {
	case !huffman && frame.marker != markerArithmetic && frame.marker != markerArithmetic2:
		return h, unsupported(JPEG, "lossless or hierarchical")
	case h.Bits != 8:
		return h, unsupported(JPEG, fmt.Sprintf("%d-bit", h.Bits))
	case components != 1 && components != 3 && components != 4:
		return h, unsupported(JPEG, fmt.Sprintf("%d components", components))
	case h.Size.H == 0:
		return h, unsupported(JPEG, "no height in its header")
	}
	if err := h.checkSize(fileBytes); err != nil {
		return h, err
	}
	// A block of 64 pixels takes at least one bit. libjpeg would fill in what is missing, at the cost of all its memory.
	if huffman && h.Size.W*h.Size.H/(64*8) > fileBytes {
		return h, truncated(JPEG)
	}
	return h, nil
}

func (d *Decoder) decodeJPEG(b []byte, h Header, wantRGB bool) (raster, error) {
	channels := h.Channels
	if h.cmyk {
		channels = 4
	} else if wantRGB {
		channels = 3
	}
	// A broken download may be filled up with zeros, which would decode as pixels.
	const plausibleZeros = 64
	b = b[:min(len(b), len(bytes.TrimRight(b, "\x00"))+plausibleZeros)]
	p := d.stored.plane(h.Size.H, h.Size.W, channels, sample.Uint8)
	if err := d.jpeg.decode(p, b, 0); err != nil {
		return raster{}, err
	}
	if h.cmyk {
		p = inksToRGB(p)
	}
	return raster{Plane: p}, nil
}

// inksToRGB converts in place. Like Pillow, it takes the inks to be stored inverted, and uses no colour profile.
func inksToRGB(p sample.Plane) sample.Plane {
	for i := range p.H * p.W {
		inks := [4]byte(p.Pix[4*i:])
		for c, ink := range inks[:3] {
			shade := int(255-ink)*int(inks[3]) + 128
			p.Pix[3*i+c] = inks[3] - byte((shade+shade>>8)>>8)
		}
	}
	p.C, p.Pix = 3, p.Pix[:3*p.H*p.W]
	return p
}
