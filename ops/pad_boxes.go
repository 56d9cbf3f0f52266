package ops

type padBoxes struct {
	Size int `json:"size" required:"true" min:"0" max:"1000000" help:"How many boxes a row holds. Later ones are dropped; is_crowds is padded with 0, and the rest with -1."`
}

// The padding itself is written with the row, whose shape the planner takes from the last of these ops.
func (o *padBoxes) stage() stage {
	return stage{kinds: boxes, apply: func(p *picture, _ *random) {
		p.outline.boxes = p.outline.boxes[:min(len(p.outline.boxes), o.Size)]
	}}
}
