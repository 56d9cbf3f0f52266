package ops_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shardfeed/shardfeed/ops"
	"github.com/shardfeed/shardfeed/ops/sample"
)

func view(name string, count int, text string) ops.View {
	return ops.View{Name: name, Count: count, Ops: chain(text)}
}

func TestEveryRepeatOfAViewIsDrawnAfreshAndIgnoresOtherViews(t *testing.T) {
	const crop = "random_resized_crop size=8; solarize"
	l := load{data: []datum{planes(sample.Image, 0, 60, 80)}, views: []ops.View{view("a", 4, crop), view("b", 4, crop)}}
	row, seen := l.run(t), map[string]bool{}
	for i := range 4 {
		seen[string(nth(row["a"], i))], seen[string(nth(row["b"], i))] = true, true
	}
	if len(seen) != 8 {
		t.Errorf("only %d of 8 draws differ", len(seen))
	}
	l.views = []ops.View{view("b", 2, crop)}
	if fewer := l.run(t)["b"]; !bytes.HasPrefix(row["b"].Bytes, fewer.Bytes) {
		t.Error("a view changes with its count, or with the other views")
	}
}

func TestAViewContinuesTheCommonOps(t *testing.T) {
	fixed := slices.Concat(splitOps, []string{"resize size=SIZE", "center_crop size=SIZE", "solarize p=1", "binarize", "reencode", ""})
	rapid.Check(t, func(t *rapid.T) {
		l, _ := anyLoad(t)
		l.layout = sample.Layout(rapid.IntRange(0, 1).Draw(t, "layout"))
		own := map[string]string{"a": fill(t, fixed), "b": fill(t, fixed) + ";normalize dtype=float16"}
		l.views = []ops.View{view("a", 2, own["a"]), view("b", 1, own["b"])}
		l.deliver = []string{"a", "a/matte", "a/transform", "b", "b/matte", "b/transform", "image"}
		row := l.run(t)
		for _, v := range l.views {
			plain := load{data: l.data, ops: l.ops + ";" + own[v.Name], layout: l.layout, key: l.key, deliver: []string{"image", "matte", "transform"}}
			for name, want := range plain.run(t) {
				got := row[strings.TrimSuffix(v.Name+"/"+name, "/image")]
				if !slices.Equal(got.Shape, slices.Insert(want.Shape, 0, v.Count)) || !bytes.Equal(got.Bytes, bytes.Repeat(want.Bytes, v.Count)) {
					t.Fatalf("%s of view %s, of shape %v, is not what %q gives", name, v.Name, got.Shape, plain.ops)
				}
			}
		}
	})
}

func describe(plan *ops.Plan) string {
	var outputs []string
	for _, out := range plan.Outputs() {
		outputs = append(outputs, fmt.Sprintf("%s %v%v", out.Name, out.Type, out.Shape))
	}
	return strings.Join(outputs, "; ")
}

func TestWhatViewsDeliver(t *testing.T) {
	label := listed(sample.Field{Name: "label", Kind: sample.Label}, sample.Int64, []int64{7})
	still := []datum{planes(sample.Image, 0, 20, 30), planes(sample.Mask, 0, 20, 30), label}
	crops := []ops.View{view("v", 2, "random_crop size=4")}
	for want, l := range map[string]load{
		"label int64(); v uint8(2, 4, 4, 3); v/mask uint8(2, 4, 4)": {data: still, views: crops},
		"image float32(3, 9, 9); mask uint8(9, 9); label int64(); v float32(2, 3, 4, 4); v/mask uint8(2, 4, 4)": {
			data: still, ops: "center_crop size=9; normalize", views: crops, layout: sample.ChannelsFirst,
		},
		"image uint8(1, 5, 5, 3)": {data: still[:1], views: []ops.View{view("image", 1, "center_crop size=5")}},
		"v uint8(2, 3, 4, 4, 3); v/actions int64(2, 3, 2); v/frame_index int64(2, 3)": {
			data: []datum{planes(sample.Image, 9, 4, 4), actions(9)}, views: []ops.View{view("v", 2, "sample_sequence steps=3 random=true")},
		},
	} {
		if got := describe(l.plan(t)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
