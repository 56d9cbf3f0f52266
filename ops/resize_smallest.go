package ops

import "github.com/shardfeed/shardfeed/ops/sample"

type resizeSmallest struct {
	Size      int    `json:"size" required:"true" min:"1" max:"16384" help:"The length of the short side, in pixels."`
	Filter    string `json:"filter" default:"bilinear" enum:"bilinear,bicubic,lanczos3,nearest" help:"The filter for images. Masks always use nearest, and depth and mattes bilinear."`
	Antialias bool   `json:"antialias" default:"true" help:"Widens the filter when shrinking, so that every source pixel counts."`
}

func (o *resizeSmallest) stage() stage {
	how := newResampling(o.Filter, o.Antialias)
	return stage{kinds: geometry, apply: func(p *picture, _ *random) {
		from := p.size()
		short := min(from.H, from.W)
		p.resize(sample.Size{H: from.H * o.Size / short, W: from.W * o.Size / short}, how)
	}}
}
