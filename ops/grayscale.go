package ops

import "github.com/shardfeed/shardfeed/ops/kernel/augment"

type grayscale struct {
	P float64 `json:"p" default:"1" min:"0" max:"1" help:"The chance of applying it."`
}

func (o *grayscale) stage() stage {
	return stage{kinds: images, skip: 1 - o.P, apply: func(p *picture, _ *random) { augment.Saturation(p.edit(), 0) }}
}
