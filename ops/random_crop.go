package ops

import (
	"github.com/shardfeed/shardfeed/ops/kernel"
	"github.com/shardfeed/shardfeed/ops/sample"
)

type randomCrop struct {
	Size sample.Size `json:"size" required:"true" help:"The size of the crop: [height, width], or one integer for a square."`
}

func (o *randomCrop) stage() stage {
	return stage{kinds: geometry, fixes: true, draws: true, apply: func(p *picture, r *random) {
		p.crop(anywhere(p.size(), o.Size, r))
	}}
}

// anywhere places a crop uniformly. It is centered along a side that is too short.
func anywhere(in, crop sample.Size, r *random) kernel.Rect {
	rect := centered(in, crop)
	rect.Y = min(rect.Y, 0) + r.below(max(in.H-crop.H, 0)+1)
	rect.X = min(rect.X, 0) + r.below(max(in.W-crop.W, 0)+1)
	return rect
}
