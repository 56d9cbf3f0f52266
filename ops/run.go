package ops

import (
	"github.com/shardfeed/shardfeed/ops/sample"
)

// Input is one sample, as the cache and the listing hold it.
type Input struct {
	Length int   // frames in the source
	Frames []int // as Plan.Frames gave them
	// Values holds, by field, a value for each of Frames if the field is a plane with a time axis, and else just one.
	Values [][][]byte
	Listed []sample.Tensor // by field
}

// run is one row in the making.
type run struct {
	plan  *Plan
	in    *Input
	row   [][]byte
	job   *job
	array sample.Tensor // of a time array's job
}

// Run applies the per-epoch ops to a sample, and writes all of row[k], or text[k], for each output k.
// It only reads the values, which may have any alignment, and it allocates nothing but text once s has grown.
func (plan *Plan) Run(s *Scratch, key Key, in *Input, row [][]byte, text []string) error {
	if err := plan.checkSizes(in); err != nil {
		return err
	}
	r := run{plan: plan, in: in, row: row}
	for _, k := range plan.direct {
		if err := r.storeDirect(s, k, text); err != nil {
			return err
		}
	}
	seed := key.seed()
	for _, r.job = range plan.jobs {
		if err := r.start(s, seed); err != nil {
			return err
		}
	}
	return nil
}

func (plan *Plan) checkSizes(in *Input) error {
	if plan.reads && len(in.Frames) == 0 {
		return sample.Badf("it has no frames")
	}
	if len(plan.planes) == 1 && !plan.reads {
		return nil
	}
	for _, field := range plan.planes {
		for _, value := range in.Values[field] {
			if err := plan.checkSize(field, originalSize(value), in.size(plan.planes[0])); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *Input) size(field int) sample.Size { return originalSize(in.Values[field][0]) }

// tensor returns a field that is no plane. Its shape lasts until the next call.
func (r *run) tensor(s *Scratch, field int) sample.Tensor {
	if r.plan.fields[field].Listed {
		return r.in.Listed[field]
	}
	t := readTensor(r.in.Values[field][0], s.axes[:0])
	s.axes = t.Shape
	return t
}

var onlyFrame = []int{0}

// start sends each frame of the job on its way.
func (r *run) start(s *Scratch, seed uint64) error {
	j, frames, length := r.job, onlyFrame, 1
	if j.timed {
		frames, length = r.in.Frames, r.in.Length
	}
	if j.role == roleTimeArray {
		if err := r.loadArray(s); err != nil {
			return err
		}
		if length = r.array.Shape[0]; !r.plan.reads {
			s.frames = r.plan.choose(s.frames[:0], seed, length)
			frames = s.frames
		}
	}
	for k, frame := range frames {
		var p *picture
		switch {
		case j.role == rolePlane:
			p = s.resume(&r.plan.fields[j.field], r.in.Values[j.field][k])
			if p.plane.Type != j.first.Type || p.plane.C != j.first.Shape[2] {
				return r.otherType(j.branches[0].outputs[0], p.plane)
			}
		case j.guide == none:
			p = s.beginDry(sample.Size{})
		default:
			p = s.beginDry(r.in.size(j.guide))
			if j.boxes {
				p.outline.load(r.tensor(s, r.plan.boxes).Bytes, p.size())
			}
		}
		p.seed, p.frame, p.at, p.length = seed, frame, frame, length
		if err := r.walk(p, j.stages, nil); err != nil {
			return err
		}
	}
	return nil
}

// walk takes p through the stages of branch b, or through the common ones and on into every branch if b is nil.
// Where one picture becomes several, each is a fork, so the work before it is done once.
func (r *run) walk(p *picture, stages []*stage, b *branch) error {
	for i, s := range stages {
		switch {
		case samples(s):
			return r.walkPicks(p, s, stages[i+1:], b)
		case splits(s):
			return r.walkParts(p, s, stages[i+1:], b)
		}
		if s.run(p); p.err != nil {
			return s.blame(p.err)
		}
	}
	if b != nil {
		return r.store(p, b)
	}
	if first := r.job.branches[0]; first.view == nil && len(r.job.branches) == 1 {
		p.repeat = 0
		return r.store(p, first)
	}
	p.settle()
	for _, b := range r.job.branches {
		for repeat := range b.count {
			view := p.fork()
			view.seed, view.repeat = b.seed(p.seed, repeat), repeat
			if err := r.walk(view, b.stages, b); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) walkPicks(p *picture, s *stage, rest []*stage, b *branch) error {
	for place, at := range p.picked.by(s, p.seed, p.length) {
		if at != p.at {
			continue
		}
		chosen := p.fork()
		chosen.at, chosen.length = place, s.picks
		if err := r.walk(chosen, rest, b); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) walkParts(p *picture, s *stage, rest []*stage, b *branch) error {
	parts := p.count(s, p.length)
	if p.err != nil {
		return s.blame(p.err)
	}
	p.settle()
	for i := range parts {
		part := p.fork()
		part.part, part.at, part.length = i, i*p.length+p.at, parts*p.length
		s.run(part)
		if err := r.walk(part, rest, b); err != nil {
			return err
		}
	}
	return nil
}

// count returns how many parts s makes of p, which is one of length frames.
func (p *picture) count(s *stage, length int) int {
	parts := s.parts(p.size())
	if parts < 1 {
		p.err = sample.Badf("nothing fits in a picture of %v; resize it first, or set padding to same", p.size())
	} else if parts > maxLength/max(length, 1) {
		p.err = sample.Badf("%d parts of each of %d frames are over the limit of %d in all; use a longer stride", parts, length, maxLength)
	}
	return parts
}
