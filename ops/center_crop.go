package ops

import (
	"github.com/shardfeed/shardfeed/ops/kernel"
	"github.com/shardfeed/shardfeed/ops/sample"
)

type centerCrop struct {
	Size sample.Size `json:"size" required:"true" help:"The size of the crop: [height, width], or one integer for a square."`
}

func (o *centerCrop) stage() stage {
	return stage{kinds: geometry, fixes: true, apply: func(p *picture, _ *random) { p.crop(centered(p.size(), o.Size)) }}
}

// centered places a crop in the middle of a picture. An odd pixel, cut or padded, is below or to the right.
func centered(in, crop sample.Size) kernel.Rect {
	return kernel.Rect{X: (in.W - crop.W) / 2, Y: (in.H - crop.H) / 2, W: crop.W, H: crop.H}
}
