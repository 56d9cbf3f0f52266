package ops

type sampleSequence struct {
	Steps  int  `json:"steps" required:"true" min:"1" max:"16384" help:"How many frames to take."`
	Stride int  `json:"stride" default:"1" min:"1" max:"1000000" help:"The distance between them, in frames."`
	Random bool `json:"random" default:"false" help:"Draws the start afresh each epoch, instead of taking the middle of the video."`
}

func (o *sampleSequence) stage() stage {
	return stage{picks: o.Steps, draws: o.Random, pick: func(place, length int, r random) int {
		start := max(length-o.Steps*o.Stride, 0) / 2
		if o.Random {
			starts := length - (o.Steps-1)*o.Stride
			if starts < 1 {
				starts = length // The run wraps around wherever it starts.
			}
			start = r.below(starts)
		}
		return (start + place*o.Stride) % length
	}}
}
