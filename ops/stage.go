package ops

import (
	"fmt"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// A stage is what an op does. Op.stage builds it once for a plan, so tables and logarithms belong there; its
// functions then run for every row, on many goroutines, and must not allocate.
//
// To add an op, write a tagged struct with a stage method (solarize.go is the smallest) and list it in Catalog.
//
//   - An op with a probability p sets skip to 1-p. The draw is made for it, and apply is not called when the op does
//     not fire, so the window stays lazy and nothing is copied. The planner folds a p of 0 or 1.
//   - apply is called once for each frame of each field of the given kinds, always with the same draws. Draw the same
//     numbers whatever the picture's kind, and they move together. Round every product with float64() before adding
//     to it, and use exp and log from this package, or results will vary by CPU.
//   - An op on values calls picture.edit to change the pixels in place, or picture.redraw to make new ones from the
//     old. Either one draws the pending window into scratch first.
//   - An op on geometry calls picture.crop, resize and flip, which touch no pixel. If it must move pixels itself, it
//     calls redraw and moves picture.outline to match. It also gets dry pictures, whose planes are empty.
type stage struct {
	kinds kinds   // the fields that it changes
	skip  float64 // the chance that it does nothing
	draws bool    // whether it draws anything besides that, which keeps it and all after it out of the cache
	fixes bool    // whether it gives every sample the same size

	apply func(p *picture, r *random)

	// parts makes several pictures of each one, joined along time. apply then cuts out the one numbered picture.part.
	parts func(size sample.Size) int

	// pick chooses frames: it returns the frame, of length, that goes to a place from 0 to picks-1.
	pick  func(place, length int, r random) int
	picks int

	// The planner fills in the rest.
	Step
	place uint64 // in the chain as written, so that folding or caching other ops never changes this one's draws
}

// kinds is a set of sample.Kind.
type kinds uint16

const (
	images   kinds = 1 << sample.Image
	mattes   kinds = 1 << sample.Matte
	boxes    kinds = 1 << sample.Boxes
	geometry       = images | mattes | boxes | 1<<sample.Mask | 1<<sample.Depth
)

func (k kinds) has(kind sample.Kind) bool { return k&(1<<kind) != 0 }

// moves reports whether the stage is geometric.
func (s *stage) moves() bool { return s.kinds == geometry }

// cacheable reports whether the stage always turns one picture into the same other one.
func (s *stage) cacheable() bool { return s.skip == 0 && !s.draws && s.parts == nil }

// run applies the stage to p, if it fires.
func (s *stage) run(p *picture) {
	p.random = s.random(p.seed)
	if p.random.unit() >= s.skip {
		s.apply(p, &p.random)
	}
}

func (s *stage) random(seed uint64) random { return random{combine(seed, s.place)} }

// compile returns the stages of a chain that can ever fire, and its normalize if it has one.
func compile(steps []Step) (stages []*stage, last *normalize) {
	for place, step := range steps {
		s := step.Op.stage()
		s.Step, s.place = step, uint64(place)
		if n, ok := step.Op.(*normalize); ok {
			last = n
		} else if s.skip < 1 {
			stages = append(stages, &s)
		}
	}
	return stages, last
}

// blame names the op in an error that it raised.
func (s *stage) blame(err error) error { return fmt.Errorf("%s: %w", s.Name, err) }
