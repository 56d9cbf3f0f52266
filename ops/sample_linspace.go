package ops

import "fmt"

type sampleLinspace struct {
	Windows int `json:"windows" required:"true" min:"1" max:"16384" help:"How many runs to take. The first starts the video, and the last ends it."`
	Steps   int `json:"steps" required:"true" min:"1" max:"16384" help:"How many frames each run has."`
	Stride  int `json:"stride" default:"1" min:"1" max:"1000000" help:"The distance between the frames of a run."`
}

// Check limits the frames in all.
func (o *sampleLinspace) Check() error {
	if o.Windows*o.Steps > maxFrames {
		return fmt.Errorf("%d windows of %d steps are over the limit of %d frames; take fewer", o.Windows, o.Steps, maxFrames)
	}
	return nil
}

func (o *sampleLinspace) stage() stage {
	return stage{picks: o.Windows * o.Steps, pick: func(place, length int, _ random) int {
		start := linspace(max(length-o.Steps*o.Stride, 0), o.Windows, place/o.Steps)
		return (start + place%o.Steps*o.Stride) % length
	}}
}
