package kernel

// arrangement says how the pixels of a row are rearranged on their way to the canvas.
type arrangement struct {
	pixel  int // bytes: 1, 3 or 4
	mirror bool
	plane  int // bytes between the planes of three separated channels, or 0 to keep them interleaved
}

func (a arrangement) copies() bool { return !a.mirror && a.plane == 0 }

// arrange moves n rows of the given width in pixels.
func (a arrangement) arrange(dst, src rows, width, n int) {
	switch {
	case a.copies():
		for i := range n {
			copy(dst.row(i, width*a.pixel), src.row(i, width*a.pixel))
		}
	case !arrangeFast(a, dst, src, width, n):
		a.shuffle(dst, src, width, n)
	}
}

func (a arrangement) shuffle(dst, src rows, width, n int) {
	across, between := a.pixel, 1 // bytes of dst from pixel to pixel, and from channel to channel
	if a.plane != 0 {
		across, between = 1, a.plane
	}
	first := 0
	if a.mirror {
		first, across = (width-1)*across, -across
	}
	for i := range n {
		in := src.row(i, width*a.pixel)
		for c := range a.pixel {
			to := dst.at + i*dst.stride + first + c*between
			for from := c; from < len(in); from += a.pixel {
				dst.pix[to] = in[from]
				to += across
			}
		}
	}
}
