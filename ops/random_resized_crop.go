package ops

import (
	"errors"
	"math"

	"github.com/shardfeed/shardfeed/ops/kernel"
	"github.com/shardfeed/shardfeed/ops/sample"
)

type randomResizedCrop struct {
	Size      sample.Size `json:"size" required:"true" help:"The size of the result: [height, width], or one integer for a square."`
	Area      span        `json:"area" default:"[0.08, 1]" help:"The range of the crop's area, as a share of the picture's."`
	Aspect    span        `json:"aspect" default:"[0.75, 1.3333333333333333]" help:"The range of the crop's width over its height. The tensorflow method multiplies it by that of the result."`
	Filter    string      `json:"filter" default:"bilinear" enum:"bilinear,bicubic,lanczos3,nearest" help:"The filter for images. Masks always use nearest, and depth and mattes bilinear."`
	Antialias bool        `json:"antialias" default:"true" help:"Widens the filter when shrinking, so that every source pixel counts."`
	Method    string      `json:"method" default:"torchvision" enum:"torchvision,tensorflow" help:"Whose distribution to draw from: RandomResizedCrop's, or sample_distorted_bounding_box's, which keeps at least a tenth of the picture."`
}

// Check refuses ranges that hold no crop.
func (o *randomResizedCrop) Check() error {
	if o.Area.hi <= 0 {
		return errors.New("area must reach above 0")
	}
	return errors.Join(o.Area.within("area", 0, 1), o.Aspect.within("aspect", 0.001, 1000))
}

func (o *randomResizedCrop) stage() stage {
	how := newResampling(o.Filter, o.Antialias)
	logAspect := span{log(o.Aspect.lo), log(o.Aspect.hi)}
	tensorflow := o.Method == "tensorflow"
	return stage{kinds: geometry, fixes: true, draws: true, apply: func(p *picture, r *random) {
		if tensorflow {
			p.crop(o.byHeight(p.size(), r))
		} else {
			p.crop(o.byArea(p.size(), logAspect, r))
		}
		p.resize(o.Size, how)
	}}
}

func round(x float64) int { return int(math.RoundToEven(x)) }

func inside(crop, in sample.Size) bool {
	return crop.H > 0 && crop.W > 0 && crop.H <= in.H && crop.W <= in.W
}

// byArea is torchvision's draw: a uniform area and a log-uniform aspect. After ten misses it takes the middle.
func (o *randomResizedCrop) byArea(in sample.Size, logAspect span, r *random) kernel.Rect {
	h, w := float64(in.H), float64(in.W)
	for range 10 {
		area, aspect := h*w*r.between(o.Area), exp(r.between(logAspect))
		if crop := (sample.Size{H: round(math.Sqrt(area / aspect)), W: round(math.Sqrt(area * aspect))}); inside(crop, in) {
			return anywhere(in, crop, r)
		}
	}
	crop := in
	if w/h < o.Aspect.lo {
		crop.H = max(round(w/o.Aspect.lo), 1)
	} else if w/h > o.Aspect.hi {
		crop.W = max(round(h*o.Aspect.hi), 1)
	}
	return centered(in, crop)
}

// byHeight is TensorFlow's draw: a uniform aspect, then a uniform height among those with an allowed area.
// After a hundred misses it takes everything.
func (o *randomResizedCrop) byHeight(in sample.Size, r *random) kernel.Rect {
	pixels := float64(in.H * in.W)
	least, most := o.Area.lo*pixels, o.Area.hi*pixels
	for range 100 {
		aspect := r.between(o.Aspect) * float64(o.Size.W) / float64(o.Size.H)
		withHeight := func(h int) (sample.Size, float64) {
			w := round(float64(h) * aspect)
			return sample.Size{H: h, W: w}, float64(h) * float64(w)
		}
		tallest := min(round(math.Sqrt(most/aspect)), in.H, int(math.Ceil((float64(in.W)+0.5)/aspect))-1)
		shortest := min(round(math.Sqrt(least/aspect)), tallest)
		crop, area := withHeight(shortest + r.below(tallest-shortest+1))
		// Rounding may have put the area just out of range.
		if area < least {
			crop, area = withHeight(crop.H + 1)
		}
		if area > most {
			crop, area = withHeight(crop.H - 1)
		}
		if inside(crop, in) && area >= least && area <= most && 10*area >= pixels {
			// TensorFlow never uses the last place along a side.
			return kernel.Rect{Y: r.below(in.H - crop.H), X: r.below(in.W - crop.W), W: crop.W, H: crop.H}
		}
	}
	return centered(in, in)
}
