package codec

import (
	"bytes"
	"fmt"

	"golang.org/x/image/tiff"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// TIFF tags.
const (
	tagBits        = 258
	tagCompression = 259
	tagPhotometric = 262
	tagFillOrder   = 266
	tagSamples     = 277
	tagPlanar      = 284
	tagFaxOptions  = 292
	tagPredictor   = 317
	tagExtra       = 338
)

// Values of tagPhotometric.
const (
	blackIsZero = 1
	rgbColour   = 2
	paletted    = 3
)

func isFax(tags directory) bool {
	compression := tags.value(tagCompression, 1)
	return compression == 3 || compression == 4
}

// tiffVariant names what x/image would misread, or refuse as if the file were corrupt.
func tiffVariant(tags directory) string {
	bits, listed := tags.find(tagBits, 1)
	samples, photometric := tags.value(tagSamples, max(listed, 1)), tags.value(tagPhotometric, 0)
	switch {
	case samples > 1 && tags.value(tagPlanar, 1) != 1:
		return "planar"
	case samples != max(listed, 1), photometric == rgbColour && (samples < 3 || samples > 4 || bits < 8):
		return fmt.Sprintf("%d bands of %d bits", samples, bits)
	case photometric == rgbColour && samples == 4 && tags.value(tagExtra, 0) == 0:
		return "a fourth band that is not alpha"
	case photometric == paletted && bits > 8:
		return "a palette of over 256 colours"
	case tags.value(tagPredictor, 1) > 2:
		return "floating-point predictor"
	case tags.value(tagPredictor, 1) == 2 && !usesPredictor(tags.value(tagCompression, 1)):
		return "a predictor without LZW or Deflate"
	case tags.value(tagFillOrder, 1) != 1 && !isFax(tags):
		return "reversed bit order"
	case isFax(tags) && (bits != 1 || photometric > blackIsZero || tags.value(tagFaxOptions, 0) != 0):
		return "this kind of fax compression"
	}
	return ""
}

// usesPredictor reports whether all readers agree on what a predictor means under the compression.
func usesPredictor(compression int) bool {
	return compression == 5 || compression == 8 || compression == 32946
}

func probeTIFF(b []byte) (Header, error) {
	tags := readDirectory(b)
	if variant := tiffVariant(tags); variant != "" {
		return Header{}, unsupported(TIFF, variant)
	}
	config, err := tiff.DecodeConfig(bytes.NewReader(b))
	if err != nil {
		return Header{}, libraryError(TIFF, err)
	}
	h := Header{Format: TIFF, Size: sample.Size{H: config.Height, W: config.Width}, Channels: 1}
	h.Bits, h.Orientation = tags.value(tagBits, 1), tags.value(tagOrientation, 1)
	if tags.value(tagPhotometric, 0) >= rgbColour {
		h.Channels = 3
	}
	return h, nil
}

func decodeTIFF(b []byte) (raster, error) {
	m, err := tiff.Decode(bytes.NewReader(b))
	r, err := libraryRaster(TIFF, m, err)
	tags := readDirectory(b)
	if err != nil || r.palette != nil || tags.value(tagBits, 1) != 1 {
		return r, err
	}
	// x/image widens single bits to 255, and takes a fax's "white" runs for white whatever the file says.
	var invert uint8
	if isFax(tags) && tags.value(tagPhotometric, 0) == blackIsZero {
		invert = 1
	}
	for i, v := range r.Pix {
		r.Pix[i] = v&1 ^ invert
	}
	r.bits = 1
	return r, nil
}
