package ops

import "fmt"

type randAugment struct {
	NumOps    int `json:"num_ops" default:"2" min:"0" max:"64" help:"How many changes follow each other. One may come up more than once."`
	Magnitude int `json:"magnitude" default:"9" min:"0" help:"The strength of every change, from 0 to num_magnitude_bins - 1."`
	Bins      int `json:"num_magnitude_bins" default:"31" min:"2" max:"10000" help:"How many strengths there are, from none to the greatest."`
	warping
	P float64 `json:"p" default:"1" min:"0" max:"1" help:"The chance of applying it."`
}

// Check refuses a magnitude past the last bin.
func (o *randAugment) Check() error {
	if o.Magnitude >= o.Bins {
		return fmt.Errorf("magnitude must be below num_magnitude_bins, which is %d, not %d", o.Bins, o.Magnitude)
	}
	return nil
}

func (o *randAugment) stage() stage {
	shift := func(side int) float64 { return 150.0 / 331 * float64(side) }
	y := policy{warping: &o.warping, bins: o.Bins, shear: 0.3, angle: 30, factor: 0.9, shift: shift, lostBits: 4}
	return stage{kinds: geometry, skip: 1 - o.P, draws: true, apply: func(p *picture, r *random) {
		for range o.NumOps {
			y.change(p, o.Magnitude, r)
		}
	}}
}
