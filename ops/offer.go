package ops

import (
	"errors"
	"fmt"
	"slices"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// role says how an output is made.
type role uint8

const (
	roleCopy role = iota // a label, a text or an array, as stored
	roleOriginalSize
	rolePlane
	roleTimeArray
	roleFrameIndex
	roleBoxes // this and all after it come from an outline
	roleCompanion
	roleNumBoxes
	roleTransform
)

// A track is a way through the ops: the common ones, and then those of a view, if it has one.
type track struct {
	view   *View
	stages []*stage // the view's own
	all    []*stage
	last   *normalize
	name   uint64
	count  int
}

// seed returns the seed of the view's own stages.
func (t *track) seed(row uint64, repeat int) uint64 { return viewSeed(row, t.name, repeat) }

// An offer is a field that a spec may ask for.
type offer struct {
	name  string
	role  role
	field int // in the source, or none
	track *track
	usual bool // delivered when the spec names no fields
}

const none = -1

// A chain is a spec's ops applied to a source's fields, before any sample is seen.
type chain struct {
	fields []sample.Field
	steps  []Step
	common []*stage
	tracks []*track // the common one first
	offers []offer  // those delivered

	main  int // the plane that boxes, transform and a view's bare name belong to
	clip  int // the first plane with a time axis
	boxes int
}

// Needs returns the fields of the source that must be read to deliver the named ones, or the usual ones for nil.
func Needs(fields []sample.Field, deliver []string, steps []Step, views []View) ([]int, error) {
	c, err := newChain(fields, deliver, steps, views)
	if err != nil {
		return nil, err
	}
	return c.needs(), nil
}

func newChain(fields []sample.Field, deliver []string, steps []Step, views []View) (*chain, error) {
	if err := Check(steps, views); err != nil {
		return nil, err
	}
	c := &chain{fields: fields, steps: steps, main: findKind(fields, images), boxes: findKind(fields, boxes)}
	if c.main == none {
		c.main = findKind(fields, geometry&^boxes)
	}
	c.clip = slices.IndexFunc(fields, timedPlane)
	if c.main == none && len(views) > 0 {
		return nil, errors.New("views need an image, and the source has none; remove them")
	}
	common, last := compile(steps)
	c.common, c.tracks = common, []*track{{all: common, last: last, count: 1}}
	for i, view := range views {
		t := &track{view: &views[i], name: hashName(view.Name), count: view.Count}
		if t.stages, t.last = compile(view.Ops); t.last == nil {
			t.last = last
		}
		t.all = slices.Concat(common, t.stages)
		c.tracks = append(c.tracks, t)
	}
	for _, t := range c.tracks {
		if err := c.checkUse(t.all); err != nil {
			return nil, err
		}
	}
	offers, err := c.everyOffer()
	if err != nil {
		return nil, err
	}
	c.offers, err = choose(offers, deliver)
	return c, err
}

func findKind(fields []sample.Field, k kinds) int {
	return slices.IndexFunc(fields, func(f sample.Field) bool { return k.has(f.Kind) })
}

func timedPlane(f sample.Field) bool { return f.Time && f.Kind.Spatial() }

func splits(s *stage) bool  { return s.parts != nil }
func samples(s *stage) bool { return s.pick != nil }
func fixes(s *stage) bool   { return s.fixes }
func retimes(s *stage) bool { return splits(s) || samples(s) }

// checkUse refuses ops that were written for another kind of source.
func (c *chain) checkUse(stages []*stage) error {
	timed := slices.ContainsFunc(c.fields, func(f sample.Field) bool { return f.Time })
	still := slices.IndexFunc(c.fields, func(f sample.Field) bool { return f.Kind.Spatial() && !f.Time })
	split := false
	for _, s := range stages {
		split = split || splits(s)
		switch {
		case samples(s) && !timed && !split:
			return fmt.Errorf("%s chooses frames, and the source has no time axis; remove it, or use a video source or {t} in a pattern", s.Name)
		case samples(s) && timed && split && still != none:
			return fmt.Errorf("%s would choose other crops of %q, which has no frames, than of the frames; move it before the op that cuts them",
				s.Name, c.fields[still].Name)
		case splits(s) && c.main == none:
			return fmt.Errorf("%s cuts up images, and the source has none; remove it", s.Name)
		case s.kinds == mattes && findKind(c.fields, mattes) == none:
			return fmt.Errorf("%s works on a matte, and the source has none; remove it, or give a field the kind matte", s.Name)
		case s.kinds == boxes && c.boxes == none:
			return fmt.Errorf("%s works on boxes, and the source has none; remove it", s.Name)
		}
	}
	return nil
}

// commonOffers returns the source's fields, and then those that ops derive.
func (c *chain) commonOffers() []offer {
	var offers []offer
	add := func(name string, r role, field int, usual bool) {
		if !slices.ContainsFunc(offers, func(o offer) bool { return o.name == name }) {
			offers = append(offers, offer{name, r, field, c.tracks[0], usual})
		}
	}
	for i, f := range c.fields {
		r := roleCopy
		switch {
		case f.Kind.Spatial():
			r = rolePlane
		case f.Kind == sample.Boxes:
			r = roleBoxes
		case f.Kind == sample.PerBox:
			r = roleCompanion
		case f.Kind == sample.Array && f.Time:
			r = roleTimeArray
		}
		add(f.Name, r, i, true)
	}
	if c.boxes != none {
		add("num_boxes", roleNumBoxes, c.boxes, true)
	}
	if c.main != none {
		add("original_size", roleOriginalSize, c.main, c.boxes != none)
		add("transform", roleTransform, none, c.boxes != none)
	}
	if c.clip != none {
		add("frame_index", roleFrameIndex, c.clip, true)
	}
	return offers
}

// everyOffer adds the views' fields to the common ones. Beside views, a common field is usual only if the common ops
// give it a fixed shape: most recipes leave that to the views.
func (c *chain) everyOffer() ([]offer, error) {
	common := c.commonOffers()
	offers := slices.Clone(common)
	for _, t := range c.tracks[1:] {
		looseTime := slices.ContainsFunc(t.stages, samples) && !slices.ContainsFunc(c.common, samples)
		for i, o := range common {
			if o.role < rolePlane {
				continue
			}
			o.name, o.track = t.view.Name+"/"+o.name, t
			if o.role == roleTimeArray || o.role == roleFrameIndex {
				o.usual = slices.ContainsFunc(t.stages, retimes)
			} else if !slices.ContainsFunc(c.common, fixes) {
				offers[i].usual = false
			}
			offers[i].usual = offers[i].usual && !looseTime
			if o.role == rolePlane && o.field == c.main {
				o.name = t.view.Name
			}
			switch taken := slices.IndexFunc(offers, func(other offer) bool { return other.name == o.name }); taken {
			case none:
			case i: // A view may take over the name of the image that it shows.
				offers[i].name = ""
			default:
				return nil, fmt.Errorf("view %q: the source already has a field %q; rename the view", t.view.Name, o.name)
			}
			offers = append(offers, o)
		}
	}
	return slices.DeleteFunc(offers, func(o offer) bool { return o.name == "" }), nil
}

func alwaysDelivered(name string) bool { return name == "index" || name == "valid" }

func choose(offers []offer, deliver []string) ([]offer, error) {
	if deliver == nil {
		return slices.DeleteFunc(offers, func(o offer) bool { return !o.usual }), nil
	}
	var names []string
	for _, o := range offers {
		names = append(names, o.name)
	}
	for _, name := range deliver {
		if !alwaysDelivered(name) && !slices.Contains(names, name) {
			return nil, fmt.Errorf("fields: there is no field %q; %s", name, sample.Suggest(name, names))
		}
	}
	return slices.DeleteFunc(offers, func(o offer) bool { return !slices.Contains(deliver, o.name) }), nil
}

func (c *chain) needs() []int {
	needs := []int{}
	for _, o := range c.offers {
		needs = append(needs, o.field, c.guide(o))
		if o.role == roleCompanion {
			needs = append(needs, c.boxes)
		}
	}
	slices.Sort(needs)
	return slices.DeleteFunc(slices.Compact(needs), func(field int) bool { return field == none })
}

// guide returns the plane whose size an offer depends on, if any.
func (c *chain) guide(o offer) int {
	switch {
	case o.role == rolePlane:
		return o.field
	case o.role >= roleBoxes:
		return c.main
	case o.role < rolePlane || !slices.ContainsFunc(o.track.all, splits):
		return none
	case c.clip != none:
		return c.clip
	}
	return c.main
}
