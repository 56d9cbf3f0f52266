// Package augment recolours, filters and warps planes. Images are uint8, with 1 or 3 interleaved channels.
//
// A routine whose name ends in Fast is assembly. It does as many whole blocks as fit, with vectors of the given width,
// and returns how far it got. The plain Go after its call is its twin: it does the rest, and gives the same bytes.
package augment

import (
	"slices"

	"github.com/shardfeed/shardfeed/ops/kernel/cpu"
)

//go:generate go run -C ../_gen ./augment -pkg augment -out ../augment/fast_amd64.s -stubs ../augment/fast_amd64.go

// Scratch is one worker's reusable memory. The zero value is ready to use.
type Scratch struct {
	framed      []byte
	path        path
	line        []int16
	margins     []int
	down, along []tap
}

// vector returns the bytes in the active level's vectors, or 0 if the level has no routines here.
func vector() int { return [...]int{cpu.AVX2: 32, cpu.AVX512: 64}[cpu.Active] }

// take returns n elements of *buffer, with any content.
func take[T any](buffer *[]T, n int) []T {
	*buffer = slices.Grow((*buffer)[:0], n)
	return (*buffer)[:n]
}

// Fill repeats a pixel over b.
func Fill(b, pixel []byte) {
	for done := copy(b, pixel); done < len(b); done *= 2 {
		copy(b[done:], b[:done])
	}
}

func level[T int32 | float32](v T) byte { return byte(min(max(v, 0), 255)) }
