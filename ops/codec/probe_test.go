package codec

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"testing"
)

func TestOtherFilesAreNamed(t *testing.T) {
	for words, file := range map[string]string{
		"format AVIF": "\x00\x00\x00\x1cftypavif", "format HEIC": "\x00\x00\x00\x18ftypheic", "format JPEG XL": "\xff\x0a\x00",
		"empty": "", "Git LFS": "version https://git-lfs.github.com/spec/v1", "HTML": "\ufeff\n<!DOCTYPE html>",
		"SVG": `<?xml version="1.0"?><svg>`, `starts with "BMW \x1b[2J"`: "BMW \x1b[2J", "type P3": "P3\n1 1\n255\n0 0 0",
		"greatest value of 1023": "P5 1 1 1023\n\x00\x00", "CgBI": pngSignature + "\x00\x00\x00\x04CgBI",
	} {
		_, err := Probe([]byte(file))
		wantBad(t, words, err, words)
		wantBad(t, words, err, "unsupported")
	}
}

func TestAHugeClaimIsRefusedBeforeAnythingIsAllocated(t *testing.T) {
	files := everyFormat()
	patched := func(name string, at int, with ...byte) []byte {
		b := bytes.Clone(files[name])
		copy(b[at:], with)
		return b
	}
	jpegSize := bytes.Index(files["JPEG"], []byte{0xff, markerBaseline}) + 5
	tiffWidth := int(binary.LittleEndian.Uint32(files["TIFF"][4:])) + 10
	for name, c := range map[string]struct {
		file  []byte
		words string
	}{
		"PNG":         {pngFile{20000, 20000, 8, 2, 0, nil}.with(make([]byte, 50000)), "limit of 268435456 pixels"},
		"widest PNG":  {pngFile{1<<32 - 1, 1<<32 - 1, 8, 2, 0, nil}.with(nil), "limit"},
		"thin PNG":    {pngFile{1, 300000, 8, 2, 0, nil}.with(nil), "262144 a side"},
		"hollow PNG":  {pngFile{4000, 4000, 16, 6, 0, nil}.with(deflated(nil)), "truncated"},
		"JPEG":        {patched("JPEG", jpegSize, 0xff, 0, 0xff, 0), "limit"},
		"hollow JPEG": {patched("JPEG", jpegSize, 0x0f, 0, 0x0f, 0), "truncated"},
		"GIF":         {patched("GIF", 6, 0, 0xff, 0, 0xff), "limit"},
		"BMP":         {patched("BMP", 18, 0, 0, 1, 0, 0, 0, 1, 0), "limit"},
		"hollow BMP":  {patched("BMP", 18, 0, 15, 0, 0, 0, 15, 0, 0), "truncated"},
		"TIFF":        {patched("TIFF", tiffWidth, 0xff, 0xff, 0, 0, 1, 1, 3, 0, 1, 0, 0, 0, 0xff, 0xff), "limit"},
		"WebP":        {webpOf(flatWebP(16000, 16000)), "pixels a byte"},
		"PPM":         {[]byte("P6 4294967296 4294967296 255 abc"), "limit"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := decode(c.file, imageField)
		runtime.ReadMemStats(&after)
		wantBad(t, name, err, c.words)
		if n := after.TotalAlloc - before.TotalAlloc; n > 1<<20 {
			t.Errorf("%s: allocated %d bytes", name, n)
		}
	}
}

func TestACutFileGivesItsOwnPixelsOrNone(t *testing.T) {
	for name, file := range everyFormat() {
		whole, err := decode(file, imageField)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for n := range file {
			if got, err := decode(file[:n:n], imageField); err == nil && !bytes.Equal(got.Pix, whole.Pix) {
				t.Errorf("%s of %d bytes, cut to %d, gives other pixels", name, len(file), n)
			} else {
				checkVerdict(t, err)
			}
		}
	}
}

func TestDamageToAnyByteIsHandled(t *testing.T) {
	var d Decoder
	defer d.Close()
	for _, file := range everyFormat() {
		for i, was := range file {
			for _, file[i] = range []byte{0, was ^ 0x81} {
				checkAnyBytes(t, &d, file)
			}
			file[i] = was
		}
	}
}
