package codec

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"io"
	"iter"

	"github.com/klauspost/compress/zlib"

	"github.com/shardfeed/shardfeed/ops/sample"
)

const pngSignature = "\x89PNG\r\n\x1a\n"

// chunk is a PNG chunk's name, content and checksum. The last chunk of a cut file is shorter than it claims.
type chunk struct {
	whole  []byte
	length int
}

func (c chunk) is(name string) bool { return at(c.whole, 0, name) }

func (c chunk) data() []byte { return c.whole[4:min(len(c.whole), 4+c.length)] }

func (c chunk) intact() bool {
	end := 4 + c.length
	return len(c.whole) == end+4 && crc32.ChecksumIEEE(c.whole[:end]) == binary.BigEndian.Uint32(c.whole[end:])
}

func chunks(b []byte) iter.Seq[chunk] {
	return func(yield func(chunk) bool) {
		for rest := b[len(pngSignature):]; len(rest) >= 8; {
			length := int(binary.BigEndian.Uint32(rest))
			end := min(len(rest), length+12)
			if c := (chunk{rest[4:end], length}); c.is("IEND") || !yield(c) {
				return
			}
			rest = rest[end:]
		}
	}
}

// pngLayout is the content of the IHDR chunk.
type pngLayout struct {
	size                sample.Size
	bits, channels      int
	indexed, interlaced bool
}

// pngTypes gives each colour type's stored channels, and the set of its bit depths.
var pngTypes = [256]struct{ channels, depths int }{
	0: {1, 1 | 2 | 4 | 8 | 16}, 2: {3, 8 | 16}, 3: {1, 1 | 2 | 4 | 8}, 4: {2, 8 | 16}, 6: {4, 8 | 16},
}

func readPNGLayout(b []byte) (l pngLayout, err error) {
	const start, length = len(pngSignature) + 4, 13
	if at(b, start, "CgBI") {
		return l, unsupported(PNG, "Apple's CgBI variant")
	}
	if len(b) < start+length+8 {
		return l, truncated(PNG)
	}
	c := chunk{b[start : start+length+8], length}
	if !c.is("IHDR") || !c.intact() {
		return l, corrupt(PNG, "its header is damaged")
	}
	data := c.data()
	kind := pngTypes[data[9]]
	l = pngLayout{bits: int(data[8]), channels: kind.channels, indexed: data[9] == 3, interlaced: data[12] == 1}
	l.size = sample.Size{W: int(binary.BigEndian.Uint32(data)), H: int(binary.BigEndian.Uint32(data[4:]))}
	if l.bits&(l.bits-1) != 0 || l.bits&kind.depths == 0 || data[10] != 0 || data[11] != 0 || data[12] > 1 {
		return l, corrupt(PNG, "no PNG has bit depth, colour type and methods %v", data[8:])
	}
	return l, nil
}

func probePNG(b []byte) (Header, error) {
	l, err := readPNGLayout(b)
	if err != nil {
		return Header{}, err
	}
	h := Header{Format: PNG, Size: l.size, Channels: 1, Bits: l.bits}
	if l.indexed || l.channels >= 3 {
		h.Channels = 3
	}
	const profile = "Raw profile type exif\x00"
	var exif, xmp, text []byte
	var deflated bool
	for c := range chunks(b) {
		switch {
		case c.is("eXIf") && c.intact():
			exif = c.data()
		case c.is("iTXtXML:com.adobe.xmp\x00") && c.intact():
			xmp = c.data()
		case (c.is("tEXt"+profile) || c.is("zTXt"+profile+"\x00")) && c.intact():
			text, deflated = bytes.TrimPrefix(c.data(), []byte(profile)), c.is("zTXt")
		}
	}
	if exif == nil && len(text) > 0 {
		exif = exifFromText(text, deflated)
	}
	h.Orientation = orientation(exif, xmp)
	return h, nil
}

// exifFromText reads EXIF data as ImageMagick and GIMP store it: three lines of heading, then lines of hex digits.
func exifFromText(text []byte, deflated bool) []byte {
	if deflated {
		r, err := zlib.NewReader(bytes.NewReader(text[1:]))
		if err != nil {
			return nil
		}
		const enough = 1 << 17 // The orientation is in the first table.
		text, _ = io.ReadAll(io.LimitReader(r, enough))
	}
	lines := bytes.SplitN(text, []byte("\n"), 4)
	exif, _ := hex.AppendDecode(nil, bytes.ReplaceAll(lines[len(lines)-1], []byte("\n"), nil))
	return exif
}
