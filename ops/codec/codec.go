// Package codec turns the bytes of a file into a plane or a tensor, and a plane into a JPEG.
//
// Each format decodes to a raster, which holds the values as stored. The field's kind then says what they mean.
// Input that cannot be decoded gives an error from sample.Badf, never a panic. This is the only package that uses cgo.
package codec

import (
	"runtime"

	"github.com/shardfeed/shardfeed/ops/kernel/unfilter"
	"github.com/shardfeed/shardfeed/ops/sample"
)

// Version names everything that decoded pixels depend on. Raise its first number whenever a file would decode
// differently, as after an upgrade of x/image that changes a result.
var Version = "1 libjpeg-turbo/" + libjpegVersion() + " " + runtime.Version()

// Options say how a plane is delivered.
type Options struct {
	// Channels is 1 or 3 for an image, or 0 for the file's own count. Other kinds always have one.
	Channels int
	// Upright applies the file's EXIF orientation.
	Upright bool
}

// Decoder holds the buffers of one goroutine. The zero value is ready to use.
// A result is valid until the next call, may be a view of the input, and must not be written to.
type Decoder struct {
	// Each stage has its own buffer, so that none overwrites its input.
	stream, filtered, pass, unpacked, stored, converted, turned buffer

	inflater inflater
	unfilter unfilter.Scratch
	colors   colorTable
	depths   depthTable
	jpeg     libjpeg
}

// Close frees the buffers. The Decoder may be used again.
func (d *Decoder) Close() {
	d.inflater.close()
	*d = Decoder{}
}

// raster is a picture as its file stores it. C counts alpha too: 2 is grey with alpha, and 4 is RGB with alpha.
type raster struct {
	sample.Plane
	// bits is 1, 2 or 4 where a byte holds a narrower value, and otherwise 0.
	bits int
	// palette is set when the values are indices.
	palette *palette
	// opacity is the alpha of the first indices. The others are opaque.
	opacity []uint8
}

type palette [256][3]uint8

// Plane decodes an image, mask, depth map or matte from a picture file, an .npy file or a tensor.
func (d *Decoder) Plane(data sample.Data, f *sample.Field, o Options) (p sample.Plane, err error) {
	defer badOnPanic(&err)
	r, header, err := d.raster(data, f.Kind == sample.Image && o.Channels == 3)
	if err != nil {
		return p, err
	}
	switch f.Kind {
	case sample.Mask:
		p, err = d.mask(r, f)
	case sample.Depth:
		p, err = d.depth(r, f)
	case sample.Matte:
		p, err = d.matte(r)
	default:
		if o.Channels == 0 {
			o.Channels = header.Channels
		}
		p, err = d.image(r, o.Channels)
	}
	if err == nil && o.Upright {
		p = d.upright(p, header.Orientation)
	}
	return p, err
}

// raster decodes data. wantRGB is a hint that saves a pass where the decoder can widen grey itself.
func (d *Decoder) raster(data sample.Data, wantRGB bool) (r raster, h Header, err error) {
	if data.Tensor.Type != 0 {
		return tensorRaster(data.Tensor)
	}
	b := data.Encoded
	if h, err = Probe(b); err != nil {
		return r, h, err
	}
	switch h.Format {
	case JPEG:
		r, err = d.decodeJPEG(b, h, wantRGB)
	case PNG:
		r, err = d.decodePNG(b)
	case GIF:
		r, err = d.decodeGIF(b)
	case WebP:
		r, err = d.decodeWebP(b, h.Size)
	case TIFF:
		r, err = decodeTIFF(b)
	case BMP:
		r, err = decodeBMP(b)
	case Netpbm:
		r, err = d.decodeNetpbm(b)
	case NPY:
		if data.Tensor, err = d.Tensor(data); err == nil {
			return tensorRaster(data.Tensor)
		}
	}
	return r, h, err
}

// badOnPanic keeps a decoder's fault on one hostile file from ending the daemon.
// It lets a memory fault through, since that is about the mapping which holds the bytes, and its owner handles it.
func badOnPanic(err *error) {
	switch cause := recover(); cause.(type) {
	case nil:
	case interface{ Addr() uintptr }:
		panic(cause)
	default:
		*err = sample.Badf("corrupt file: the decoder stopped with %q", cause)
	}
}
