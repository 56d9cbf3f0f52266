package ops

import (
	"fmt"
	"math"

	"github.com/shardfeed/shardfeed/ops/kernel/augment"
)

type solarize struct {
	Threshold float64 `json:"threshold" default:"128" min:"0" max:"256" help:"Values at or above it, on the scale from 0 to 255, become 255 minus themselves."`
	P         float64 `json:"p" default:"0.5" min:"0" max:"1" help:"The chance of applying it."`
}

// Check catches a threshold that was meant for the scale from 0 to 1, or as the chance.
func (o *solarize) Check() error {
	if o.Threshold > 0 && o.Threshold < 1 {
		return fmt.Errorf("threshold is on the scale from 0 to 255: write %g for %g, or {p: %[2]g} if that is the chance",
			math.Ceil(o.Threshold*255), o.Threshold)
	}
	return nil
}

func (o *solarize) stage() stage {
	return stage{kinds: images, skip: 1 - o.P, apply: func(p *picture, _ *random) { augment.Solarize(p.edit(), o.Threshold) }}
}
