package video

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

// frame is a picture in a frame folder.
type frame struct {
	name string
	info storage.Info
}

func isDigit(r rune) bool { return r >= '0' && r <= '9' }

// orderFrames sorts frames, which come in the order of their names, by the numbers in those.
// Among numbered frames, a picture without a number is a cover, and is left out.
func orderFrames(frames []frame) ([]frame, error) {
	plain := func(f frame) bool { return !strings.ContainsFunc(f.name, isDigit) }
	if !slices.ContainsFunc(frames, func(f frame) bool { return !plain(f) }) {
		return frames, nil
	}
	frames = slices.DeleteFunc(frames, plain)
	slices.SortStableFunc(frames, func(a, b frame) int { return compareNumbers(a.name, b.name) })
	for k, f := range frames[1:] {
		if compareNumbers(frames[k].name, f.name) == 0 {
			return nil, fmt.Errorf("%s and %s have the same number", frames[k].name, f.name)
		}
	}
	return frames, nil
}

// compareNumbers orders names by their runs of digits, whatever lies between those.
func compareNumbers(a, b string) int {
	for {
		var x, y string
		x, a = nextNumber(a)
		y, b = nextNumber(b)
		if order := cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y)); order != 0 || x == "" {
			return order
		}
	}
}

// nextNumber returns the first run of digits without its leading zeros, or "" if there is none.
func nextNumber(name string) (number, rest string) {
	name = strings.TrimLeftFunc(name, func(r rune) bool { return !isDigit(r) })
	rest = strings.TrimLeftFunc(name, isDigit)
	number = name[:len(name)-len(rest)]
	for len(number) > 1 && number[0] == '0' {
		number = number[1:]
	}
	return number, rest
}
