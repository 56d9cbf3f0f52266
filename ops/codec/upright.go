package codec

import "github.com/shardfeed/shardfeed/ops/sample"

// upright undoes an EXIF orientation.
func (d *Decoder) upright(p sample.Plane, orientation int) sample.Plane {
	if orientation <= 1 {
		return p
	}
	// across and down are the steps in p's bytes for one pixel to the right and one row down in the result.
	size := p.C * p.Type.Size()
	h, w, across, down := p.H, p.W, size, p.Stride()
	if orientation >= 5 {
		h, w, across, down = w, h, down, across
	}
	origin := 0
	if orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7 {
		origin, across = origin+(w-1)*across, -across
	}
	if orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8 {
		origin, down = origin+(h-1)*down, -down
	}
	out := d.turned.plane(h, w, p.C, p.Type)
	const strip = 64 // Columns at a time, so that the source rows of a quarter turn stay in the CPU's cache.
	for x := 0; x < w; x += strip {
		for y := range h {
			gather(out.Row(y)[x*size:min(w, x+strip)*size], p.Pix, origin+y*down+x*across, across, size)
		}
	}
	return out
}

// gather fills dst with the pixels of the given size that lie step bytes apart in src.
func gather(dst, src []byte, from, step, size int) {
	switch size {
	case 1:
		for i := range dst {
			dst[i] = src[from+i*step]
		}
	case 3:
		for ; len(dst) >= 3; dst, from = dst[3:], from+step {
			*(*[3]byte)(dst) = [3]byte(src[from:])
		}
	default:
		for ; len(dst) > 0; dst, from = dst[size:], from+step {
			copy(dst[:size], src[from:])
		}
	}
}
