package sample

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// Shape is the length of each axis. A scalar has none.
type Shape []int

// Elements returns the product of the axes.
func (s Shape) Elements() int {
	n := 1
	for _, length := range s {
		n *= length
	}
	return n
}

// String writes the shape as (3, 224, 224).
func (s Shape) String() string {
	axes := make([]string, len(s))
	for i, length := range s {
		axes[i] = strconv.Itoa(length)
	}
	return "(" + strings.Join(axes, ", ") + ")"
}

// Size is the height and width of a plane. In a spec it is [height, width], or one integer for both.
type Size struct{ H, W int }

// String writes the size as a spec does.
func (s Size) String() string { return fmt.Sprintf("[%d, %d]", s.H, s.W) }

// Fits reports whether a plane can have this size: at least one pixel, and at most MaxPixels.
func (s Size) Fits() bool { return s.H > 0 && s.W > 0 && s.H <= MaxPixels/s.W }

// Forms lists the Go types that a spec may give.
func (Size) Forms() []any { return []any{0, [2]int{}} }

// MarshalJSON writes [height, width].
func (s Size) MarshalJSON() ([]byte, error) { return json.Marshal([2]int{s.H, s.W}) }

// UnmarshalJSON reads either form, and refuses a size that no plane can have.
func (s *Size) UnmarshalJSON(text []byte) error {
	var one int
	var pair []int
	switch {
	case json.Unmarshal(text, &one) == nil:
		*s = Size{one, one}
	case json.Unmarshal(text, &pair) == nil && len(pair) == 2:
		*s = Size{pair[0], pair[1]}
	default:
		return fmt.Errorf("must be an integer or [height, width], not %s", text)
	}
	if !s.Fits() {
		return fmt.Errorf("must be at least 1 each way and at most %d pixels in all, not %s", MaxPixels, text)
	}
	return nil
}
