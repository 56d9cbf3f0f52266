package ops

import (
	"math"

	"github.com/shardfeed/shardfeed/ops/kernel/augment"
	"github.com/shardfeed/shardfeed/ops/sample"
)

// The changes that rand_augment and trivial_augment choose from. Those up to doRotate move every kind of field.
const (
	doShearX = iota
	doShearY
	doTranslateX
	doTranslateY
	doRotate
	doBrightness
	doSaturation
	doContrast
	doSharpness
	doPosterize
	doSolarize
	doAutoContrast
	doEqualize
	doNothing
	changeCount
)

// A policy says how strong each change is in the last of its bins. In the first, most do nothing.
type policy struct {
	*warping
	bins                 int
	shear, angle, factor float64
	shift                func(side int) float64
	lostBits             float64
}

// ramp returns the strength in a bin. It rounds as torch.linspace does, which decides what falls on a whole number.
func (y *policy) ramp(from, to float64, bin int) float64 {
	step := float64((float32(to) - float32(from)) / float32(y.bins-1))
	if bin >= y.bins/2 {
		from, bin = to, bin-(y.bins-1)
	}
	return float64(float32(float64(float32(from)) + float64(step*float64(bin))))
}

// change draws one change and its direction, and applies it.
func (y *policy) change(p *picture, bin int, r *random) {
	which, sign := r.below(changeCount), float64(2*r.below(2)-1)
	signed := func(most float64) float64 { return float64(sign * y.ramp(0, most, bin)) }
	size, m := p.size(), augment.Affine{XX: 1, YY: 1}
	switch which {
	case doShearX:
		m.XY = signed(y.shear)
	case doShearY:
		m.YX = signed(y.shear)
	case doTranslateX:
		m.X = math.Trunc(signed(y.shift(size.W)))
	case doTranslateY:
		m.Y = math.Trunc(signed(y.shift(size.H)))
	case doRotate:
		m = rotation(signed(y.angle), 0, 0, 1).About(float64(size.W)/2, float64(size.H)/2)
	default:
		if !p.dry() && p.field.Kind == sample.Image {
			y.recolor(p, which, bin, 1+signed(y.factor))
		}
		return
	}
	y.warp(p, m)
}

func (y *policy) recolor(p *picture, which, bin int, factor float64) {
	switch which {
	case doBrightness:
		augment.Brightness(p.edit(), factor)
	case doSaturation:
		augment.Saturation(p.edit(), factor)
	case doContrast:
		augment.Contrast(p.edit(), factor)
	case doSharpness:
		old, fresh := p.redraw(p.size())
		augment.Sharpness(fresh, old, factor)
	case doPosterize:
		augment.Posterize(p.edit(), round(8-float64(bin)*y.lostBits/float64(y.bins-1)))
	case doSolarize:
		augment.Solarize(p.edit(), float64(float32(255*y.ramp(1, 0, bin))))
	case doAutoContrast:
		augment.AutoContrast(p.edit())
	case doEqualize:
		augment.Equalize(p.edit())
	case doNothing:
	}
}
