package ops

type randomFlip struct {
	P    float64 `json:"p" default:"0.5" min:"0" max:"1" help:"The chance of flipping."`
	Axis string  `json:"axis" default:"horizontal" enum:"horizontal,vertical" help:"horizontal swaps left and right, and vertical swaps top and bottom."`
}

func (o *randomFlip) stage() stage {
	vertical := o.Axis == "vertical"
	return stage{kinds: geometry, skip: 1 - o.P, apply: func(p *picture, _ *random) { p.flip(vertical) }}
}
