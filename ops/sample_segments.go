package ops

type sampleSegments struct {
	Frames int  `json:"frames" required:"true" min:"1" max:"16384" help:"How many segments there are, and so how many frames are taken."`
	Random bool `json:"random" default:"false" help:"Draws each segment's frame afresh each epoch, instead of taking its middle."`
}

func (o *sampleSegments) stage() stage {
	return stage{picks: o.Frames, draws: o.Random, pick: func(place, length int, r random) int {
		segment := length / o.Frames
		offset := segment / 2
		if o.Random {
			r.jump(place)
			offset = r.below(segment)
		}
		return min(linspace(length, o.Frames+1, place)+offset, length-1)
	}}
}
