package ops

import "github.com/shardfeed/shardfeed/ops/sample"

type binarize struct {
	Threshold float64 `json:"threshold" default:"0.5" min:"0" max:"1" help:"Values above it become 1. It is on the matte's scale, from 0 to 1."`
}

func (o *binarize) stage() stage {
	threshold := float32(o.Threshold)
	return stage{kinds: mattes, apply: func(p *picture, _ *random) {
		values := sample.View[float32](p.edit().Pix)
		for i, v := range values {
			values[i] = 0
			if v > threshold {
				values[i] = 1
			}
		}
	}}
}
