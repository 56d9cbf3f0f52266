package ops

import (
	"math"

	"github.com/shardfeed/shardfeed/ops/kernel"
	"github.com/shardfeed/shardfeed/ops/kernel/augment"
	"github.com/shardfeed/shardfeed/ops/sample"
)

// warping holds the parameters of every op that rotates, shears or shifts.
type warping struct {
	Interpolation string `json:"interpolation" default:"nearest" enum:"nearest,bilinear" help:"How images are read when they move. Masks always use nearest, and depth and mattes bilinear."`
	Fill          color  `json:"fill" default:"0" min:"0" max:"255" help:"What a move uncovers in images: a level from 0 to 255, or [red, green, blue]. Masks get 255, and depth and mattes 0."`
}

// warp moves the picture by m, and keeps its size.
func (w *warping) warp(p *picture, m augment.Affine) {
	size := p.size()
	if m == (augment.Affine{XX: 1, X: math.Round(m.X), YY: 1, Y: math.Round(m.Y)}) && w.Fill == (color{}) {
		p.crop(kernel.Rect{X: -int(m.X), Y: -int(m.Y), W: size.W, H: size.H}) // A plain shift needs no pass of its own.
		return
	}
	if p.dry() {
		p.outline.warp(m, size)
		return
	}
	switch old, fresh := p.redraw(size); p.field.Kind {
	case sample.Image:
		fill := w.Fill.on(old.C)
		p.scratch.augment.Warp(fresh, old, m, w.Interpolation == "bilinear", fill[:old.C])
	case sample.Mask:
		fill := [4]byte{255}
		p.scratch.augment.Warp(fresh, old, m, false, fill[:old.Type.Size()])
	default:
		augment.WarpFloats(fresh, old, m, p.field.Kind == sample.Depth && len(p.field.Invalid) > 0)
	}
}

// warp replaces each box by the one around its moved corners.
func (o *outline) warp(m augment.Affine, size sample.Size) {
	if m.XY == 0 && m.YX == 0 {
		o.move(transform{m.XX, m.YY, m.X, m.Y}, size)
		return
	}
	// No transform describes a rotation or a shear. It keeps the scale, which areas need, and NaN shows the rest is lost.
	scale := math.Sqrt(math.Abs(m.Determinant()))
	o.transform = transform{o.transform.sx * scale, o.transform.sy * scale, math.NaN(), math.NaN()}
	for i, b := range o.boxes {
		ax, ay := m.Point(b.x1, b.y1)
		bx, by := m.Point(b.x2, b.y1)
		cx, cy := m.Point(b.x1, b.y2)
		dx, dy := m.Point(b.x2, b.y2)
		o.boxes[i] = box{min(ax, bx, cx, dx), min(ay, by, cy, dy), max(ax, bx, cx, dx), max(ay, by, cy, dy), b.row}
	}
	o.clip(size)
}

// rotation is torchvision's matrix: it shears, turns clockwise and scales. Angles are in degrees.
func rotation(angle, shearX, shearY, scale float64) augment.Affine {
	sin, cos := sincos(angle)
	sinX, cosX := sincos(shearX)
	_, cosY := sincos(shearY)
	sinLess, cosLess := sincos(angle - shearY)
	a, c, tan := cosLess/cosY, sinLess/cosY, sinX/cosX
	return augment.Affine{XX: a * scale, XY: -(float64(a*tan) + sin) * scale, YX: c * scale, YY: (cos - float64(c*tan)) * scale}
}

// sincos stands in for math's, whose last bit varies by CPU. It takes degrees, and is exact at right angles.
func sincos(degrees float64) (sin, cos float64) {
	quarters := math.Round(degrees / 90)
	x := (degrees - float64(90*quarters)) * (math.Pi / 180)
	sin, cos = 1, 1
	for n := 16.0; n > 0; n -= 2 {
		sin, cos = 1-sin*x*x/(n*(n+1)), 1-cos*x*x/(n*(n-1))
	}
	sin = float64(sin * x)
	for range int(quarters) & 3 {
		sin, cos = cos, -sin
	}
	return sin, cos
}
