package ops

import (
	"github.com/shardfeed/shardfeed/ops/codec"
	"github.com/shardfeed/shardfeed/ops/kernel"
	"github.com/shardfeed/shardfeed/ops/kernel/augment"
	"github.com/shardfeed/shardfeed/ops/sample"
)

// Scratch is one goroutine's working memory, for any number of plans.
type Scratch struct {
	Decoder *codec.Decoder

	kernel   kernel.Scratch
	augment  augment.Scratch
	pictures []*picture // by depth of fork
	frames   []int
	axes     sample.Shape
}

// NewScratch returns working memory that grows as needed.
func NewScratch() *Scratch { return &Scratch{Decoder: new(codec.Decoder)} }

// Close frees the decoder.
func (s *Scratch) Close() { s.Decoder.Close() }

func (s *Scratch) picture(depth int) *picture {
	if depth == len(s.pictures) {
		s.pictures = append(s.pictures, &picture{scratch: s, depth: depth})
	}
	return s.pictures[depth]
}

// begin returns the picture of a whole plane, at the start of a chain.
func (s *Scratch) begin(field *sample.Field, plane sample.Plane) *picture {
	p := s.picture(0)
	p.field, p.plane, p.jpeg, p.owned, p.err = field, plane, nil, false, nil
	p.window = kernel.Whole(plane.H, plane.W)
	return p
}

// beginDry returns a dry picture with no boxes.
func (s *Scratch) beginDry(size sample.Size) *picture {
	p := s.begin(nil, sample.Plane{H: size.H, W: size.W})
	p.outline = outline{transform{sx: 1, sy: 1}, p.outline.boxes[:0]}
	return p
}

// grow returns n bytes of *buffer, with any content. One huge picture does not keep its memory for ever.
func grow(buffer *[]byte, n int) []byte {
	const huge = 64 << 20
	if have := cap(*buffer); have < n || have > huge && n < have/4 {
		*buffer = make([]byte, n+n/8)
	}
	return (*buffer)[:n]
}
