package codec

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"image"
	standard "image/color/palette"
	"image/draw"
	"image/gif"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// Makers of the files that the tests read.

var (
	imageField = &sample.Field{Kind: sample.Image}
	maskField  = &sample.Field{Kind: sample.Mask}
	depthField = &sample.Field{Kind: sample.Depth}
	matteField = &sample.Field{Kind: sample.Matte}
)

func decode(file []byte, f *sample.Field) (sample.Plane, error) {
	var d Decoder
	defer d.Close()
	return d.Plane(sample.Data{Encoded: file}, f, Options{Upright: true})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantBad(t *testing.T, name string, err error, words string) {
	t.Helper()
	if !sample.IsBad(err) || !strings.Contains(err.Error(), words) {
		t.Errorf("%s: got %v, want a bad sample with %q", name, err, words)
	}
}

// photo is a slope under noise of the given strength.
func photo(seed uint64, h, w, c, noise int) sample.Plane {
	p, r := new(buffer).plane(h, w, c, sample.Uint8), rand.New(rand.NewPCG(seed, 0))
	for i := range p.Pix {
		x, y := i/c%w, i/c/w
		p.Pix[i] = byte(int(seed) + (x*(1+i%c)+y)/4 + r.IntN(noise+1))
	}
	return p
}

func jpegOf(p sample.Plane, quality int) []byte {
	return must(new(Decoder).EncodeJPEG(nil, p, quality))
}

func pngChunk(name string, data []byte) []byte {
	b := slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(len(data))), []byte(name), data)
	return binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b[4:]))
}

func deflated(b []byte) []byte {
	var out bytes.Buffer
	w := must(zlib.NewWriterLevel(&out, zlib.BestSpeed))
	must(w.Write(b))
	must(0, w.Close())
	return out.Bytes()
}

// pngFile describes a PNG. The extra chunks come before its pixels.
type pngFile struct {
	w, h                  int
	bits, kind, interlace byte
	extra                 []byte
}

// with returns the file with the given zlib stream, cut into chunks of at most 8 KiB.
func (f pngFile) with(stream []byte) []byte {
	header := binary.BigEndian.AppendUint64(nil, uint64(f.w)<<32|uint64(f.h))
	b := slices.Concat([]byte(pngSignature), pngChunk("IHDR", append(header, f.bits, f.kind, 0, 0, f.interlace)), f.extra)
	for part := range slices.Chunk(stream, 8<<10) {
		b = append(b, pngChunk("IDAT", part)...)
	}
	return append(b, pngChunk("IEND", nil)...)
}

// noise returns filtered rows of random bytes under random filters.
func (f pngFile) noise(r *rand.Rand) (rows []byte) {
	passes := [][4]int{{0, 0, 1, 1}}
	if f.interlace == 1 {
		passes = [][4]int{{0, 0, 8, 8}, {4, 0, 8, 8}, {0, 4, 4, 8}, {2, 0, 4, 4}, {0, 2, 2, 4}, {1, 0, 2, 2}, {0, 1, 1, 2}}
	}
	for _, p := range passes {
		for y := p[1]; y < f.h && p[0] < f.w; y += p[3] {
			rows = append(rows, byte(r.IntN(5)))
			for range ceilDiv(ceilDiv(f.w-p[0], p[2])*pngTypes[f.kind].channels*int(f.bits), 8) {
				rows = append(rows, byte(r.Uint32()))
			}
		}
	}
	return rows
}

// pngRow returns a PNG of one row of 8-bit values.
func pngRow(kind byte, extra []byte, values ...byte) []byte {
	return pngFile{len(values) / pngTypes[kind].channels, 1, 8, kind, 0, extra}.with(deflated(append([]byte{0}, values...)))
}

func npyOf(descr, order, shape string, body []byte) []byte {
	heading := fmt.Sprintf("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }\n", descr, order, shape)
	return slices.Concat(binary.LittleEndian.AppendUint16([]byte(npySignature+"\x01\x00"), uint16(len(heading))), []byte(heading), body)
}

// exifOf returns a table with one 16-bit value, the orientation.
func exifOf(order binary.AppendByteOrder, orientation uint16) []byte {
	b := order.AppendUint32(order.AppendUint16([]byte("II"), 42), 8)
	if order == binary.BigEndian {
		copy(b, "MM")
	}
	b = order.AppendUint16(order.AppendUint16(order.AppendUint16(b, 1), tagOrientation), 3)
	return append(order.AppendUint16(order.AppendUint32(b, 1), orientation), make([]byte, 6)...)
}

func webpChunk(name string, data []byte) []byte {
	return slices.Concat(binary.LittleEndian.AppendUint32([]byte(name), uint32(len(data))), data, make([]byte, len(data)%2))
}

// flatWebP returns the chunk of a lossless picture in which every code has one symbol, so that pixels take no bits.
func flatWebP(w, h int) []byte {
	return webpChunk("VP8L", append(binary.LittleEndian.AppendUint32([]byte{0x2f}, uint32(w-1|(h-1)<<14)), 0x88, 0x88, 0x08))
}

func webpOf(chunks ...[]byte) []byte {
	return webpChunk("RIFF", append([]byte("WEBP"), slices.Concat(chunks...)...))
}

// everyFormat returns a small sound file of each kind.
func everyFormat() map[string][]byte {
	p := photo(1, 9, 20, 4, 30)
	m := &image.NRGBA{Pix: p.Pix, Stride: p.Stride(), Rect: image.Rect(0, 0, p.W, p.H)}
	indexed := image.NewPaletted(m.Rect, standard.Plan9[:16])
	draw.Draw(indexed, m.Rect, m, image.Point{}, draw.Src)
	var asGIF, asBMP, asTIFF bytes.Buffer
	must(0, gif.Encode(&asGIF, indexed, nil))
	must(0, bmp.Encode(&asBMP, m))
	must(0, tiff.Encode(&asTIFF, m, &tiff.Options{Compression: tiff.Deflate}))
	r, exif := rand.New(rand.NewPCG(1, 2)), exifOf(binary.BigEndian, 6)
	deep := pngFile{7, 5, 16, 6, 1, pngChunk("eXIf", exif)}
	narrow := pngFile{9, 5, 2, 3, 0, append(pngChunk("PLTE", p.Pix[:12]), pngChunk("tRNS", []byte{7})...)}
	return map[string][]byte{
		"JPEG": PlainJPEG(jpegOf(photo(1, 20, 35, 3, 30), 75)), "grey JPEG": PlainJPEG(jpegOf(photo(1, 9, 9, 1, 30), 75)),
		"deep PNG": deep.with(deflated(deep.noise(r))), "narrow PNG": narrow.with(deflated(narrow.noise(r))),
		"GIF": asGIF.Bytes(), "BMP": asBMP.Bytes(), "TIFF": asTIFF.Bytes(), "WebP": webpOf(flatWebP(5, 4)),
		"animated WebP": webpOf(webpChunk("VP8X", []byte{2, 0, 0, 0, 8, 0, 0, 8, 0, 0}), webpChunk("EXIF", exif),
			webpChunk("ANMF", append([]byte{1, 0, 0, 1, 0, 0, 4, 0, 0, 3, 0, 0, 0, 0, 0, 0}, flatWebP(5, 4)...))),
		"PPM": append([]byte("P6 # note\n4 3\n255\n"), p.Pix[:36]...), "npy": npyOf(">u2", "True", "(3, 4)", p.Pix[:24]),
	}
}
