// Package ops plans and runs a chain of ops over the fields of a sample. It does no I/O.
//
// NewPlan splits the chain for each field. Prepare runs the part that no random draw reaches and returns a value for
// the cache; Run does the rest, from such values into a row of a batch. An op is one short file: a tagged struct of
// parameters, whose stage method says what it does. The type stage explains how to add one.
package ops

import (
	"fmt"
	"slices"
	"strings"
)

// Op is the parameters of one op: a pointer to a tagged struct from Catalog, filled in and checked.
type Op interface{ stage() stage }

// Step is one entry of a chain.
type Step struct {
	Name string
	Op   Op
}

// View is a chain that runs Count times after the common one, each time with draws of its own.
type View struct {
	Name  string
	Count int
	Ops   []Step
}

// MaxViewCount is the most repeats of one view.
const MaxViewCount = 256

// Limits, far above what a recipe needs.
const (
	maxSteps       = 256     // in one chain
	maxViews       = 64      // names
	maxFrames      = 1 << 14 // chosen by one op
	maxLength      = 1 << 24 // of a time axis, tiles included
	maxRowElements = 1 << 34 // in one row of one field
)

// Check reports the faults of a chain that need no data to find.
func Check(steps []Step, views []View) error {
	if err := checkChain(steps); err != nil {
		return fmt.Errorf("ops: %w", err)
	}
	if len(views) > maxViews {
		return fmt.Errorf("views: there are %d, and the limit is %d; repeat a view with its count", len(views), maxViews)
	}
	for i, view := range views {
		if err := checkView(view, views[:i]); err != nil {
			return fmt.Errorf("view %q: %w", view.Name, err)
		}
	}
	return nil
}

func checkView(view View, earlier []View) error {
	switch {
	case view.Name == "" || strings.Contains(view.Name, "/") || alwaysDelivered(view.Name):
		return fmt.Errorf("choose a name that has no / and is not empty, %q or %q", "index", "valid")
	case slices.ContainsFunc(earlier, func(v View) bool { return v.Name == view.Name }):
		return fmt.Errorf("two views have the name %s; rename one", view.Name)
	case view.Count < 1 || view.Count > MaxViewCount:
		return fmt.Errorf("count must be from 1 to %d, not %d", MaxViewCount, view.Count)
	}
	return checkChain(view.Ops)
}

func checkChain(steps []Step) error {
	if len(steps) > maxSteps {
		return fmt.Errorf("there are %d ops, and the limit is %d", len(steps), maxSteps)
	}
	for i, step := range steps {
		if _, ok := step.Op.(*normalize); ok && i < len(steps)-1 {
			return fmt.Errorf("normalize must be the last op, but %s follows it; move normalize to the end", steps[i+1].Name)
		}
	}
	return nil
}
