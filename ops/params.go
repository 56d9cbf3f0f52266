package ops

import (
	"encoding/json"
	"fmt"

	"github.com/shardfeed/shardfeed/ops/kernel"
)

// numbers is a parameter given as one number or a list of them.
type numbers []float64

// Forms lists the Go types that a spec may give.
func (numbers) Forms() []any { return []any{0.0, []float64{}} }

// UnmarshalJSON reads either form.
func (n *numbers) UnmarshalJSON(text []byte) error {
	var one float64
	if json.Unmarshal(text, (*[]float64)(n)) == nil {
		return nil
	}
	if json.Unmarshal(text, &one) != nil {
		return fmt.Errorf("must be a number or a list of numbers, not %s", text)
	}
	*n = numbers{one}
	return nil
}

// span is a range to draw from, given as [low, high] or as one number for both.
type span struct{ lo, hi float64 }

// Forms lists the Go types that a spec may give.
func (span) Forms() []any { return []any{0.0, [2]float64{}} }

// MarshalJSON writes [low, high].
func (s span) MarshalJSON() ([]byte, error) { return json.Marshal([2]float64{s.lo, s.hi}) }

// UnmarshalJSON reads either form.
func (s *span) UnmarshalJSON(text []byte) error {
	var ends numbers
	if ends.UnmarshalJSON(text) != nil || len(ends) < 1 || len(ends) > 2 || ends[0] > ends[len(ends)-1] {
		return fmt.Errorf("must be a number or [low, high], not %s", text)
	}
	*s = span{ends[0], ends[len(ends)-1]}
	return nil
}

// within checks that the parameter with this name lies from lo to hi.
func (s span) within(name string, lo, hi float64) error {
	if s.lo < lo || s.hi > hi {
		return fmt.Errorf("%s must lie from %g to %g, not [%g, %g]", name, lo, hi, s.lo, s.hi)
	}
	return nil
}

// resampling is how a resize treats images.
type resampling struct {
	filter    kernel.Filter
	antialias bool
}

func newResampling(filter string, antialias bool) resampling {
	filters := map[string]kernel.Filter{
		"bilinear": kernel.Bilinear, "bicubic": kernel.Bicubic, "lanczos3": kernel.Lanczos3, "nearest": kernel.Nearest,
	}
	return resampling{filters[filter], antialias}
}
