package codec

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/png"
	"slices"
	"testing"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// pngOf writes RGB pixels with the filters that image/png picks, and with alpha unless it is 255.
func pngOf(p sample.Plane, alpha byte) []byte {
	m := &image.NRGBA{Stride: 4 * p.W, Rect: image.Rect(0, 0, p.W, p.H)}
	for rgb := range slices.Chunk(p.Pix, 3) {
		m.Pix = append(append(m.Pix, rgb...), alpha)
	}
	var file bytes.Buffer
	must(0, png.Encode(&file, m))
	return file.Bytes()
}

func BenchmarkPlane(b *testing.B) {
	plain, frame := PlainJPEG(jpegOf(photo(1, 375, 500, 3, 25), 90)), photo(1, 720, 960, 3, 6)
	exif := append([]byte(exifPrefix), exifOf(binary.BigEndian, 6)...)
	labels, table := new(buffer).plane(720, 960, 3, sample.Uint8), &sample.Field{Kind: sample.Mask}
	for i := range labels.Pix {
		labels.Pix[i] = byte((i/3%960/70 + i/3/960/50) % 8 * (i%3 + 1))
	}
	for class := range byte(8) {
		table.Colors = append(table.Colors, [3]uint8{class, 2 * class, 3 * class})
	}
	deep := pngFile{w: 960, h: 720, bits: 16}
	for _, c := range []struct {
		name  string
		file  []byte
		field *sample.Field
	}{
		{"jpeg500x375", plain, imageField},
		{"jpeg500x375turned", slices.Concat(plain[:2], []byte{0xff, markerMetadata, 0, byte(2 + len(exif))}, exif, plain[2:]), imageField},
		{"png960x720", pngOf(frame, 255), imageField},
		{"png960x720alpha", pngOf(frame, 254), imageField},
		{"png960x720colourMask", pngOf(labels, 255), table},
		{"png960x720depth", deep.with(deflated(bytes.Repeat(append([]byte{1}, photo(1, 1, 960, 2, 3).Pix...), 720))), depthField},
	} {
		b.Run(c.name, func(b *testing.B) {
			var d Decoder
			defer d.Close()
			b.ReportAllocs()
			for b.Loop() {
				must(d.Plane(sample.Data{Encoded: c.file}, c.field, Options{Channels: 3, Upright: true}))
			}
		})
	}
}

// BenchmarkBareLibjpeg is the floor for BenchmarkPlane/jpeg500x375.
func BenchmarkBareLibjpeg(b *testing.B) {
	var j libjpeg
	p := photo(1, 375, 500, 3, 25)
	file := PlainJPEG(jpegOf(p, 90))
	for b.Loop() {
		must(0, j.decode(p, file, 0))
	}
}

func BenchmarkEncodeJPEG(b *testing.B) {
	var d Decoder
	var file []byte
	p := photo(1, 375, 500, 3, 25)
	for b.Loop() {
		file = must(d.EncodeJPEG(file[:0], p, 90))
	}
}

func BenchmarkJPEGRegionOfAQuarter(b *testing.B) {
	var d Decoder
	file := jpegOf(photo(1, 375, 500, 3, 25), 90)
	for b.Loop() {
		_, _, _, err := d.JPEGRegion(file, 120, 90, 250, 187)
		must(0, err)
	}
}
