package ops_test

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/shardfeed/shardfeed/ops"
	"github.com/shardfeed/shardfeed/ops/sample"
)

// expectation is a line of testdata/expected.jsonl. Each has the keys of one kind of check.
type expectation struct {
	Ops   string
	Given [3]int // frames, height, width

	Kind   string
	Shape  sample.Shape
	Within float64
	Bytes  []byte

	Frames         []int64
	Corners, Boxes []float32
	Mean, Std      []float64

	Padding string
	Lengths [][6]int
}

func TestOpsAgreeWithTensorFlow(t *testing.T) {
	text, err := os.ReadFile("testdata/expected.jsonl")
	if err != nil || len(text) == 0 {
		t.Fatalf("no expected values: %v", err)
	}
	for line := range bytes.Lines(text) {
		var e expectation
		if err := json.Unmarshal(line, &e); err != nil {
			t.Fatal(err)
		}
		kind := map[string]sample.Kind{"": sample.Mask, "image": sample.Image, "depth": sample.Depth, "matte": sample.Matte}[e.Kind]
		l := load{data: []datum{planes(kind, e.Given[0], e.Given[1], e.Given[2])}, ops: e.Ops}
		switch {
		case e.Bytes != nil:
			e.checkPixels(t, l.run(t)[e.Kind])
		case e.Frames != nil:
			if got := int64s(l.run(t)["frame_index"]); !slices.Equal(got, e.Frames) {
				t.Errorf("%s of %d frames: got %v, want %v", e.Ops, e.Given[0], got, e.Frames)
			}
		case e.Boxes != nil:
			l.data = append(l.data, annotations(e.Corners...)...)
			if got := float32s(l.run(t)["boxes"]); !slices.Equal(got, e.Boxes) {
				t.Errorf("%s: got %v, want %v", e.Ops, got, e.Boxes)
			}
		case e.Mean != nil:
			e.checkCrops(t, l)
		default:
			e.checkLengths(t)
		}
	}
}

func (e *expectation) checkPixels(t *testing.T, got sample.Tensor) {
	if !slices.Equal(got.Shape[:3], e.Shape) || len(got.Bytes) != len(e.Bytes) {
		t.Fatalf("%s of %v: the shape is %v, want %v", e.Ops, e.Given, got.Shape, e.Shape)
	}
	values := func(b []byte) (values []float64) {
		if got.Type == sample.Float32 {
			for _, v := range sample.View[float32](b) {
				values = append(values, float64(v))
			}
			return values
		}
		for _, v := range b {
			values = append(values, float64(v))
		}
		return values
	}
	var worst, mean float64
	want := values(e.Bytes)
	for i, v := range values(got.Bytes) {
		worst, mean = max(worst, math.Abs(v-want[i])), mean+math.Abs(v-want[i])/float64(len(want))
	}
	if !(worst <= e.Within && mean < 0.1) {
		t.Errorf("%s of %v: the error is %g at worst and %g on average, want at most %g", e.Ops, e.Given, worst, mean, e.Within)
	}
}

// checkCrops recovers the top, left, height and width of many crops from their transforms.
func (e *expectation) checkCrops(t *testing.T, l load) {
	const draws = 5000
	l.deliver = []string{"transform"}
	plan := l.plan(t)
	in, row := l.input(t, plan), emptyRow(plan, 0)
	var sums, squares [4]float64
	for epoch := range draws {
		if err := plan.Run(scratch, ops.Key{Epoch: epoch}, in, row, nil); err != nil {
			t.Fatal(err)
		}
		m := sample.View[float32](row[0])
		for i, v := range [4]float32{-m[3] / m[1], -m[2] / m[0], 8 / m[1], 12 / m[0]} {
			sums[i], squares[i] = sums[i]+float64(v), squares[i]+float64(v*v)
		}
	}
	for i, name := range []string{"top", "left", "height", "width"} {
		mean := sums[i] / draws
		std := math.Sqrt(squares[i]/draws - mean*mean)
		if slack := 0.06*e.Std[i] + 0.01; !(math.Abs(mean-e.Mean[i]) < slack && math.Abs(std-e.Std[i]) < slack) {
			t.Errorf("%s: the %s is %.2f ± %.2f, want %.2f ± %.2f", e.Ops, name, mean, std, e.Mean[i], e.Std[i])
		}
	}
}

func (e *expectation) checkLengths(t *testing.T) {
	padding, err := sample.ParsePadding(e.Padding)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range e.Lengths {
		forward, backward := sample.ConvOutputLength(c[0], c[1], padding, c[2], c[3]), sample.DeconvOutputLength(c[0], c[1], padding, c[2])
		if forward != c[4] || backward != c[5] {
			t.Errorf("%s %v: got %d and %d", padding, c, forward, backward)
		}
	}
}
