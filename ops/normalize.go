package ops

import (
	"errors"
	"fmt"
	"slices"

	"github.com/shardfeed/shardfeed/ops/kernel"
	"github.com/shardfeed/shardfeed/ops/sample"
)

type normalize struct {
	DType      string  `json:"dtype" default:"float32" enum:"float32,float16,bfloat16" help:"The type of the result."`
	ZeroCenter bool    `json:"zero_center" default:"false" help:"Gives values from -1 to 1 instead of 0 to 1."`
	Mean       numbers `json:"mean" help:"Subtracted from values on the scale from 0 to 1: one number, or one for each channel."`
	Std        numbers `json:"std" help:"What the values are then divided by: one number, or one for each channel."`
}

// Check refuses parameters that contradict each other or are on the wrong scale.
func (o *normalize) Check() error {
	switch {
	case o.ZeroCenter && len(o.Mean)+len(o.Std) > 0:
		return errors.New("zero_center cannot be combined with mean or std; it is the same as 0.5 for both")
	case len(o.Mean) == 2 || len(o.Mean) > 3 || len(o.Std) == 2 || len(o.Std) > 3:
		return fmt.Errorf("mean and std take one number or three, not %v and %v", o.Mean, o.Std)
	case slices.ContainsFunc(o.Mean, func(mean float64) bool { return mean < -1 || mean > 1 }):
		return fmt.Errorf("mean is on the scale from 0 to 1, not %v; divide mean and std by 255", o.Mean)
	case slices.ContainsFunc(o.Std, func(std float64) bool { return std < 1e-6 }):
		return fmt.Errorf("std must be at least 0.000001, not %v", o.Std)
	}
	return nil
}

// It is no stage of the chain: the last pass applies it as it stores.
func (*normalize) stage() stage { return stage{} }

// norm returns the type of the result, and the store's parameters for images with this many channels.
func (o *normalize) norm(channels int) (sample.DType, *kernel.Norm, error) {
	if n := max(len(o.Mean), len(o.Std)); n > channels {
		return 0, nil, fmt.Errorf("normalize: mean and std have %d numbers, and the images %d channel; give one number, or set channels to 3", n, channels)
	}
	var scale, bias [3]float32
	for c := range scale {
		mean, std := o.Mean.channel(c, 0), o.Std.channel(c, 1)
		if o.ZeroCenter {
			mean, std = 0.5, 0.5
		}
		scale[c], bias[c] = float32(1/(255*std)), float32((0-mean)/std)
	}
	t, _ := sample.ParseDType(o.DType) // The enum has passed it.
	return t, kernel.NewNorm(t, scale, bias), nil
}

func (n numbers) channel(c int, unset float64) float64 {
	if len(n) == 0 {
		return unset
	}
	return n[c%len(n)]
}
