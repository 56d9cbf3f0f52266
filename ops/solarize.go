package ops

import (
	"fmt"
	"math"
)

type solarize struct {
	P         float64 `json:"p" default:"0.5" min:"0" max:"1" help:"The chance of applying it."`
	Threshold float64 `json:"threshold" default:"128" min:"0" max:"256" help:"Values at or above it, on the scale from 0 to 255, become 255 minus themselves."`
}

// Check catches a threshold that was meant for the scale from 0 to 1.
func (o *solarize) Check() error {
	if o.Threshold > 0 && o.Threshold < 1 {
		return fmt.Errorf("threshold is on the scale from 0 to 255: write %g for %g", math.Ceil(o.Threshold*255), o.Threshold)
	}
	return nil
}

func (o *solarize) stage() stage {
	var table [256]byte
	for v := range table {
		if table[v] = byte(v); float64(v) >= o.Threshold {
			table[v] = byte(255 - v)
		}
	}
	return stage{kinds: images, skip: 1 - o.P, apply: func(p *picture, _ *random) {
		pix := p.edit().Pix
		for i, v := range pix {
			pix[i] = table[v]
		}
	}}
}
