package ops

import (
	"errors"

	"github.com/shardfeed/shardfeed/ops/kernel/augment"
	"github.com/shardfeed/shardfeed/ops/sample"
)

type colorJitter struct {
	Brightness spread  `json:"brightness" help:"The range of a factor on every value: [low, high], or x for [max(0, 1 - x), 1 + x]."`
	Contrast   spread  `json:"contrast" help:"The range of a factor on the distance from the image's mean grey, written like brightness."`
	Saturation spread  `json:"saturation" help:"The range of a factor on the distance from each pixel's grey, written like brightness."`
	Hue        spread  `json:"hue" help:"The range of a turn around the colour circle, from -0.5 to 0.5: [low, high], or x for [-x, x]."`
	P          float64 `json:"p" default:"1" min:"0" max:"1" help:"The chance of applying it."`
}

// Check refuses factors out of range, and an op that would do nothing.
func (o *colorJitter) Check() error {
	if len(o.Brightness)+len(o.Contrast)+len(o.Saturation)+len(o.Hue) == 0 {
		return errors.New("give at least one of brightness, contrast, saturation and hue, as in {brightness: 0.4, hue: 0.1}")
	}
	return errors.Join(
		factors(o.Brightness).within("brightness", 0, augment.MaxFactor),
		factors(o.Contrast).within("contrast", 0, augment.MaxFactor),
		factors(o.Saturation).within("saturation", 0, augment.MaxFactor),
		o.Hue.around(0).within("hue", -0.5, 0.5))
}

func factors(s spread) span {
	ends := s.around(1)
	if len(s) == 1 {
		ends.lo = max(ends.lo, 0)
	}
	return ends
}

func (o *colorJitter) stage() stage {
	type change struct {
		apply   func(sample.Plane, float64)
		amounts span
		neutral float64
	}
	changes := [4]change{
		{augment.Brightness, factors(o.Brightness), 1},
		{augment.Contrast, factors(o.Contrast), 1},
		{augment.Saturation, factors(o.Saturation), 1},
		{augment.Hue, o.Hue.around(0), 0},
	}
	return stage{kinds: images, skip: 1 - o.P, draws: true, apply: func(p *picture, r *random) {
		left := changes
		for n := len(left); n > 0; n-- {
			next := &left[r.below(n)]
			if amount := r.between(next.amounts); amount != next.neutral {
				next.apply(p.edit(), amount)
			}
			*next = left[n-1]
		}
	}}
}
