package ops

import (
	"github.com/shardfeed/shardfeed/ops/kernel"
	"github.com/shardfeed/shardfeed/ops/sample"
)

// A picture is one frame of one field, part way along a chain: a plane, and a window on it that is not drawn yet.
//
// Geometric ops only edit the window. It is drawn into scratch when the next edit could not be expressed without
// changing a bit of the result, or when an op needs the pixels; the last window is drawn straight into the batch.
// A dry picture has no field and no pixels. It goes through the same ops to find sizes, frame order and boxes.
type picture struct {
	progress
	outline outline // dry pictures only
	random  random
	err     error

	scratch *Scratch
	depth   int
	buffers [2][]byte // planes alternate between them
	turn    int
	encoded []byte
	picked  picked
}

// progress is the part of a picture that a fork inherits.
type progress struct {
	field  *sample.Field
	plane  sample.Plane
	jpeg   []byte // when set, it stands for plane.Pix
	window kernel.Window
	owned  bool // whether plane.Pix is one of this picture's buffers

	seed       uint64
	frame      int // in the source
	at, length int // on the time axis so far
	part       int // of the op that is cutting it up
	repeat     int // of its view
}

func (p *picture) dry() bool { return p.field == nil }

func (p *picture) size() sample.Size { return sample.Size{H: p.window.CanvasH, W: p.window.CanvasW} }

// crop keeps r. Whatever of r lies outside the picture is padding.
func (p *picture) crop(r kernel.Rect) {
	w := &p.window
	w.Keep.X, w.Keep.W, w.X = cut(w.Keep.X, w.Keep.W, w.X-r.X, r.W, w.FlipX)
	w.Keep.Y, w.Keep.H, w.Y = cut(w.Keep.Y, w.Keep.H, w.Y-r.Y, r.H, w.FlipY)
	w.CanvasW, w.CanvasH = r.W, r.H
	switch {
	case w.Keep.W <= 0 || w.Keep.H <= 0:
		w.Keep, w.X, w.Y = kernel.Rect{}, 0, 0
	case !w.Resamples():
		// Cutting the source itself lets a later resize share this pass.
		w.Src = kernel.Rect{X: w.Src.X + w.Keep.X, Y: w.Src.Y + w.Keep.Y, W: w.Keep.W, H: w.Keep.H}
		w.W, w.H, w.Keep.X, w.Keep.Y = w.Keep.W, w.Keep.H, 0, 0
	}
	if p.dry() {
		p.outline.move(transform{1, 1, float64(-r.X), float64(-r.Y)}, p.size())
	}
}

// cut trims one axis of the kept rectangle, which now lies at the given place, to a canvas.
func cut(start, length, at, canvas int, flipped bool) (newStart, newLength, newAt int) {
	before, after := max(-at, 0), max(at+length-canvas, 0)
	if flipped {
		before, after = after, before
	}
	return start + before, length - before - after, max(at, 0)
}

func (p *picture) resize(size sample.Size, how resampling) {
	from := p.size()
	if size == from {
		return
	}
	if !size.Fits() {
		p.err = sample.Badf("a picture of %v would become %v, and the limit is %d pixels; crop it first, or use resize or letterbox",
			from, size, sample.MaxPixels)
		return
	}
	if !p.onlyCropped() {
		p.flush()
	}
	src := p.window.Src
	p.window = kernel.Whole(size.H, size.W)
	p.window.Src, p.window.Filter, p.window.Antialias = src, how.filter, how.antialias
	if p.dry() {
		p.outline.move(transform{sx: float64(size.W) / float64(from.W), sy: float64(size.H) / float64(from.H)}, size)
	}
}

func (p *picture) flip(vertical bool) {
	w := &p.window
	mirror := transform{sx: -1, sy: 1, tx: float64(w.CanvasW)}
	if vertical {
		mirror = transform{sx: 1, sy: -1, ty: float64(w.CanvasH)}
		w.FlipY, w.Y = !w.FlipY, w.CanvasH-w.Y-w.Keep.H
	} else {
		w.FlipX, w.X = !w.FlipX, w.CanvasW-w.X-w.Keep.W
	}
	if p.dry() {
		p.outline.move(mirror, p.size())
	}
}

// onlyCropped reports whether the picture is just the source rectangle of its window.
func (p *picture) onlyCropped() bool {
	w := &p.window
	return !w.Resamples() && !w.FlipX && !w.FlipY && w.Keep.W == w.CanvasW && w.Keep.H == w.CanvasH
}

// pixels returns the picture as a plane that must not be written to.
func (p *picture) pixels() sample.Plane {
	if p.jpeg != nil || !p.onlyCropped() || p.size() != (sample.Size{H: p.plane.H, W: p.plane.W}) {
		p.flush()
	}
	return p.plane
}

// edit returns the picture as a plane to change in place.
func (p *picture) edit() sample.Plane {
	if p.pixels(); !p.owned {
		p.flush()
	}
	return p.plane
}

// redraw returns the picture as it was, and a plane of the given size that the caller must fill to replace it.
func (p *picture) redraw(size sample.Size) (old, fresh sample.Plane) {
	old = p.pixels()
	p.adopt(p.spare(size), size)
	return old, p.plane
}

// flush ends a pass: it draws the window into scratch and starts a new one on the result.
func (p *picture) flush() {
	plane := p.spare(p.size())
	if !p.dry() {
		p.draw(kernel.Target{Pix: plane.Pix})
	}
	p.adopt(plane, p.size())
}

func (p *picture) adopt(plane sample.Plane, size sample.Size) {
	p.plane, p.jpeg, p.owned, p.window = plane, nil, true, kernel.Whole(size.H, size.W)
}

// spare returns a plane in the buffer that the picture is not using.
func (p *picture) spare(size sample.Size) sample.Plane {
	if p.dry() {
		return sample.Plane{}
	}
	plane := sample.Plane{H: size.H, W: size.W, C: p.plane.C, Type: p.plane.Type}
	p.turn ^= 1
	plane.Pix = grow(&p.buffers[p.turn], plane.H*plane.Stride())
	return plane
}

// draw writes the picture to dst, and leaves it as it was.
func (p *picture) draw(dst kernel.Target) {
	if p.jpeg == nil {
		p.scratch.kernel.Draw(dst, p.plane, p.field, &p.window)
		return
	}
	src := p.window.Src
	region, x, y, err := p.scratch.Decoder.JPEGRegion(p.jpeg, src.X, src.Y, src.W, src.H)
	if err != nil {
		p.err = err
		return
	}
	p.window.Src.X, p.window.Src.Y = src.X-x, src.Y-y
	p.scratch.kernel.Draw(dst, region, p.field, &p.window)
	p.window.Src = src
}

// settle does the costly part of the window now, so that the forks to come share it.
func (p *picture) settle() {
	if p.jpeg != nil || p.window.Resamples() {
		p.flush()
	}
}

// fork returns a copy that goes its own way and never writes to p's pixels. It lasts until p's next fork.
func (p *picture) fork() *picture {
	child := p.scratch.picture(p.depth + 1)
	child.progress, child.owned, child.err = p.progress, false, p.err
	if p.dry() {
		child.outline = outline{p.outline.transform, append(child.outline.boxes[:0], p.outline.boxes...)}
	}
	return child
}
