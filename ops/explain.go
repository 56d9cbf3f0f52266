package ops

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// When says how often an op runs.
type When string

// The fates of an op.
const (
	Cached     When = "cached"
	EveryEpoch When = "every epoch"
	Dropped    When = "dropped" // it never fires, or no delivered field needs it
)

// Placement is the fate of one op as written. An op that is cached for only some planes counts as EveryEpoch.
type Placement struct {
	View, Op string // View is empty for the common ops
	When     When
}

// Explain lists every op, the common ones first.
func (plan *Plan) Explain() []Placement {
	fates := map[*stage]When{}
	normalized := map[Op]bool{}
	for _, j := range plan.jobs {
		if j.role == rolePlane {
			for _, s := range plan.cached[j.field] {
				fates[s] = Cached
			}
		}
	}
	for _, j := range plan.jobs {
		for _, b := range j.branches {
			for _, s := range slices.Concat(j.stages, b.stages) {
				if j.role == rolePlane || fates[s] != Cached { // Boxes replay cached ops, which moves no pixel.
					fates[s] = EveryEpoch
				}
			}
			normalized[b.last] = normalized[b.last] || b.norm != nil
		}
	}
	var placements []Placement
	for _, t := range plan.tracks {
		view, stages := View{Ops: plan.steps}, plan.common
		if t.view != nil {
			view, stages = *t.view, t.stages
		}
		for place, step := range view.Ops {
			when := Dropped
			if i := slices.IndexFunc(stages, func(s *stage) bool { return s.place == uint64(place) }); i != none && fates[stages[i]] != "" {
				when = fates[stages[i]]
			} else if normalized[step.Op] {
				when = EveryEpoch
			}
			placements = append(placements, Placement{view.Name, step.Name, when})
		}
	}
	return placements
}

// CacheID is equal for plans of one source whose Prepare gives equal values for equal planes, whatever they deliver
// and whatever they do every epoch.
func (plan *Plan) CacheID() string {
	var id strings.Builder
	fmt.Fprintf(&id, "v%d", valueVersion)
	for field, stages := range plan.cached {
		if len(stages) > 0 {
			fmt.Fprintf(&id, "; %q:", plan.fields[field].Name)
		}
		for _, s := range stages {
			parameters, _ := json.Marshal(s.Op) // They were read from JSON.
			fmt.Fprintf(&id, " %s%s", s.Name, parameters)
		}
	}
	return id.String()
}
