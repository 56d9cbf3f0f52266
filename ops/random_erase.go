package ops

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"

	"github.com/shardfeed/shardfeed/ops/kernel"
	"github.com/shardfeed/shardfeed/ops/kernel/augment"
	"github.com/shardfeed/shardfeed/ops/sample"
)

type randomErase struct {
	P     float64 `json:"p" default:"0.5" min:"0" max:"1" help:"The chance of erasing."`
	Scale span    `json:"scale" default:"[0.02, 0.33]" help:"The range of the rectangle's area, as a share of the image's."`
	Ratio span    `json:"ratio" default:"[0.3, 3.3]" help:"The range of the rectangle's height over its width."`
	Value eraser  `json:"value" default:"0" min:"0" max:"255" enum:"random" help:"A level from 0 to 255, [red, green, blue], or random for uniform noise. It is set before normalize, so 0 is black; [124, 116, 104] is ImageNet's mean."`
}

// eraser is a colour or noise.
type eraser struct {
	Color color
	Noise bool
}

// Forms lists the Go types that a spec may give.
func (eraser) Forms() []any { return append(color{}.Forms(), "") }

// MarshalJSON writes a form that UnmarshalJSON reads.
func (e eraser) MarshalJSON() ([]byte, error) {
	if e.Noise {
		return json.Marshal("random")
	}
	return json.Marshal(e.Color)
}

// UnmarshalJSON reads any of the forms.
func (e *eraser) UnmarshalJSON(text []byte) error {
	if e.Noise = string(text) == `"random"`; e.Noise {
		return nil
	}
	return e.Color.UnmarshalJSON(text)
}

// Check refuses ranges that hold no rectangle.
func (o *randomErase) Check() error {
	return errors.Join(o.Scale.within("scale", 0, 1), o.Ratio.within("ratio", 0.001, 1000))
}

func (o *randomErase) stage() stage {
	logRatio := span{log(o.Ratio.lo), log(o.Ratio.hi)}
	return stage{kinds: images, skip: 1 - o.P, draws: true, apply: func(p *picture, r *random) {
		in := p.size()
		for range 10 {
			area, ratio := float64(in.H*in.W)*r.between(o.Scale), exp(r.between(logRatio))
			if hole := (sample.Size{H: round(math.Sqrt(area * ratio)), W: round(math.Sqrt(area / ratio))}); hole.H < in.H && hole.W < in.W {
				o.Value.erase(p.edit(), anywhere(in, hole, r), r)
				return
			}
		}
	}}
}

func (e *eraser) erase(plane sample.Plane, hole kernel.Rect, r *random) {
	row := func(y int) []byte { return plane.Row(hole.Y + y)[hole.X*plane.C:][:hole.W*plane.C] }
	for y := range hole.H {
		switch {
		case e.Noise:
			r.fill(row(y))
		case y == 0:
			pixel := e.Color.on(plane.C)
			augment.Fill(row(0), pixel[:plane.C])
		default:
			copy(row(y), row(0))
		}
	}
}

// fill draws every byte of b.
func (r *random) fill(b []byte) {
	for ; len(b) >= 8; b = b[8:] {
		binary.LittleEndian.PutUint64(b, r.next())
	}
	for i := range b {
		b[i] = byte(r.next())
	}
}
