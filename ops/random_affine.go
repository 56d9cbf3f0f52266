package ops

import (
	"fmt"
	"math"
)

type randomAffine struct {
	Degrees   spread      `json:"degrees" required:"true" min:"-360" max:"360" help:"The range of a clockwise rotation: [low, high], or x for [-x, x]."`
	Translate *[2]float64 `json:"translate" min:"0" max:"1" help:"The longest shift either way, as shares of [width, height]. Shifts are whole pixels."`
	Scale     span        `json:"scale" default:"1" help:"The range of a zoom. One number fixes it."`
	Shear     numbers     `json:"shear" min:"-89" max:"89" help:"The range of a shear along x, in degrees: [low, high], or x for [-x, x]. Four numbers add [low, high] along y."`
	warping
	Center *[2]float64 `json:"center" min:"-1000000" max:"1000000" help:"The point [x, y] that stays in place, in pixels from the top left corner. It is the middle unless given."`
	P      float64     `json:"p" default:"1" min:"0" max:"1" help:"The chance of applying it."`
}

// Check refuses ranges that are out of order or would flatten the picture.
func (o *randomAffine) Check() error {
	if n := len(o.Shear); n == 3 || n > 4 {
		return fmt.Errorf("shear takes 1, 2 or 4 numbers, not %v", o.Shear)
	}
	if x, y := o.shears(); x.lo > x.hi || y.lo > y.hi {
		return fmt.Errorf("shear must be a number that is not negative, or run from low to high, not %v", o.Shear)
	}
	return o.Scale.within("scale", 0.001, 1000)
}

func (o *randomAffine) shears() (x, y span) {
	split := min(len(o.Shear), 2)
	return spread(o.Shear[:split]).around(0), spread(o.Shear[split:]).around(0)
}

func (o *randomAffine) stage() stage {
	degrees := o.Degrees.around(0)
	shearX, shearY := o.shears()
	return stage{kinds: geometry, skip: 1 - o.P, draws: true, apply: func(p *picture, r *random) {
		w, h := float64(p.size().W), float64(p.size().H)
		m := rotation(r.between(degrees), r.between(shearX), r.between(shearY), r.between(o.Scale))
		if o.Translate != nil {
			m.X = math.Round(w * r.between(span{-o.Translate[0], o.Translate[0]}))
			m.Y = math.Round(h * r.between(span{-o.Translate[1], o.Translate[1]}))
		}
		center := [2]float64{w / 2, h / 2}
		if o.Center != nil {
			center = *o.Center
		}
		o.warp(p, m.About(center[0], center[1]))
	}}
}
