package ops

import (
	"fmt"
	"math"
	"slices"

	"github.com/shardfeed/shardfeed/ops/kernel/augment"
)

type gaussianBlur struct {
	KernelSize numbers `json:"kernel_size" required:"true" min:"1" max:"251" help:"The odd length of the kernel, or [width, height]. Taps too light to matter cost nothing."`
	Sigma      span    `json:"sigma" default:"[0.1, 2]" help:"The range of the standard deviation, in pixels. One number fixes it."`
	P          float64 `json:"p" default:"1" min:"0" max:"1" help:"The chance of applying it."`
}

// Check refuses a kernel that has no middle.
func (o *gaussianBlur) Check() error {
	notOdd := func(size float64) bool { return math.Mod(size, 2) != 1 }
	if n := len(o.KernelSize); n < 1 || n > 2 || slices.ContainsFunc(o.KernelSize, notOdd) {
		return fmt.Errorf("kernel_size must be an odd whole number, or two of them for [width, height], not %v", o.KernelSize)
	}
	return o.Sigma.within("sigma", 0.001, 1000)
}

func (o *gaussianBlur) stage() stage {
	along, down := int(o.KernelSize.channel(0, 1))/2, int(o.KernelSize.channel(1, 1))/2
	return stage{kinds: images, skip: 1 - o.P, draws: o.Sigma.lo != o.Sigma.hi, apply: func(p *picture, r *random) {
		sigma := r.between(o.Sigma)
		var half [augment.MaxRadius + 1]float64
		for k := range min(max(along, down), int(6*sigma)) + 1 {
			half[k] = exp(-float64(k*k) / (2 * sigma * sigma))
		}
		old, fresh := p.redraw(p.size())
		p.scratch.augment.Blur(fresh, old, half[:along+1], half[:down+1])
	}}
}
