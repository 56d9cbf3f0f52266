// Package kernel moves pixels: it resamples a window of a plane and stores it in its final layout and type.
//
// Every assembly routine has a plain Go twin that gives the same bytes.
package kernel

// Filter is a resampling kernel.
type Filter uint8

// The filters.
const (
	Bilinear Filter = iota
	Bicubic
	Lanczos3
	Nearest
)

// Rect is a rectangle of pixels.
type Rect struct{ X, Y, W, H int }

// Window is one pass over a plane. Its steps apply in the order of the fields, and the result equals, bit for bit,
// that of doing each step in a pass of its own.
type Window struct {
	// Src is cut from the plane, and must lie inside it. No pixel outside it is read.
	Src Rect

	// W and H are the size that Src is resampled to. When they are Src's own, nothing is resampled.
	W, H      int
	Filter    Filter
	Antialias bool

	// Keep is cut from the resampled picture, and must lie inside it. It may be empty.
	Keep Rect

	// FlipX mirrors what was kept left to right, and FlipY top to bottom.
	FlipX, FlipY bool

	// The result lies at (X, Y), wholly inside a padded canvas of CanvasW by CanvasH pixels.
	X, Y             int
	CanvasW, CanvasH int
}

// Whole returns the window that copies a plane of the given size.
func Whole(h, w int) Window {
	all := Rect{W: w, H: h}
	return Window{Src: all, W: w, H: h, Keep: all, CanvasW: w, CanvasH: h}
}

// Resamples reports whether the window changes the scale.
func (w *Window) Resamples() bool { return w.W != w.Src.W || w.H != w.Src.H }
