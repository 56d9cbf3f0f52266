package ops

import (
	"slices"

	"github.com/shardfeed/shardfeed/ops/kernel"
	"github.com/shardfeed/shardfeed/ops/sample"
)

// Config is what a plan is made from.
type Config struct {
	Fields   []sample.Field
	Steps    []Step
	Views    []View
	Deliver  []string // nil: the usual fields
	Layout   sample.Layout
	MaxBoxes int // the most that any sample has

	// First describes the first readable sample, by field. Only the fields that Needs returns are looked at.
	First       []Example
	FirstFrames int
}

// Example is the type and shape of a decoded plane (H,W,C) or of a tensor.
type Example struct {
	Type  sample.DType
	Shape sample.Shape
}

func (e Example) size() sample.Size { return sample.Size{H: e.Shape[0], W: e.Shape[1]} }

// Output describes one row of one delivered field.
type Output struct {
	Name  string
	Type  sample.DType
	Shape sample.Shape
	Text  bool
}

// Plan is a chain made ready for one source. It never changes, so any number of goroutines may use it.
type Plan struct {
	*chain
	layout  sample.Layout
	outputs []Output   // by offer
	cached  [][]*stage // by field
	direct  []int      // the outputs that no op changes
	jobs    []*job
	planes  []int // the planes that are read
	reads   bool  // whether any of them has a time axis
	anySize bool  // whether they may differ in size
	clips   []clip
}

// A job takes each frame of one thing through the per-epoch ops: a plane, a time array, frame numbers or an outline.
type job struct {
	role     role
	field    int
	guide    int  // the plane that gives a dry picture its size
	timed    bool // whether it starts once for each frame
	boxes    bool // whether its outline carries them
	first    Example
	stages   []*stage // common to the branches
	branches []*branch
}

// A branch ends a job on one track.
type branch struct {
	*track
	stages  []*stage
	outputs []int
	norm    *kernel.Norm

	// Every sample must arrive like the first one.
	size   sample.Size
	length int
	axis   bool // whether the time axis is delivered
}

// NewPlan checks a chain against a source, and infers every shape. If the fault lies with the first sample and not
// with the spec, the error is one that sample.IsBad recognises.
func NewPlan(c Config) (*Plan, error) {
	chain, err := newChain(c.Fields, c.Deliver, c.Steps, c.Views)
	if err != nil {
		return nil, err
	}
	plan := &Plan{chain: chain, layout: c.Layout, outputs: make([]Output, len(chain.offers)), anySize: true}
	for _, f := range c.Fields {
		plan.cached = append(plan.cached, cachedPart(chain.common, f.Kind))
	}
	for _, field := range chain.needs() {
		if f := c.Fields[field]; f.Kind.Spatial() {
			plan.planes, plan.reads = append(plan.planes, field), plan.reads || f.Time
		}
	}
	for k, o := range chain.offers {
		plan.outputs[k] = Output{Name: o.name}
		plan.assign(k, o, c.First)
	}
	for _, field := range plan.planes {
		if err := plan.checkSize(field, c.First[field].size(), c.First[plan.planes[0]].size()); err != nil {
			return nil, err
		}
	}
	for _, j := range plan.jobs {
		for _, b := range j.branches {
			if err := plan.infer(j, b, &c); err != nil {
				return nil, err
			}
		}
	}
	return plan, nil
}

// Outputs describes the delivered fields, apart from index and valid.
func (plan *Plan) Outputs() []Output { return plan.outputs }

// cachedPart returns the stages that give a field the same frames every epoch. It passes over a choice of frames,
// which does not change them, and stops at an op that would multiply them.
func cachedPart(stages []*stage, kind sample.Kind) []*stage {
	var cached []*stage
	for _, s := range stages {
		if !kind.Spatial() || !s.kinds.has(kind) {
			continue
		}
		if !s.cacheable() {
			break
		}
		cached = append(cached, s)
	}
	return cached
}

// assign gives output k to a job.
func (plan *Plan) assign(k int, o offer, first []Example) {
	j := &job{role: min(o.role, roleBoxes), field: o.field, guide: plan.guide(o), timed: true}
	if j.role != roleBoxes {
		j.first = first[o.field]
	}
	switch j.role {
	case roleCopy:
		plan.direct = append(plan.direct, k)
		plan.outputs[k] = Output{o.name, j.first.Type, j.first.Shape, plan.fields[o.field].Kind == sample.Text}
		return
	case roleOriginalSize:
		plan.direct = append(plan.direct, k)
		plan.outputs[k] = Output{Name: o.name, Type: sample.Int64, Shape: sample.Shape{2}}
		return
	case rolePlane:
		j.timed = plan.fields[o.field].Time
	case roleBoxes:
		// One draw moves all frames, so an outline needs a time axis only to follow crops or tiles.
		j.field, j.timed = none, plan.fields[plan.main].Time && slices.ContainsFunc(o.track.all, splits)
	default:
	}
	// The views of a plane share the work of the common ops. The other jobs are too cheap for that to matter.
	if i := slices.IndexFunc(plan.jobs, func(other *job) bool {
		return other.role == j.role && other.field == j.field && (j.role == rolePlane || other.branches[0].track == o.track)
	}); i != none {
		j = plan.jobs[i]
	} else {
		plan.jobs = append(plan.jobs, j)
	}
	if i := slices.IndexFunc(j.branches, func(b *branch) bool { return b.track == o.track }); i != none {
		j.branches[i].outputs = append(j.branches[i].outputs, k)
	} else {
		plan.addBranch(j, &branch{track: o.track, outputs: []int{k}})
	}
	j.boxes = j.boxes || o.role >= roleBoxes && o.role != roleTransform
}

// addBranch picks the stages that the job needs on the branch's track.
func (plan *Plan) addBranch(j *job, b *branch) {
	j.stages, j.branches, b.axis = nil, append(j.branches, b), j.timed
	for i, s := range b.all {
		var needed bool
		switch {
		case samples(s):
			needed = b.axis
		case j.role == rolePlane:
			needed = s.kinds.has(plan.fields[j.field].Kind) && !slices.Contains(plan.cached[j.field], s)
		case j.role == roleBoxes:
			needed = s.kinds.has(sample.Boxes)
		default:
			needed = s.moves() && j.guide != none
		}
		b.axis = b.axis || splits(s)
		if needed && i < len(plan.common) {
			j.stages = append(j.stages, s)
		} else if needed {
			b.stages = append(b.stages, s)
		}
	}
	if j.timed {
		plan.addClip(b.track)
	}
	if j.guide != none {
		first := slices.IndexFunc(b.all, (*stage).moves)
		plan.anySize = plan.anySize && first != none && isResize(b.all[first].Op)
	}
}

func isResize(op Op) bool {
	_, ok := op.(*resize)
	return ok
}

// checkSize refuses a sample whose planes would not line up.
func (plan *Plan) checkSize(field int, size, want sample.Size) error {
	if size == want || plan.anySize {
		return nil
	}
	name, other := plan.fields[field].Name, plan.fields[plan.planes[0]].Name
	if name == other {
		other = "another frame"
	}
	return sample.Badf("%s has the size %v, but %s has %v; make them equal, or make resize the first geometric op",
		name, size, other, want)
}
