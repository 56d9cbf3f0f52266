package codec

import (
	"bytes"
	"encoding/binary"
	"image/color"

	"golang.org/x/image/bmp"

	"github.com/shardfeed/shardfeed/ops/sample"
)

func probeBMP(b []byte) (Header, error) {
	config, err := bmp.DecodeConfig(bytes.NewReader(b))
	if err != nil {
		return Header{}, libraryError(BMP, err)
	}
	pixelBits := int(binary.LittleEndian.Uint16(b[28:]))
	h := Header{Format: BMP, Size: sample.Size{H: config.Height, W: config.Width}, Channels: 3, Bits: min(pixelBits, 8)}
	// BMP has no grey type but a grey palette.
	if colours, ok := config.ColorModel.(color.Palette); ok && paletteOf(colours).grey() {
		h.Channels = 1
	}
	if err := h.checkSize(len(b)); err != nil {
		return h, err
	}
	if config.Width*config.Height*pixelBits/8 > len(b) {
		return h, truncated(BMP)
	}
	return h, nil
}

func decodeBMP(b []byte) (raster, error) {
	m, err := bmp.Decode(bytes.NewReader(b))
	return libraryRaster(BMP, m, err)
}
