package codec

import (
	"bytes"
	"encoding/binary"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/shardfeed/shardfeed/ops/sample"
)

func TestMasks(t *testing.T) {
	red, green, blue := []byte{200, 0, 0}, []byte{0, 200, 0}, []byte{0, 0, 200}
	table := &sample.Field{Kind: sample.Mask, Colors: [][3]uint8{{}, [3]uint8(red), [3]uint8(green)}, Stray: 255}
	colours := func(list ...[]byte) []byte { return pngChunk("PLTE", slices.Concat(list...)) }
	for name, c := range map[string]struct {
		file  []byte
		field *sample.Field
		want  []byte
	}{
		"two bits":            {pngFile{4, 1, 2, 0, 0, nil}.with(deflated([]byte{0, 0b00_01_10_11})), maskField, []byte{0, 1, 2, 3}},
		"indices":             {pngRow(3, colours(green, red), 1, 0), maskField, []byte{1, 0}},
		"grey with alpha":     {pngRow(4, nil, 7, 0, 9, 255), maskField, []byte{7, 9}},
		"colours":             {pngRow(2, nil, slices.Concat(green, blue, red)...), table, []byte{2, 255, 1}},
		"colours with alpha":  {pngRow(6, nil, 0, 200, 0, 9, 200, 0, 0, 9), table, []byte{2, 1}},
		"numbers as RGB":      {pngRow(2, nil, 2, 2, 2, 0, 0, 0, 255, 255, 255), table, []byte{2, 0, 255}},
		"a reordered palette": {pngRow(3, colours(green, red), 0, 1), table, []byte{2, 1}},
		"a foreign palette":   {pngRow(3, colours(blue, blue), 0, 1), table, []byte{0, 1}},
		"long runs": {pngRow(2, nil, slices.Concat(bytes.Repeat(red, 29), green, bytes.Repeat(red, 9))...), table,
			slices.Concat(bytes.Repeat([]byte{1}, 29), []byte{2}, bytes.Repeat([]byte{1}, 9))},
		"sixteen bits": {pngFile{2, 1, 16, 0, 0, nil}.with(deflated([]byte{0, 1, 2, 255, 255})), maskField, sample.Bytes([]int32{258, 65535})},
		"int64":        {npyOf("<i8", "False", "(1, 2)", sample.Bytes([]int64{-1, 70000})), maskField, sample.Bytes([]int32{-1, 70000})},
	} {
		if got, err := decode(c.file, c.field); err != nil || !bytes.Equal(got.Pix, c.want) {
			t.Errorf("%s: got %v and error %v, want %v", name, got.Pix, err, c.want)
		}
	}
}

func TestDepthIsScaledAndInvalidValuesBecomeZero(t *testing.T) {
	file := npyOf("<f4", "False", "(1, 4)", sample.Bytes([]float32{8, 0.1, float32(math.NaN()), -2}))
	got := must(decode(file, &sample.Field{Kind: sample.Depth, Scale: 0.5, Invalid: []float64{0.1}}))
	if values := sample.View[float32](got.Pix); !slices.Equal(values, []float32{4, 0, 0, -1}) {
		t.Error(values)
	}
}

func TestLargeSixteenBitDepthFollowsEachFieldsSettings(t *testing.T) {
	stored := make([]uint16, depthLevels)
	for v := range stored {
		stored[v] = uint16(v)
	}
	data := sample.Data{Encoded: npyOf("<u2", "False", "(256, 256)", sample.Bytes(stored))}
	var d Decoder
	for _, f := range []sample.Field{{Scale: 0.001}, {Scale: 0.001, Invalid: []float64{65535}}, {Scale: 2, Invalid: []float64{65535}}} {
		f.Kind = sample.Depth
		for v, got := range sample.View[float32](must(d.Plane(data, &f, Options{})).Pix) {
			want := float32(float64(v) * f.Scale)
			if v == 65535 && f.Invalid != nil {
				want = 0
			}
			if got != want {
				t.Fatalf("%d is %v, not %v, with %+v", v, got, want, f)
			}
		}
	}
}

func TestHalfFloats(t *testing.T) {
	got := must(decode(npyOf("<f2", "False", "(1, 4)", sample.Bytes([]uint16{0x3c00, 0xc100, 1, 0x7c00})), depthField))
	if values := sample.View[float32](got.Pix); !slices.Equal(values, []float32{1, -2.5, 0x1p-24, float32(math.Inf(1))}) {
		t.Error(values)
	}
}

func TestValuesThatDoNotSuitTheKindAreRefused(t *testing.T) {
	colour, fractions := pngRow(2, nil, 5, 5, 5, 1, 2, 3), npyOf("<f4", "False", "(1, 2)", sample.Bytes([]float32{0, 2.5}))
	for _, c := range []struct {
		file  []byte
		field *sample.Field
		words string
	}{
		{colour, maskField, "in colour at x=1, y=0"}, {colour, depthField, "in colour at x=1, y=0"},
		{fractions, maskField, "value 2.5 at x=1"}, {fractions, matteField, "value 2.5 at x=1"},
		{fractions, imageField, "unsupported image of type float32"},
		{npyOf("|u1", "False", "(2,)", []byte{1, 2}), imageField, "unsupported shape"},
	} {
		_, err := decode(c.file, c.field)
		wantBad(t, c.field.Kind.String(), err, c.words)
	}
}

func TestEachOrientation(t *testing.T) {
	for number, want := range []string{"abcdef", "abcdef", "cbafed", "fedcba", "defabc", "adbecf", "daebfc", "fcebda", "cfbead", "abcdef"} {
		for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
			file := pngFile{3, 2, 8, 0, 0, pngChunk("eXIf", exifOf(order, uint16(number)))}.with(deflated([]byte("\x00abc\x00def")))
			got := must(decode(file, maskField))
			if string(got.Pix) != want || must(Probe(file)).Upright() != (sample.Size{H: got.H, W: got.W}) {
				t.Errorf("%d, %v: got %q in %d rows, want %q", number, order, got.Pix, got.H, want)
			}
		}
	}
}

func TestArraysComeOutLittleEndianAndRowMajor(t *testing.T) {
	want := sample.Tensor{Type: sample.Uint16, Shape: sample.Shape{2, 1, 3}, Bytes: sample.Bytes([]uint16{1, 2, 3, 4, 5, 6})}
	for name, file := range map[string][]byte{
		"plain":      npyOf("<u2", "False", "(2, 1, 3)", want.Bytes),
		"Python 2":   npyOf("<u2", "False", "(2L, 1L, 3L)", want.Bytes),
		"big-endian": npyOf(">u2", "False", "(2, 1, 3)", []byte{0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6}),
		"Fortran":    npyOf("<u2", "True", "(2, 1, 3)", sample.Bytes([]uint16{1, 4, 2, 5, 3, 6})),
	} {
		if got, err := new(Decoder).Tensor(sample.Data{Encoded: file}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v and error %v", name, got, err)
		}
	}
	for words, file := range map[string][]byte{
		`elements of type "|O"`:  npyOf("|O", "False", "(1,)", want.Bytes),
		`elements of type "<c8"`: npyOf("<c8", "False", "(1,)", want.Bytes),
		"truncated":              npyOf("<u2", "False", "(2000000000, 2000000000, 2000000000)", want.Bytes),
		"its shape is (-1,)":     npyOf("<u2", "False", "(-1,)", want.Bytes),
		"ZIP (or .npz)":          []byte("PK\x03\x04"),
	} {
		_, err := new(Decoder).Tensor(sample.Data{Encoded: file})
		wantBad(t, words, err, words)
	}
}
