package codec

import (
	"bytes"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// Format is a kind of file, spelt as messages name it.
type Format string

// The formats that can be decoded.
const (
	JPEG   Format = "JPEG"
	PNG    Format = "PNG"
	GIF    Format = "GIF"
	WebP   Format = "WebP"
	TIFF   Format = "TIFF"
	BMP    Format = "BMP"
	Netpbm Format = "PGM or PPM"
	NPY    Format = ".npy"
)

// Header is what a file says of its picture.
type Header struct {
	Format Format
	// Size is as stored, before any orientation.
	Size sample.Size
	// Channels is 1 for grey and 3 for colour. Alpha is not counted.
	Channels int
	// Bits is the width of one stored value.
	Bits int
	// Orientation is EXIF's number, from 1 (upright) to 8. From 5 on, height and width change places.
	Orientation int

	// cmyk marks a JPEG of four inks.
	cmyk bool
}

// Upright returns the size after the orientation is applied.
func (h Header) Upright() sample.Size {
	if h.Orientation >= 5 {
		return sample.Size{H: h.Size.W, W: h.Size.H}
	}
	return h.Size
}

// Probe recognises a file by its bytes and reads its header. It refuses a picture that is past the limits.
func Probe(encoded []byte) (h Header, err error) {
	defer badOnPanic(&err)
	switch b := encoded; {
	case at(b, 0, "\xff\xd8\xff"):
		h, err = probeJPEG(b)
	case at(b, 0, pngSignature):
		h, err = probePNG(b)
	case at(b, 0, "GIF87a"), at(b, 0, "GIF89a"):
		h, err = probeGIF(b)
	case at(b, 0, "RIFF") && at(b, 8, "WEBP"):
		h, err = probeWebP(b)
	case at(b, 0, "II*\x00"), at(b, 0, "MM\x00*"):
		h, err = probeTIFF(b)
	case at(b, 0, "BM") && at(b, 15, "\x00\x00\x00"):
		h, err = probeBMP(b)
	case isNetpbm(b):
		h, _, err = readNetpbm(b)
	case at(b, 0, npySignature):
		h, err = probeNPY(b)
	default:
		err = unrecognised(b, "JPEG, PNG, GIF, WebP, TIFF, BMP or PPM")
	}
	if err != nil {
		return Header{}, err
	}
	if h.Orientation < 1 || h.Orientation > 8 {
		h.Orientation = 1
	}
	return h, h.checkSize(len(encoded))
}

// at reports whether b holds text at the offset.
func at(b []byte, offset int, text string) bool {
	return len(b) >= offset+len(text) && string(b[offset:offset+len(text)]) == text
}

const (
	maxSide = 1 << 18
	// Some formats can describe any flat picture in a few bytes. Past smallPixels, a file must be of a plausible
	// length, so that a tiny one cannot claim gigabytes. No PNG or GIF can be as dense as maxPixelsPerByte.
	smallPixels      = 1 << 24
	maxPixelsPerByte = 1 << 14
)

func (h Header) checkSize(fileBytes int) error {
	w, pixels := h.Size.W, h.Size.W*h.Size.H
	switch {
	case w <= 0 || h.Size.H <= 0:
		return corrupt(h.Format, "its size is %dx%d pixels", w, h.Size.H)
	case w > maxSide || h.Size.H > maxSide || pixels > sample.MaxPixels:
		return sample.Badf("%s of %dx%d pixels is past the limit of %d pixels and %d a side: shrink it or cut it into tiles",
			h.Format, w, h.Size.H, sample.MaxPixels, maxSide)
	case pixels > smallPixels && pixels/maxPixelsPerByte > fileBytes:
		return sample.Badf("%s of %d bytes claims %dx%d pixels, past the limit of %d pixels a byte: if it is sound, save it as PNG",
			h.Format, fileBytes, w, h.Size.H, maxPixelsPerByte)
	}
	return nil
}

// foreign lists files that turn up among images, with what to tell the user.
var foreign = []struct {
	offset          int
	signature, name string
}{
	{4, "ftyphei", "HEIC"}, {4, "ftyphev", "HEIC"}, {4, "ftypavi", "AVIF"}, {4, "ftypmif1", "HEIF (HEIC or AVIF)"},
	{4, "ftypmsf1", "HEIF (HEIC or AVIF)"}, {4, "ftyp", "MP4 or QuickTime"},
	{0, "\xff\x0a", "JPEG XL"}, {4, "JXL ", "JPEG XL"}, {4, "jP  ", "JPEG 2000"}, {0, "\xff\x4f\xff\x51", "JPEG 2000"},
	{0, "II+\x00", "BigTIFF"}, {0, "MM\x00+", "BigTIFF"}, {0, "\x76\x2f\x31\x01", "OpenEXR"}, {0, "8BPS", "Photoshop"},
	{128, "DICM", "DICOM"}, {0, "%PDF", "PDF"}, {0, "qoif", "QOI"}, {0, "\x00\x00\x01\x00", "ICO"},
	{0, "Pf\n", "PFM"}, {0, "PF\n", "PFM"},
	{0, "PK\x03\x04", "ZIP (or .npz)"}, {0, "\x1f\x8b", "gzip"},
}

// unrecognised explains a file that is in none of the wanted formats.
func unrecognised(b []byte, wanted string) error {
	for _, f := range foreign {
		if at(b, f.offset, f.signature) {
			return sample.Badf("unsupported format %s: convert it to %s", f.name, wanted)
		}
	}
	start := b[:min(len(b), 512)]
	switch text := bytes.TrimLeft(start, "\ufeff \t\r\n"); {
	case len(b) == 0:
		return sample.Badf("unsupported: the file is empty; copy or download it again")
	case at(b, 0, "version https://git-lfs"):
		return sample.Badf("unsupported: this is a Git LFS pointer, not the file itself; run `git lfs pull`")
	case at(text, 0, "<") && bytes.Contains(text, []byte("<svg")):
		return sample.Badf("unsupported format SVG: convert it to %s", wanted)
	case at(text, 0, "<"):
		return sample.Badf("unsupported: this is an HTML or XML page, probably from a failed download; download it again")
	}
	return sample.Badf("unsupported format: the file starts with %q and is not %s", start[:min(len(start), 12)], wanted)
}

func corrupt(f Format, format string, args ...any) error {
	return sample.Badf("corrupt "+string(f)+": "+format, args...)
}

func truncated(f Format) error {
	return sample.Badf("truncated %s: the file ends before its data does; copy or download it again", f)
}

func unsupported(f Format, variant string) error {
	return sample.Badf("unsupported %s (%s): convert it to PNG or ordinary JPEG", f, variant)
}
