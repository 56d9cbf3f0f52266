package ops

import (
	"encoding/json"
	"fmt"

	"github.com/shardfeed/shardfeed/ops/kernel/augment"
)

// spread is a range to draw from, given as [low, high] or as one number: how far it reaches each way from "no change".
type spread []float64

// Forms lists the Go types that a spec may give.
func (spread) Forms() []any { return []any{0.0, [2]float64{}} }

// UnmarshalJSON reads either form.
func (s *spread) UnmarshalJSON(text []byte) error {
	if err := (*numbers)(s).UnmarshalJSON(text); err != nil {
		return err
	}
	if ends := s.around(0); ends.lo > ends.hi {
		return fmt.Errorf("must be a number that is not negative, or [low, high], not %s", text)
	}
	return nil
}

func (s spread) around(middle float64) span {
	switch len(s) {
	case 0:
		return span{middle, middle}
	case 1:
		return span{middle - s[0], middle + s[0]}
	}
	return span{s[0], s[1]}
}

// color is one level for all channels, or one for each.
type color [3]byte

// Forms lists the Go types that a spec may give.
func (color) Forms() []any { return []any{0, [3]int{}} }

// UnmarshalJSON reads either form.
func (c *color) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(text, &c[0]) == nil {
		c[1], c[2] = c[0], c[0]
		return nil
	}
	return json.Unmarshal(text, (*[3]byte)(c))
}

// on returns the colour as an image with this many channels holds it, in its first elements.
func (c color) on(channels int) color {
	if channels == 1 && c != (color{c[0], c[0], c[0]}) {
		c[0] = augment.Grey(c[0], c[1], c[2])
	}
	return c
}
