package dataset

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func TestColumnsGiveBackWhatWasAdded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for k, n := range []int{1, chunkLen - 1, chunkLen, chunkLen + 1, 9*chunkLen + 5} {
		var numbers ints
		var names paths
		want := make([]int64, n)
		name := func(i int) string { return strconv.Itoa(i/7) + "/" + strconv.FormatInt(want[i], 36) }
		for i := range want {
			want[i] = int64(random.Uint64()>>(8*((k+i/chunkLen)%9))) - 100 // every width, and both signs
			numbers.add(want[i])
			names.add([]byte(name(i)))
		}
		for _, stage := range []string{"open", "sealed"} {
			for i := range want {
				if got := string(names.appendTo(nil, i)); numbers.at(i) != want[i] || got != name(i) {
					t.Fatalf("%s, value %d of %d: got %d and %s, want %d and %s", stage, i, n, numbers.at(i), got, want[i], name(i))
				}
			}
			numbers.seal()
			names.seal()
		}
	}
}

func TestTheLimitOfSamplesIsAboveFiftyMillion(t *testing.T) {
	for count, refused := range map[int]bool{50_000_000: false, MaxSamples - 1: false, MaxSamples: true} {
		b := &Builder{ctx: t.Context(), report: func(string, int64) {}, table: &Table{head: header{Samples: count}}}
		if err := b.Sample([]byte("next")); errors.As(err, new(*ConfigError)) != refused {
			t.Errorf("after %d samples, one more gave %v", count, err)
		}
	}
}

func TestLabelsKeepTheirValuesOnlyIfAllAreNumbers(t *testing.T) {
	for _, c := range []struct {
		names []string
		want  []int64
	}{
		{[]string{"10", "-1", "3.0"}, []int64{10, -1, 3}},
		{[]string{"10", "9", "info"}, []int64{0, 1, 2}},
		{[]string{"10", "9", "inf"}, nil},
		{[]string{"owl", "Owl", "ant"}, []int64{2, 0, 1}},
		{[]string{"1", "0.5"}, nil},
	} {
		if got, _, err := numberNames(c.names); !slices.Equal(got, c.want) || (err != nil) != (c.want == nil) {
			t.Errorf("%v: got %v and %v, want %v", c.names, got, err, c.want)
		}
	}
}
