package codec

import (
	"encoding/binary"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// image gives what Pillow's convert("RGB") or convert("L") does, except that 16-bit grey is scaled, not clipped.
func (d *Decoder) image(r raster, channels int) (sample.Plane, error) {
	if r.Type != sample.Uint8 && r.Type != sample.Uint16 {
		return sample.Plane{}, sample.Badf("unsupported image of type %s: save it as uint8, or give the field the kind array", r.Type)
	}
	if r.palette == nil && r.bits != 0 {
		r.palette = greyRamp(r.bits)
	}
	if r.Type == sample.Uint8 && r.C == channels && r.palette == nil {
		return r.Plane, nil
	}
	out := d.converted.plane(r.H, r.W, channels, sample.Uint8)
	// The high byte of a value is its last.
	size := r.Type.Size()
	src, step, dst := r.Pix[size-1:], r.C*size, out.Pix
	switch {
	case r.palette != nil && channels == 1:
		for i, v := range src {
			dst[i] = luma(r.palette[v][0], r.palette[v][1], r.palette[v][2])
		}
	case r.palette != nil:
		r.palette.expand(dst, src)
	case r.C < 3 && channels == 1:
		gather(dst, src, 0, step, 1)
	case r.C < 3:
		for i := 0; len(dst) >= 3; dst, i = dst[3:], i+step {
			dst[0], dst[1], dst[2] = src[i], src[i], src[i]
		}
	case channels == 1:
		for i := range dst {
			dst[i] = luma(src[i*step], src[i*step+size], src[i*step+2*size])
		}
	case size == 1:
		dropAlpha(dst, src)
	default:
		for i := 0; len(dst) >= 3; dst, i = dst[3:], i+step {
			dst[0], dst[1], dst[2] = src[i], src[i+2], src[i+4]
		}
	}
	return out, nil
}

// expand writes the colour of each index. Each store of four bytes is partly overwritten by the next.
func (p *palette) expand(dst, indices []byte) {
	var packed [len(p)]uint32
	for i := range packed {
		packed[i] = packColour(p[i][:])
	}
	last := len(indices) - 1
	for i, index := range indices[:last] {
		binary.LittleEndian.PutUint32(dst[3*i:3*i+4], packed[index])
	}
	copy(dst[3*last:], p[indices[last]][:])
}

// dropAlpha turns RGBA into RGB, two pixels at a time.
func dropAlpha(dst, src []byte) {
	for ; len(dst) >= 8 && len(src) >= 8; dst, src = dst[6:], src[8:] {
		pair := binary.LittleEndian.Uint64(src)
		binary.LittleEndian.PutUint64(dst, pair&0xffffff|pair>>32<<24)
	}
	gather(dst, src, 0, 4, 3)
}

// aside is image for a caller that goes on to convert the result: it leaves d.converted free.
func (d *Decoder) aside(r raster, channels int) (sample.Plane, error) {
	p, err := d.image(r, channels)
	d.converted, d.pass = d.pass, d.converted
	return p, err
}

// luma is ITU-R 601 with Pillow's rounding.
func luma(r, g, b uint8) uint8 {
	return uint8((19595*uint32(r) + 38470*uint32(g) + 7471*uint32(b) + 1<<15) >> 16)
}

// greyRamp spreads values of a few bits over 0 to 255.
func greyRamp(bits int) *palette {
	p, top := new(palette), 1<<bits-1
	for i := range top + 1 {
		v := uint8(i * 255 / top)
		p[i] = [3]uint8{v, v, v}
	}
	return p
}

func isGrey(c [3]uint8) bool { return c[0] == c[1] && c[1] == c[2] }

func (p *palette) grey() bool {
	for _, c := range p {
		if !isGrey(c) {
			return false
		}
	}
	return true
}
