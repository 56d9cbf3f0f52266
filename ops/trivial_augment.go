package ops

type trivialAugment struct {
	Bins int `json:"num_magnitude_bins" default:"31" min:"2" max:"10000" help:"How many strengths it draws from, from none to the greatest."`
	warping
	P float64 `json:"p" default:"1" min:"0" max:"1" help:"The chance of applying it."`
}

func (o *trivialAugment) stage() stage {
	shift := func(int) float64 { return 32 }
	y := policy{warping: &o.warping, bins: o.Bins, shear: 0.99, angle: 135, factor: 0.99, shift: shift, lostBits: 6}
	return stage{kinds: geometry, skip: 1 - o.P, draws: true, apply: func(p *picture, r *random) { y.change(p, r.below(o.Bins), r) }}
}
