package ops

import (
	"fmt"

	"github.com/shardfeed/shardfeed/ops/kernel"
	"github.com/shardfeed/shardfeed/ops/sample"
)

type tile struct {
	Size     sample.Size  `json:"size" required:"true" help:"The size of each tile: [height, width], or one integer for a square."`
	Stride   *sample.Size `json:"stride" help:"The distance from one tile to the next, [down, across] or one integer. It is the size unless given."`
	Dilation sample.Size  `json:"dilation" default:"1" help:"The distance between the pixels of a tile, [down, across] or one integer."`
	Padding  string       `json:"padding" default:"valid" enum:"valid,same" help:"valid keeps tiles inside the picture. same pads it evenly, so that there is a tile for every stride."`
}

// reach returns the size of the rectangle that a tile's pixels are spread over.
func (o *tile) reach() sample.Size {
	return sample.Size{H: sample.Dilated(o.Size.H, o.Dilation.H), W: sample.Dilated(o.Size.W, o.Dilation.W)}
}

// Check limits what a dilated tile spans.
func (o *tile) Check() error {
	if !o.reach().Fits() {
		return fmt.Errorf("a tile would span %v, and the limit is %d pixels; use a smaller dilation", o.reach(), sample.MaxPixels)
	}
	_, err := sample.ParsePadding(o.Padding)
	return err
}

func (o *tile) stage() stage {
	padding, _ := sample.ParsePadding(o.Padding) // Check has passed it.
	stride, reach := o.Size, o.reach()
	if o.Stride != nil {
		stride = *o.Stride
	}
	grid := func(in sample.Size) (down, across int) {
		return max(sample.ConvOutputLength(in.H, o.Size.H, padding, stride.H, o.Dilation.H), 0),
			max(sample.ConvOutputLength(in.W, o.Size.W, padding, stride.W, o.Dilation.W), 0)
	}
	// start gives the smaller half of the padding to the top and the left.
	start := func(i, tiles, side, reach, stride int) int {
		return i*stride - max(sample.ConvInputLength(tiles, reach, sample.Valid, stride)-side, 0)/2
	}
	return stage{
		kinds: geometry,
		parts: func(in sample.Size) int {
			down, across := grid(in)
			return down * across
		},
		apply: func(p *picture, _ *random) {
			in := p.size()
			down, across := grid(in)
			p.crop(kernel.Rect{
				Y: start(p.part/across, down, in.H, reach.H, stride.H), H: reach.H,
				X: start(p.part%across, across, in.W, reach.W, stride.W), W: reach.W,
			})
			if reach != o.Size {
				o.thin(p)
			}
		},
	}
}

// thin keeps the pixels that lie a dilation apart.
func (o *tile) thin(p *picture) {
	old, fresh := p.redraw(o.Size)
	pixel := fresh.C * fresh.Type.Size()
	for y := range fresh.H {
		from, to := old.Row(y*o.Dilation.H), fresh.Row(y)
		for x := range fresh.W {
			copy(to[x*pixel:][:pixel], from[x*o.Dilation.W*pixel:])
		}
	}
	if p.dry() {
		// The centres of the pixels that are kept stay the centres of pixels.
		dx, dy := float64(o.Dilation.W), float64(o.Dilation.H)
		p.outline.move(transform{1 / dx, 1 / dy, (dx - 1) / (2 * dx), (dy - 1) / (2 * dy)}, o.Size)
	}
}
