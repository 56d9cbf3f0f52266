package ops

import "github.com/shardfeed/shardfeed/ops/sample"

type limitSize struct {
	Size   int    `json:"size" required:"true" min:"1" help:"The longest that the long side may be, in pixels. Smaller pictures are left alone."`
	Filter string `json:"filter" default:"bilinear" enum:"bilinear,bicubic,lanczos3,nearest" help:"The filter for images. Masks always use nearest, and depth and mattes bilinear."`
}

func (o *limitSize) stage() stage {
	how := newResampling(o.Filter, true)
	return stage{kinds: geometry, apply: func(p *picture, _ *random) {
		if from := p.size(); max(from.H, from.W) > o.Size {
			p.resize(fit(from, sample.Size{H: o.Size, W: o.Size}), how)
		}
	}}
}

// fit scales a size until it just fits inside a frame. The side with room to spare rounds to nearest.
func fit(size, frame sample.Size) sample.Size {
	scale := func(side, to, from int) int { return max((2*side*to+from)/(2*from), 1) }
	if size.H*frame.W > size.W*frame.H {
		return sample.Size{H: frame.H, W: scale(size.W, frame.H, size.H)}
	}
	return sample.Size{H: scale(size.H, frame.W, size.W), W: frame.W}
}
