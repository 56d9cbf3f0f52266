package codec

import (
	"bytes"
	"image/color"
	"image/png"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// These tests run with and without libdeflate, so they also show that both builds give the same bytes and verdicts.

// standardRGB decodes with image/png, and keeps the high byte of each colour without regard to alpha.
func standardRGB(file []byte) (rgb []byte, err error) {
	m, err := png.Decode(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	for i := range m.Bounds().Dx() * m.Bounds().Dy() {
		switch c := m.At(i%m.Bounds().Dx(), i/m.Bounds().Dx()).(type) {
		case color.NRGBA:
			rgb = append(rgb, c.R, c.G, c.B)
		case color.NRGBA64:
			rgb = append(rgb, byte(c.R>>8), byte(c.G>>8), byte(c.B>>8))
		default:
			r, g, b, _ := c.RGBA()
			rgb = append(rgb, byte(r>>8), byte(g>>8), byte(b>>8))
		}
	}
	return rgb, nil
}

// anyPNG returns a sound file of any colour type, depth and interlacing.
func anyPNG(seed uint64) []byte {
	r := rand.New(rand.NewPCG(seed, 0))
	layouts := [][2]byte{{0, 1}, {0, 2}, {0, 4}, {0, 8}, {0, 16}, {2, 8}, {2, 16}, {3, 1}, {3, 2}, {3, 4}, {3, 8}, {4, 8}, {4, 16}, {6, 8}, {6, 16}}
	layout, most := layouts[r.IntN(len(layouts))], []int{5, 60}[r.IntN(2)]
	f := pngFile{w: 1 + r.IntN(most), h: 1 + r.IntN(most), kind: layout[0], bits: layout[1], interlace: byte(r.IntN(2))}
	switch f.kind {
	case 3:
		f.extra = append(pngChunk("PLTE", photo(seed, 1, 1+r.IntN(1<<f.bits), 3, 255).Pix), pngChunk("tRNS", []byte{9})...)
	case 0, 2:
		f.extra = pngChunk("tRNS", make([]byte, 2+2*f.kind))
	}
	return f.with(deflated(f.noise(r)))
}

func TestEveryKindOfPNGAgreesWithTheStandardLibrary(t *testing.T) {
	var d Decoder // Shared, so that what one file leaves behind would show in the next.
	defer d.Close()
	for range 3 {
		rapid.Check(t, func(t *rapid.T) {
			file := anyPNG(rapid.Uint64().Draw(t, "seed"))
			got, err := d.Plane(sample.Data{Encoded: file}, imageField, Options{Channels: 3})
			if err != nil || !bytes.Equal(got.Pix, must(standardRGB(file))) {
				t.Fatalf("%+v: wrong pixels, or error %v", must(readPNGLayout(file)), err)
			}
		})
	}
}

func TestPNGDamageIsForgivenOnlyWhereNoPixelIsInDoubt(t *testing.T) {
	f := pngFile{w: 30, h: 20, bits: 8, kind: 2}
	rows := f.noise(rand.New(rand.NewPCG(1, 1)))
	stream := deflated(rows)
	sound := f.with(stream)
	flipped := func(b []byte, at int) []byte {
		b = slices.Clone(b)
		b[(at+len(b))%len(b)] ^= 8
		return b
	}
	noted := f
	noted.extra = flipped(pngChunk("tEXt", []byte("a\x00b")), -1)
	for name, file := range map[string][]byte{
		"a bad ancillary checksum": noted.with(stream),
		"no end":                   sound[:len(sound)-12],
		"no zlib checksum":         f.with(stream[:len(stream)-4]),
		"a trailer":                append(slices.Clone(sound), "trailer"...),
		"bytes after the stream":   f.with(append(slices.Clone(stream), 1, 2, 3)),
		"surplus rows":             f.with(deflated(append(slices.Clone(rows), rows[:91]...))),
	} {
		if got, err := decode(file, imageField); err != nil || !bytes.Equal(got.Pix, must(standardRGB(sound))) {
			t.Errorf("%s: wrong pixels, or error %v", name, err)
		}
	}
	for name, c := range map[string]struct {
		file  []byte
		words string
	}{
		"half":              {sound[:len(sound)/2], "truncated PNG"},
		"a missing row":     {f.with(deflated(rows[:len(rows)-91])), "truncated PNG"},
		"a flipped bit":     {f.with(flipped(stream, 500)), "corrupt PNG"},
		"a flipped width":   {flipped(sound, 19), "header is damaged"},
		"an unknown filter": {f.with(deflated(flipped(rows, 91))), "row 1 has the unknown filter"},
		"no palette":        {pngRow(3, nil, 0), "palette"},
		"three bits":        {pngFile{1, 1, 3, 0, 0, nil}.with(stream), "bit depth"},
	} {
		_, err := decode(c.file, imageField)
		wantBad(t, name, err, c.words)
	}
}
