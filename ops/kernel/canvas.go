package kernel

import "github.com/shardfeed/shardfeed/ops/sample"

// Target is where a window's canvas goes.
type Target struct {
	Pix []byte
	// ChannelStride is the number of bytes from one channel's plane to the next. Zero keeps channels interleaved.
	ChannelStride int
	// Norm converts an image to floats. Nil keeps the plane's type.
	Norm *Norm
	// Final says that nothing on this core will read the result soon, so that it may bypass the CPU's caches.
	Final bool
}

// minStreamBytes is the smallest canvas that bypasses the caches. Batches of smaller ones may fit in them.
const minStreamBytes = 16 << 10

// canvas writes bands of rows to a Target. When they must be converted or streamed, it stages each in a small buffer
// that stays in the first-level cache; otherwise a band is the target's own memory.
type canvas struct {
	Target
	planes   int // 3 when channels are separated, else 1
	channels int
	rowBytes int // in one plane, before conversion
	padding  []byte
	stream   bool
	stage    []byte // a band for each plane, or nil
}

var zeroPadding, maskPadding = []byte{0}, []byte{255, 0, 0, 0}

func (s *Scratch) newCanvas(dst Target, src sample.Plane, kind sample.Kind, w *Window, bandRows int) canvas {
	c := canvas{Target: dst, planes: 1, channels: src.C, padding: zeroPadding}
	if kind == sample.Mask {
		c.padding = maskPadding[:src.Type.Size()]
	}
	if src.C == 3 && dst.ChannelStride != 0 {
		c.planes = 3
	}
	c.rowBytes = w.CanvasW * src.C * src.Type.Size() / c.planes
	c.stream = dst.Final && canStream() && c.planes*c.rowBytes*w.CanvasH*c.growth() >= minStreamBytes
	if c.stream || dst.Norm != nil {
		c.stage = s.stage.take(c.planes * c.rowBytes * bandRows)
	}
	return c
}

// growth returns how many bytes of the target each byte of a band becomes.
func (c *canvas) growth() int {
	if c.Norm == nil {
		return 1
	}
	return c.Norm.dtype.Size()
}

// band returns where to draw the rows from y, and the distance between their planes (0 if there is only one).
func (c *canvas) band(y int) (rows, int) {
	band, plane := rows{c.Pix, y * c.rowBytes, c.rowBytes}, c.ChannelStride
	if c.stage != nil {
		band, plane = rows{c.stage, 0, c.rowBytes}, len(c.stage)/c.planes
	}
	if c.planes == 1 {
		plane = 0
	}
	return band, plane
}

// commit sends the n rows of band(y) on to the target.
func (c *canvas) commit(y, n int) {
	if c.stage == nil {
		return
	}
	for p := range c.planes {
		c.emit(p, y, c.stage[p*len(c.stage)/c.planes:][:n*c.rowBytes])
	}
}

// emit writes whole rows of one plane, starting with row y.
func (c *canvas) emit(plane, y int, src []byte) {
	dst := c.Pix[plane*c.ChannelStride+y*c.rowBytes*c.growth():][:len(src)*c.growth()]
	switch {
	case c.Norm != nil && c.channels > c.planes:
		c.Norm.convert(dst, src, &c.Norm.interleaved, c.stream)
	case c.Norm != nil:
		c.Norm.convert(dst, src, &c.Norm.planes[plane], c.stream)
	case c.stream:
		head := min(toLine(dst), len(dst))
		done := copy(dst[:head], src) + streamFast(dst[head:], src[head:])
		copy(dst[done:], src[done:])
	default:
		copy(dst, src)
	}
}

// pad fills the rows of the canvas that lie above and below what the window keeps, and leaves padding on both sides
// of every band to come.
func (c *canvas) pad(w *Window, bandRows int) {
	if c.stage == nil {
		for p := range c.planes {
			fill(c.Pix[p*c.ChannelStride:][:w.CanvasH*c.rowBytes], c.padding)
		}
		return
	}
	fill(c.stage, c.padding)
	spans := [2][2]int{{0, w.Y}, {w.Y + w.Keep.H, w.CanvasH}}
	if w.keepsNothing() {
		spans = [2][2]int{{0, w.CanvasH}}
	}
	for _, span := range spans {
		for y := span[0]; y < span[1]; y += bandRows {
			c.commit(y, min(bandRows, span[1]-y))
		}
	}
}
