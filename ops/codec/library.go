package codec

import (
	"errors"
	"fmt"
	"image"
	"image/color"

	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// libraryError words an error from the standard library or x/image as ours are.
func libraryError(f Format, err error) error {
	var feature tiff.UnsupportedError
	switch {
	case errors.As(err, &feature):
		return unsupported(f, string(feature))
	case errors.Is(err, bmp.ErrUnsupported):
		return unsupported(f, "compressed, 16-bit or with an unusual header")
	case isEnd(err):
		return truncated(f)
	}
	return corrupt(f, "%w", err)
}

// libraryRaster takes over the pixels of a freshly decoded image. It reads them by concrete type, because the generic
// accessors multiply by alpha.
func libraryRaster(f Format, m image.Image, err error) (raster, error) {
	if err != nil {
		return raster{}, libraryError(f, err)
	}
	plane := func(channels int, t sample.DType, pix []byte) sample.Plane {
		if t == sample.Uint16 {
			swapPairs(pix)
		}
		return sample.Plane{H: m.Bounds().Dy(), W: m.Bounds().Dx(), C: channels, Type: t, Pix: pix}
	}
	switch m := m.(type) {
	case *image.Paletted:
		return raster{Plane: plane(1, sample.Uint8, m.Pix), palette: paletteOf(m.Palette)}, nil
	case *image.Gray:
		return raster{Plane: plane(1, sample.Uint8, m.Pix)}, nil
	case *image.Gray16:
		return raster{Plane: plane(1, sample.Uint16, m.Pix)}, nil
	case *image.NRGBA:
		return raster{Plane: plane(4, sample.Uint8, m.Pix)}, nil
	case *image.NRGBA64:
		return raster{Plane: plane(4, sample.Uint16, m.Pix)}, nil
	case *image.RGBA:
		divideByAlpha(m.Pix)
		return raster{Plane: plane(4, sample.Uint8, m.Pix)}, nil
	case *image.RGBA64:
		p := plane(4, sample.Uint16, m.Pix)
		divideByAlpha(sample.View[uint16](p.Pix))
		return raster{Plane: p}, nil
	}
	return raster{}, unsupported(f, fmt.Sprintf("pixels of type %T", m))
}

func divideByAlpha[T uint8 | uint16](pix []T) {
	opaque := ^T(0)
	for ; len(pix) >= 4; pix = pix[4:] {
		if alpha := pix[3]; alpha != opaque {
			for c, v := range pix[:3] {
				pix[c] = T(uint32(min(v, alpha)) * uint32(opaque) / uint32(max(alpha, 1)))
			}
		}
	}
}

func paletteOf(colours color.Palette) *palette {
	p := new(palette)
	for i, c := range colours[:min(len(colours), len(p))] {
		r, g, b, _ := c.RGBA()
		p[i] = [3]uint8{uint8(r >> 8), uint8(g >> 8), uint8(b >> 8)}
	}
	return p
}
