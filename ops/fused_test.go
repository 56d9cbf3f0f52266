package ops_test

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shardfeed/shardfeed/ops"
	"github.com/shardfeed/shardfeed/ops/sample"
)

// fill replaces the placeholders of one of the templates with drawn values.
func fill(t *rapid.T, templates []string) string {
	number := func(lo, hi int) int { return rapid.IntRange(lo, hi).Draw(t, "n") }
	one := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
	return strings.NewReplacer(
		"SIZE", fmt.Sprintf("[%d,%d]", number(1, 40), number(1, 40)), "SIDE", fmt.Sprint(number(1, 16)),
		"STRIDE", fmt.Sprint(number(16, 40)), "FEW", fmt.Sprint(number(1, 4)), "STEP", fmt.Sprint(number(1, 3)),
		"FILTER", one("bilinear", "bicubic", "lanczos3", "nearest"), "BOOL", one("true", "false"), "CHANCE", one("0.5", "1"),
	).Replace(one(templates...))
}

var (
	moveOps = []string{
		"resize size=SIZE filter=FILTER antialias=BOOL", "resize_smallest size=SIDE filter=FILTER", "limit_size size=SIDE",
		"letterbox size=SIZE filter=FILTER", "letterbox size=SIZE scale=[0.3,2]", "center_crop size=SIZE", "random_crop size=SIZE",
		"random_resized_crop size=SIZE filter=FILTER", "random_resized_crop size=SIZE method=tensorflow",
		"random_flip p=CHANCE", "random_flip p=CHANCE axis=vertical",
	}
	splitOps = []string{"three_crop size=SIZE", "tile size=SIDE stride=STRIDE dilation=STEP padding=same"}
	pickOps  = []string{
		"sample_sequence steps=FEW stride=STEP random=BOOL", "sample_segments frames=FEW random=BOOL",
		"sample_linspace windows=FEW steps=STEP stride=STEP",
	}
)

// pixelOps includes every op that needs no parameter, so that a new one is tested at once.
func pixelOps() []string {
	names := []string{"color_jitter hue=0.2 contrast=0.5", "gaussian_blur kernel_size=5", "random_affine degrees=30 interpolation=bilinear"}
	for _, entry := range ops.Catalog() {
		fields := reflect.VisibleFields(reflect.TypeOf(entry.New()).Elem())
		if entry.Name != "normalize" && !slices.ContainsFunc(fields, func(f reflect.StructField) bool { return f.Tag.Get("required") != "" }) {
			names = append(names, entry.Name)
		}
	}
	return names
}

// anyLoad draws planes of every kind, and a chain that suits them.
func anyLoad(t *rapid.T) (load, []string) {
	frames, h, w := rapid.IntRange(0, 4).Draw(t, "frames"), rapid.IntRange(4, 40).Draw(t, "h"), rapid.IntRange(4, 40).Draw(t, "w")
	l := load{key: ops.Key{Sample: rapid.Uint64().Draw(t, "sample")}}
	for kind := sample.Image; kind <= sample.Matte; kind++ {
		l.data = append(l.data, planes(kind, frames, h, w))
	}
	gray, wide, holes := planes(sample.Mask, frames, h, w), planes(sample.Matte, frames, h, w), planes(sample.Depth, frames, h, w)
	gray.Name, gray.Kind = "gray", sample.Image
	wide.Name, wide.Kind, wide.value.Type = "wide", sample.Mask, sample.Int32
	holes.Name, holes.Invalid = "holes", []float64{0}
	for i := 0; i < h*w; i += 3 {
		float32s(holes.value)[i] = 0
	}
	l.data = append(l.data, gray, wide, holes)

	var steps []string
	timed, splits := frames > 0, 0
	for range rapid.IntRange(1, 6).Draw(t, "ops") {
		templates := moveOps
		switch family := rapid.IntRange(0, 7).Draw(t, "family"); {
		case family == 4 || family == 5:
			templates = pixelOps()
		case family == 6 && splits < 2:
			templates, timed, splits = splitOps, true, splits+1
		case family == 7 && timed:
			templates = pickOps
		}
		steps = append(steps, fill(t, templates))
	}
	l.ops = strings.Join(steps, ";")
	return l, steps
}

func TestAFusedChainEqualsItsOpsOneByOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, steps := anyLoad(t)
		fused := l.run(t)
		for place, step := range steps {
			// Ops that never fire keep this one's place, and so its draws.
			l.ops = strings.Repeat("random_flip p=0;", place) + step
			row := l.run(t)
			for i := range l.data {
				d := &l.data[i]
				channels := d.value.Shape[3]
				d.value = row[d.Name]
				if d.Kind != sample.Image {
					d.value.Shape = append(d.value.Shape, channels)
				}
				if d.Time = len(d.value.Shape) == 4; !d.Time {
					d.value.Shape = slices.Insert(d.value.Shape, 0, 1)
				}
			}
		}
		for _, d := range l.data {
			if !bytes.Equal(fused[d.Name].Bytes, d.value.Bytes) {
				t.Fatalf("%s differs after %q", d.Name, steps)
			}
		}
	})
}

func TestWhatIsCachedNeverChangesAByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, steps := anyLoad(t)
		with := func(extra string, place int) load {
			l.ops = strings.Join(slices.Insert(slices.Clone(steps), place, extra), ";")
			return l
		}
		// A flip that all but never fires ends the cached part.
		place := rapid.IntRange(0, len(steps)-1).Draw(t, "place")
		if !reflect.DeepEqual(with("random_flip p=0", place).run(t), with("random_flip p=1e-15", place).run(t)) {
			t.Fatalf("ending the cached part of %q at %d changes the row", steps, place)
		}
	})
}

func TestNormalizeAndLayoutOnlyRestateThePixels(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, _ := anyLoad(t)
		l.deliver = []string{"image"}
		plain := l.run(t)["image"]
		l.ops, l.layout = l.ops+"; normalize mean=[0.4,0.5,0.6] std=0.25", sample.ChannelsFirst
		got := l.run(t)["image"]
		if want := l.layout.Shape(3, plain.Shape[:len(plain.Shape)-1]...); !slices.Equal(got.Shape, want) {
			t.Fatalf("%s: the shape is %v, want %v", l.ops, got.Shape, want)
		}
		for i, level := range plain.Bytes {
			want := (float32(level)/255 - [3]float32{0.4, 0.5, 0.6}[i%3]) / 0.25
			if v := float32s(got)[i%3*len(plain.Bytes)/3+i/3]; max(v-want, want-v) > 1e-5 {
				t.Fatalf("%s: value %d is %v, want %v", l.ops, i, v, want)
			}
		}
	})
}

func TestRunAllocatesNothing(t *testing.T) {
	still := []datum{planes(sample.Image, 0, 48, 64), planes(sample.Mask, 0, 48, 64), planes(sample.Depth, 0, 48, 64)}
	clip := []datum{planes(sample.Image, 9, 24, 32), actions(9)}
	for _, l := range []load{
		{data: still, ops: "limit_size size=50; random_resized_crop size=24; random_flip; normalize", layout: sample.ChannelsFirst},
		{data: still, ops: "reencode; random_crop size=16; solarize"},
		{data: append(still, annotations(4, 4, 30, 30, 20, 10, 60, 40)...), ops: "letterbox size=32 scale=[0.5,2]; pad_boxes size=3"},
		{data: still, views: []ops.View{{Name: "local", Count: 3, Ops: chain("random_resized_crop size=16")}}},
		{data: clip, ops: "sample_sequence steps=4 random=true; three_crop size=16; tile size=4 dilation=2"},
		{data: []datum{actions(9)}, ops: "sample_segments frames=3 random=true"},
	} {
		plan := l.plan(t)
		row := emptyRow(plan, 0)
		for l.key.Epoch = range 10 {
			// AllocsPerRun's first call does not count. It leaves this row's filter weights in the shared table.
			in := l.input(t, plan)
			allocations := testing.AllocsPerRun(5, func() {
				in.Frames = plan.Frames(in.Frames[:0], l.key, in.Length)
				if err := plan.Run(scratch, l.key, in, row, nil); err != nil {
					t.Fatal(err)
				}
			})
			if allocations > 0 {
				t.Errorf("%q: %v allocations in a row", l.ops, allocations)
			}
		}
	}
}

func BenchmarkRun(b *testing.B) {
	l := load{data: []datum{planes(sample.Image, 0, 375, 500)}, ops: "random_resized_crop size=224; random_flip"}
	plan := l.plan(b)
	in, row := l.input(b, plan), emptyRow(plan, 0)
	for b.Loop() {
		l.key.Epoch++
		if err := plan.Run(scratch, l.key, in, row, nil); err != nil {
			b.Fatal(err)
		}
	}
}
