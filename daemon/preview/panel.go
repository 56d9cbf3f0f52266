package preview

import (
	"fmt"
	"image"
	"image/color"
	"math"
	"strconv"

	"golang.org/x/image/draw"

	"github.com/shardfeed/shardfeed/ops/sample"
)

const (
	// panelSide is the longer side of each picture on the sheet.
	panelSide = 224
	// unlabelled is a mask's padding.
	unlabelled = 255
)

// panel draws one piece of a field that is a plane.
func (s *sheet) panel(f *field, at place) *image.RGBA {
	var canvas *image.RGBA
	var note string
	switch f.Kind {
	case sample.Image:
		canvas = picture(f, at)
		if f == s.find(f.view, ofKind(sample.Image)) {
			s.drawBoxes(canvas, f, at)
		}
	case sample.Mask:
		canvas = s.overlay(f, at)
	case sample.Depth:
		canvas, note = depthMap(f, at)
	default:
		values := sample.View[float32](f.piece(at))
		canvas = paint(f, func(i int, _ color.RGBA) color.RGBA { return mix(black, white, float64(values[i])) }, nil)
	}
	if frames := s.find(f.view, named("frame_index")); frames != nil && f.Time && note == "" {
		note = "frame " + strconv.FormatInt(frames.integer(at, 0), 10)
	}
	if note != "" {
		s.tag(canvas, image.Pt(0, canvas.Rect.Dy()-lineHeight), note, black)
	}
	return canvas
}

func newPanel(f *field) *image.RGBA {
	h, w := f.shape()[0], f.shape()[1]
	return image.NewRGBA(image.Rect(0, 0, max(1, w*panelSide/max(h, w)), max(1, h*panelSide/max(h, w))))
}

func picture(f *field, at place) *image.RGBA {
	shape, values := f.shape(), f.piece(at)
	full, channels := image.NewRGBA(image.Rect(0, 0, shape[1], shape[0])), shape[2]
	for i := range shape[0] * shape[1] {
		pixel := values[i*channels:][:channels]
		copy(full.Pix[4*i:], []byte{pixel[0], pixel[1%channels], pixel[2%channels], 255})
	}
	canvas, scaler := newPanel(f), draw.Scaler(draw.BiLinear)
	if 2*full.Rect.Dx() <= canvas.Rect.Dx() {
		scaler = draw.NearestNeighbor
	}
	scaler.Scale(canvas, canvas.Rect, full, full.Rect, draw.Src, nil)
	return canvas
}

// paint colours each pixel of a panel from the index of the plane's nearest value, and from what lies beneath.
func paint(f *field, colour func(i int, beneath color.RGBA) color.RGBA, canvas *image.RGBA) *image.RGBA {
	if canvas == nil {
		canvas = newPanel(f)
	}
	h, w, size := f.shape()[0], f.shape()[1], canvas.Rect.Size()
	for y := range size.Y {
		for x := range size.X {
			canvas.SetRGBA(x, y, colour((2*y+1)*h/(2*size.Y)*w+(2*x+1)*w/(2*size.X), canvas.RGBAAt(x, y)))
		}
	}
	return canvas
}

// overlay tints the picture by class, so that a mask which is out of place shows.
func (s *sheet) overlay(f *field, at place) *image.RGBA {
	var canvas *image.RGBA
	strength := 1.0
	if under := s.find(f.view, ofKind(sample.Image)); under != nil && under.shape()[0] == f.shape()[0] && under.shape()[1] == f.shape()[1] {
		canvas, strength = picture(under, at), 0.6
	}
	return paint(f, func(i int, beneath color.RGBA) color.RGBA {
		class := f.integer(at, i)
		if beneath.A = 255; class == unlabelled && len(f.Colors) <= unlabelled {
			return beneath
		}
		tint := classColour(class, f.Colors)
		if f == s.legendOf {
			s.legend[class] = tint
		}
		return mix(beneath, tint, strength)
	}, canvas)
}

// depthRamp runs from near to far.
var depthRamp = []color.RGBA{{255, 240, 150, 255}, {245, 130, 60, 255}, {175, 50, 120, 255}, {50, 30, 130, 255}}

// depthMap spreads the colours over the piece's own range. Pixels with no reading are black.
func depthMap(f *field, at place) (*image.RGBA, string) {
	values := sample.View[float32](f.piece(at))
	read := func(v float64) bool { return v != 0 && math.Abs(v) <= math.MaxFloat32 }
	near, far := math.Inf(1), math.Inf(-1)
	for _, value := range values {
		if v := float64(value); read(v) {
			near, far = min(near, v), max(far, v)
		}
	}
	canvas := paint(f, func(i int, _ color.RGBA) color.RGBA {
		if !read(float64(values[i])) {
			return black
		}
		along := (float64(values[i]) - near) / max(far-near, math.SmallestNonzeroFloat32) * float64(len(depthRamp)-1)
		step := min(int(along), len(depthRamp)-2)
		return mix(depthRamp[step], depthRamp[step+1], along-float64(step))
	}, nil)
	if near > far {
		return canvas, "no readings"
	}
	return canvas, fmt.Sprintf("%.4g to %.4g", near, far)
}

// drawBoxes names only the first box of each class, since more names would hide the picture.
func (s *sheet) drawBoxes(canvas *image.RGBA, f *field, at place) {
	boxes, classes := s.find(f.view, ofKind(sample.Boxes)), s.find(f.view, named("classes"))
	if boxes == nil {
		return
	}
	corners := sample.View[float32](boxes.piece(at))
	scale := func(v float32) int {
		return int(math.Round(float64(v) * panelSide / float64(max(f.shape()[0], f.shape()[1]))))
	}
	var names []func()
	seen := map[int64]bool{}
	for k := 0; 4*k < len(corners) && corners[4*k+2] > 0; k++ {
		c, colour := corners[4*k:], white
		r := image.Rect(scale(c[0]), scale(c[1]), scale(c[2]), scale(c[3]))
		r.Max = image.Pt(max(r.Max.X, r.Min.X+1), max(r.Max.Y, r.Min.Y+1))
		if classes != nil {
			class := classes.integer(at, k)
			if colour = classColour(class, nil); !seen[class] {
				names = append(names, func() { s.tag(canvas, image.Pt(r.Min.X, max(r.Min.Y-lineHeight, 0)), s.className(class), colour) })
			}
			seen[class] = true
		}
		const stroke = 2
		for _, edge := range []image.Rectangle{
			image.Rect(r.Min.X, r.Min.Y, r.Max.X, r.Min.Y+stroke), image.Rect(r.Min.X, r.Max.Y-stroke, r.Max.X, r.Max.Y),
			image.Rect(r.Min.X, r.Min.Y, r.Min.X+stroke, r.Max.Y), image.Rect(r.Max.X-stroke, r.Min.Y, r.Max.X, r.Max.Y),
		} {
			fill(canvas, edge.Intersect(r), colour)
		}
	}
	for _, name := range names {
		name()
	}
}

// classColour is the table's colour, or else one that steps round the hues so that near numbers differ.
func classColour(class int64, table [][3]uint8) color.RGBA {
	if class >= 0 && class < int64(len(table)) {
		return color.RGBA{table[class][0], table[class][1], table[class][2], 255}
	} else if class == 0 {
		return color.RGBA{70, 70, 70, 255}
	}
	level := func(third float64) uint8 {
		return uint8(150 + 105*math.Cos(2*math.Pi*(float64(class)/math.Phi+third/3)))
	}
	return color.RGBA{level(0), level(1), level(2), 255}
}

func mix(from, to color.RGBA, share float64) color.RGBA {
	blend := func(a, b uint8) uint8 { return uint8(float64(a) + (float64(b)-float64(a))*min(max(share, 0), 1) + 0.5) }
	return color.RGBA{blend(from.R, to.R), blend(from.G, to.G), blend(from.B, to.B), 255}
}

func fill(canvas *image.RGBA, r image.Rectangle, colour color.RGBA) {
	draw.Draw(canvas, r, image.NewUniform(colour), image.Point{}, draw.Src)
}
