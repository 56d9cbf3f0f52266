package codec

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// checkVerdict accepts success and bad samples, but not a panic that was turned into one.
func checkVerdict(t *testing.T, err error) {
	t.Helper()
	if err != nil && (!sample.IsBad(err) || strings.Contains(err.Error(), "the decoder stopped")) {
		t.Fatal(err)
	}
}

// small reports whether a file is readable so far, and quick to decode.
func small(t *testing.T, file []byte) (Header, bool) {
	h, err := Probe(file)
	checkVerdict(t, err)
	return h, err == nil && h.Size.H*h.Size.W <= 1<<14
}

func checkAnyBytes(t *testing.T, d *Decoder, file []byte) {
	h, ok := small(t, file)
	if !ok {
		return
	}
	colours := &sample.Field{Kind: sample.Mask, Colors: [][3]uint8{{}, {1, 2, 3}}}
	for _, f := range []*sample.Field{imageField, maskField, colours, depthField, matteField} {
		p, err := d.Plane(sample.Data{Encoded: file}, f, Options{Upright: true})
		checkVerdict(t, err)
		if err == nil && (h.Upright() != sample.Size{H: p.H, W: p.W} || len(p.Pix) != p.H*p.Stride()) {
			t.Fatalf("%+v gives a %s of %dx%dx%d in %d bytes", h, f.Kind, p.H, p.W, p.C, len(p.Pix))
		}
	}
}

func FuzzAnyFile(f *testing.F) {
	for _, file := range everyFormat() {
		f.Add(file)
	}
	var d Decoder
	f.Fuzz(func(t *testing.T, file []byte) { checkAnyBytes(t, &d, file) })
}

// FuzzPNG makes the checksums itself, which mutation would hardly ever get right.
func FuzzPNG(f *testing.F) {
	f.Add(byte(2), byte(2), byte(8), byte(3), byte(0), "PLTE", []byte("abcdef"), []byte{1, 0, 1, 4, 1, 0})
	f.Add(byte(3), byte(2), byte(16), byte(6), byte(1), "tRNS", []byte{0, 0}, make([]byte, 52))
	f.Add(byte(9), byte(1), byte(1), byte(0), byte(0), "tEXt", []byte("Raw profile type exif\x00\nexif\n2\n4949"), []byte{3, 7, 7})
	var d Decoder
	f.Fuzz(func(t *testing.T, w, h, bits, kind, interlace byte, name string, extra, rows []byte) {
		file := pngFile{int(w), int(h), bits, kind, interlace, pngChunk(name, extra)}.with(deflated(rows))
		checkAnyBytes(t, &d, file)
		if want, err := standardRGB(file); err == nil {
			if got, err := d.Plane(sample.Data{Encoded: file}, imageField, Options{Channels: 3}); err != nil || !bytes.Equal(got.Pix, want) {
				t.Fatalf("image/png gives other pixels, or error %v", err)
			}
		}
	})
}

func FuzzEXIF(f *testing.F) {
	f.Add(exifOf(binary.LittleEndian, 6), []byte(`tiff:Orientation="3"`))
	f.Add(append([]byte(exifPrefix), exifOf(binary.BigEndian, 8)...), []byte("<tiff:Orientation>"))
	f.Fuzz(func(t *testing.T, exif, xmp []byte) {
		tiffVariant(readDirectory(exif))
		text := hex.AppendEncode([]byte("\nexif\n1\n"), exif)
		if direct, spelt := orientation(exif, xmp), orientation(exifFromText(text, false), xmp); direct != spelt {
			t.Fatalf("the orientation is %d, but %d from text", direct, spelt)
		}
	})
}

func FuzzNPY(f *testing.F) {
	f.Add(npyOf(">i2", "True", "(2, 3, 2)", make([]byte, 24)))
	f.Add(npyOf("<f2", "False", "(2, 2)", make([]byte, 8)))
	f.Add(npyOf("|b1", "True", "()", []byte{1}))
	var d Decoder
	f.Fuzz(func(t *testing.T, file []byte) {
		checkAnyBytes(t, &d, file)
		a, err := d.Tensor(sample.Data{Encoded: file})
		checkVerdict(t, err)
		want := a.Type.Size()
		for _, n := range a.Shape {
			want *= n
		}
		if err == nil && len(a.Bytes) != want {
			t.Fatalf("%v of %s has %d bytes", a.Shape, a.Type, len(a.Bytes))
		}
	})
}

func FuzzJPEGRegion(f *testing.F) {
	f.Add(uint64(1))
	var d Decoder
	f.Fuzz(func(t *testing.T, seed uint64) { checkRegions(t, &d, seed) })
}

// FuzzJPEGIndex damages what only the cache holds, under a checksum. Any error will do, but the plane must be whole.
func FuzzJPEGIndex(f *testing.F) {
	f.Add(jpegOf(photo(1, 33, 40, 3, 9), 30), byte(18), byte(17))
	f.Add(jpegOf(photo(1, 12, 70, 1, 9), 30), byte(40), byte(9))
	var d Decoder
	f.Fuzz(func(t *testing.T, file []byte, x, y byte) {
		if _, ok := small(t, file); !ok || len(PlainJPEG(file)) == 0 {
			return
		}
		p, px, py, err := d.JPEGRegion(file, int(x), int(y), 1, 1)
		if err == nil && (px > int(x) || py > int(y) || px+p.W <= int(x) || py+p.H <= int(y) || len(p.Pix) != p.H*p.Stride()) {
			t.Fatalf("%dx%d at (%d, %d) lacks the pixel", p.W, p.H, px, py)
		}
	})
}
