package ops

import (
	"bytes"
	"fmt"

	"github.com/shardfeed/shardfeed/ops/sample"
)

type resize struct {
	Size      pair   `json:"size" required:"true" help:"The [height, width] of the result. One integer is refused, as other libraries read it as the short side."`
	Filter    string `json:"filter" default:"bilinear" enum:"bilinear,bicubic,lanczos3,nearest" help:"The filter for images. Masks always use nearest, and depth and mattes bilinear."`
	Antialias bool   `json:"antialias" default:"true" help:"Widens the filter when shrinking, so that every source pixel counts."`
}

func (o *resize) stage() stage {
	size, how := sample.Size(o.Size), newResampling(o.Filter, o.Antialias)
	return stage{kinds: geometry, fixes: true, apply: func(p *picture, _ *random) { p.resize(size, how) }}
}

// pair is a size that must be written in full.
type pair sample.Size

// Forms lists the Go types that a spec may give.
func (pair) Forms() []any { return []any{[2]int{}} }

// MarshalJSON writes [height, width].
func (p pair) MarshalJSON() ([]byte, error) { return sample.Size(p).MarshalJSON() }

// UnmarshalJSON reads [height, width].
func (p *pair) UnmarshalJSON(text []byte) error {
	if err := (*sample.Size)(p).UnmarshalJSON(text); err != nil || bytes.Contains(text, []byte("[")) {
		return err
	}
	return fmt.Errorf("must be [height, width]; write resize: [%[1]d, %[1]d] for a square, or resize_smallest: %[1]d for the short side", p.H)
}
