package ops

import (
	"math"

	"github.com/shardfeed/shardfeed/ops/sample"
)

type threeCrop struct {
	Size sample.Size `json:"size" required:"true" help:"The size of each crop: [height, width], or one integer for a square."`
}

func (o *threeCrop) stage() stage {
	return stage{
		kinds: geometry, fixes: true,
		parts: func(sample.Size) int { return 3 },
		apply: func(p *picture, _ *random) {
			in := p.size()
			rect := centered(in, o.Size)
			rect.X, rect.Y = min(rect.X, 0), min(rect.Y, 0)
			if in.H >= in.W {
				rect.Y += third(p.part, in.H, rect.H)
			} else {
				rect.X += third(p.part, in.W, rect.W)
			}
			p.crop(rect)
		},
	}
}

// third returns where the first, middle or last crop starts along a side.
func third(part, side, crop int) int {
	if crop >= side {
		return 0
	}
	return [3]int{0, int(math.RoundToEven(float64(side-crop/2*2) / 2)), side - crop}[part]
}
