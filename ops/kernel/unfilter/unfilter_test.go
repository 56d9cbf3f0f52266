package unfilter

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shardfeed/shardfeed/ops/kernel/cpu"
	"github.com/shardfeed/shardfeed/ops/kernel/guard"
)

// predict follows the wording of the PNG standard.
func predict(filter byte, a, b, c int) int {
	if filter != paeth {
		return [...]int{none: 0, sub: a, up: b, average: (a + b) / 2}[filter]
	}
	distance := func(v int) int { return max(a+b-c-v, v-a-b+c) }
	switch {
	case distance(a) <= distance(b) && distance(a) <= distance(c):
		return a
	case distance(b) <= distance(c):
		return b
	}
	return c
}

func filtered(pix []byte, stride, pixel int, filterOf func(y int) byte) []byte {
	value := func(y, i int) int {
		if y < 0 || i < 0 {
			return 0
		}
		return int(pix[y*stride+i])
	}
	var out []byte
	for y := range len(pix) / stride {
		filter := filterOf(y)
		out = append(out, filter)
		for i := range stride {
			out = append(out, byte(value(y, i)-predict(filter, value(y, i-pixel), value(y-1, i), value(y-1, i-pixel))))
		}
	}
	return out
}

func TestRowsUndoesAnyMixOfFilters(t *testing.T) {
	var s Scratch
	rapid.Check(t, func(t *rapid.T) {
		pixel := rapid.SampledFrom([]int{1, 2, 3, 4, 6, 8}).Draw(t, "pixel")
		stride, height := pixel*rapid.IntRange(1, 150).Draw(t, "width"), rapid.IntRange(1, 35).Draw(t, "height")
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		levels := rapid.SampledFrom([]int{4, 256}).Draw(t, "levels") // Few levels make ties.
		want := make([]byte, height*stride)
		for i := range want {
			want[i] = byte(random.IntN(levels))
		}
		atEnd := rapid.Bool().Draw(t, "atEnd")
		src := guard.Copy(t, filtered(want, stride, pixel, func(int) byte { return byte(random.IntN(5)) }), atEnd)
		guard.EachLevel(func(level cpu.Level) {
			// The first run sizes the scratch, and the second has exactly that much between guard pages.
			for range 2 {
				got := guard.Copy(t, make([]byte, len(want)), atEnd)
				if err := s.Rows(got, src, stride, pixel); err != nil || !bytes.Equal(got, want) {
					t.Fatalf("%s: wrong bytes, or error %v", level, err)
				}
				s.lines = guard.Copy(t, bytes.Repeat([]byte{0xa5}, len(s.lines)), atEnd)
			}
			s.lines = nil
		})
	})
}

func TestPaethIsRightForEveryLeftAndAbove(t *testing.T) {
	// Each pair of pixels in two rows holds a corner, an above and a left; the last byte then shows the prediction.
	const stride = 2 * 256 * 256
	want := make([]byte, 2*stride)
	var s Scratch
	for _, corner := range []byte{0, 1, 2, 85, 127, 128, 129, 170, 254, 255} {
		for i := 0; i < stride; i += 2 {
			want[i], want[i+1], want[stride+i] = corner, byte(i>>1), byte(i>>9)
		}
		src := filtered(want, stride, 1, func(int) byte { return paeth })
		guard.EachLevel(func(level cpu.Level) {
			got := make([]byte, len(want))
			if err := s.Rows(got, src, stride, 1); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("%s, corner %d: wrong bytes, or error %v", level, corner, err)
			}
		})
	}
}

func TestAnUnknownFilterIsNamed(t *testing.T) {
	err := new(Scratch).Rows(make([]byte, 2), []byte{sub, 7, 5, 7}, 1, 1)
	if err == nil || !strings.Contains(err.Error(), "row 1 has the unknown filter 5") {
		t.Fatal(err)
	}
}

func BenchmarkPaeth960x720(b *testing.B) {
	for _, pixel := range []int{1, 3, 4} {
		pix := make([]byte, 960*720*pixel)
		_, _ = rand.NewChaCha8([32]byte{}).Read(pix)
		src := filtered(pix, 960*pixel, pixel, func(int) byte { return paeth })
		guard.EachLevel(func(level cpu.Level) {
			b.Run(fmt.Sprintf("%dbytes/%s", pixel, level), func(b *testing.B) {
				var s Scratch
				b.SetBytes(int64(len(pix)))
				for b.Loop() {
					_ = s.Rows(pix, src, 960*pixel, pixel)
				}
			})
		})
	}
}
