package ops

import (
	"math"

	"github.com/shardfeed/shardfeed/ops/kernel"
	"github.com/shardfeed/shardfeed/ops/sample"
)

type letterbox struct {
	Size   sample.Size `json:"size" required:"true" help:"The size of the result: [height, width], or one integer for a square."`
	Filter string      `json:"filter" default:"bilinear" enum:"bilinear,bicubic,lanczos3,nearest" help:"The filter for images. Masks always use nearest, and depth and mattes bilinear."`
	Scale  span        `json:"scale" default:"1" help:"A range of factors for the fitted size, such as [0.1, 2] for large-scale jitter. What no longer fits is cut at a random place."`
}

// Check refuses scales that no recipe uses.
func (o *letterbox) Check() error { return o.Scale.within("scale", 0.001, 100) }

func (o *letterbox) stage() stage {
	how := newResampling(o.Filter, true)
	draws := o.Scale.lo != o.Scale.hi || o.Scale.hi > 1
	return stage{kinds: geometry, fixes: true, draws: draws, apply: func(p *picture, r *random) {
		factor := r.between(o.Scale)
		scaled := func(side int) int { return min(max(int(math.Round(float64(side)*factor)), 1), sample.MaxPixels) }
		size := fit(p.size(), sample.Size{H: scaled(o.Size.H), W: scaled(o.Size.W)})
		p.resize(size, how)
		y, x := r.below(max(size.H-o.Size.H, 0)+1), r.below(max(size.W-o.Size.W, 0)+1)
		p.crop(kernel.Rect{X: x, Y: y, W: o.Size.W, H: o.Size.H})
	}}
}
