package codec

import (
	"bytes"
	"image/jpeg"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// checkRegions encodes a picture of any kind and compares some regions with the whole.
func checkRegions(t interface{ Fatalf(string, ...any) }, d *Decoder, seed uint64) {
	r := rand.New(rand.NewPCG(seed, 0))
	pick := func(choices ...int) int { return choices[r.IntN(len(choices))] }
	src := photo(seed, 1+r.IntN(pick(20, 90)), 1+r.IntN(pick(8, 40, 150)), pick(1, 3, 3), pick(0, 8, 255))
	if r.IntN(4) == 0 { // Black and white blocks give the longest DC codes, and the shortest blocks.
		for i := range src.Pix {
			src.Pix[i] = byte((i/src.C%src.W/16+i/src.Stride()/8+i%src.C)%2) * 255
		}
	}
	file := must(d.EncodeJPEG(nil, src, pick(1, 50, 95, 100)))
	whole := must(decode(PlainJPEG(file), imageField))
	for range 12 {
		x, y := r.IntN(src.W), r.IntN(src.H)
		w, h := 1+r.IntN(src.W-x), 1+r.IntN(src.H-y)
		part, px, py, err := d.JPEGRegion(file, x, y, w, h)
		for row := y; row < y+h; row++ {
			if err != nil || !bytes.Equal(part.Row(row - py)[(x-px)*src.C:][:w*src.C], whole.Row(row)[x*src.C:][:w*src.C]) {
				t.Fatalf("%dx%d at (%d, %d) in %dx%dx%d: row %d differs, or error %v", w, h, x, y, src.W, src.H, src.C, row, err)
			}
		}
	}
}

func TestARegionEqualsThatPartOfTheWhole(t *testing.T) {
	var d Decoder
	for range 3 {
		rapid.Check(t, func(t *rapid.T) { checkRegions(t, &d, rapid.Uint64().Draw(t, "seed")) })
	}
}

func TestARegionDecodesLittleElse(t *testing.T) {
	part, x, y, err := new(Decoder).JPEGRegion(jpegOf(photo(1, 200, 300, 3, 20), 90), 100, 70, 20, 20)
	if err != nil || x != 96 || y != 64 || part.W != 32 || part.H != 27 {
		t.Fatalf("%dx%d at (%d, %d), error %v", part.W, part.H, x, y, err)
	}
}

func TestOtherDecodersIgnoreTheIndex(t *testing.T) {
	file := jpegOf(photo(1, 30, 50, 3, 20), 90)
	if plain := PlainJPEG(file); len(plain) >= len(file) || !bytes.HasSuffix(plain, []byte{0xff, 0xd9}) {
		t.Errorf("the plain file has %d bytes of %d", len(plain), len(file))
	}
	if m, err := jpeg.Decode(bytes.NewReader(file)); err != nil || m.Bounds().Dx() != 50 {
		t.Error(err)
	}
}

func TestEveryCutThroughAJPEGsPixelsIsNoticed(t *testing.T) {
	file := PlainJPEG(jpegOf(photo(1, 24, 40, 3, 60), 75))
	for n := 3; n < len(file)-2; n++ {
		_, err := decode(file[:n], imageField)
		wantBad(t, "cut", err, "truncated JPEG")
	}
	if got, err := decode(file[:len(file)-2], imageField); err != nil || !bytes.Equal(got.Pix, must(decode(file, imageField)).Pix) {
		t.Errorf("with no end marker: wrong pixels, or error %v", err)
	}
}

func TestRareKindsOfJPEGAreUnsupported(t *testing.T) {
	file := PlainJPEG(jpegOf(photo(1, 24, 40, 3, 60), 75))
	frame := bytes.Index(file, []byte{0xff, markerBaseline})
	for words, change := range map[string]struct {
		at    int
		value byte
	}{"12-bit": {4, 12}, "lossless": {1, 0xc3}, "JPEG-LS": {1, 0xf7}, "2 components": {9, 2}, "no height": {6, 0}} {
		changed := slices.Clone(file)
		changed[frame+change.at] = change.value
		_, err := decode(changed, imageField)
		wantBad(t, words, err, "unsupported JPEG ("+words)
	}
}

func TestWarmDecodersAllocateNothing(t *testing.T) {
	var d Decoder
	defer d.Close()
	file := jpegOf(photo(1, 60, 80, 3, 20), 90)
	work := map[string]func(){
		"JPEG":   func() { must(d.Plane(sample.Data{Encoded: file}, imageField, Options{Channels: 3})) },
		"region": func() { _, _, _, _ = d.JPEGRegion(file, 20, 20, 30, 30) },
	}
	if png := pngRow(2, nil, 1, 2, 3); d.inflater.fast.inflate(make([]byte, 1), deflated([]byte{0})) {
		work["PNG"] = func() { must(d.Plane(sample.Data{Encoded: png}, imageField, Options{Channels: 3})) }
	}
	for name, run := range work {
		if n := testing.AllocsPerRun(5, run); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}
