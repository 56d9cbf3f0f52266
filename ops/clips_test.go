package ops_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shardfeed/shardfeed/ops"
	"github.com/shardfeed/shardfeed/ops/sample"
)

// actions makes a time array whose row t is [t, -t].
func actions(frames int) datum {
	var values []int64
	for t := range int64(frames) {
		values = append(values, t, -t)
	}
	d := listed(sample.Field{Name: "actions", Kind: sample.Array, Time: true}, sample.Int64, values, frames, 2)
	d.Listed = false
	return d
}

func anyPicks(t *rapid.T) string {
	return strings.Join(rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string { return fill(t, pickOps) }), 0, 2).Draw(t, "picks"), ";")
}

func TestFramesAreExactlyThoseThatARowShows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		length := rapid.IntRange(1, 30).Draw(t, "length")
		video := planes(sample.Image, length, 2, 2)
		l := load{
			data: []datum{video, actions(length)}, ops: anyPicks(t), key: ops.Key{Epoch: rapid.IntRange(0, 99).Draw(t, "epoch")},
			deliver: []string{"image", "actions", "frame_index"},
		}
		if rapid.Bool().Draw(t, "view") {
			l.views = []ops.View{{Name: "v", Count: 3, Ops: chain(anyPicks(t))}}
			l.deliver = []string{"v", "v/actions", "v/frame_index"}
		}
		row := l.run(t)
		var shown []int
		for i, frame := range int64s(row[l.deliver[2]]) {
			if !bytes.Equal(row[l.deliver[0]].Bytes[12*i:][:12], nth(video.value, int(frame))) || int64s(row[l.deliver[1]])[2*i+1] != -frame {
				t.Fatalf("%s: place %d does not hold frame %d and its action", l.ops, i, frame)
			}
			shown = append(shown, int(frame))
		}
		plan := l.plan(t)
		frames, reachable := plan.Frames(nil, l.key, length), plan.Reachable(nil, length)
		if slices.Sort(shown); !slices.Equal(slices.Compact(shown), frames) {
			t.Fatalf("%s: reads %v and shows %v", l.ops, frames, shown)
		}
		if slices.ContainsFunc(frames, func(frame int) bool { return !slices.Contains(reachable, frame) }) {
			t.Fatalf("%s: reads %v, but only %v are reachable", l.ops, frames, reachable)
		}
		l.deliver = l.deliver[1:2]
		if alone := l.run(t)[l.deliver[0]]; !bytes.Equal(alone.Bytes, row[l.deliver[0]].Bytes) {
			t.Fatalf("%s: the actions change when the frames are not read", l.ops)
		}
	})
}

func TestOneDrawMovesEveryFrame(t *testing.T) {
	still := planes(sample.Image, 0, 20, 30)
	video := planes(sample.Image, 3, 20, 30)
	video.value.Bytes = bytes.Repeat(still.value.Bytes, 3)
	for epoch := range 10 {
		l := load{data: []datum{still}, ops: "random_resized_crop size=12; random_flip; random_crop size=8", key: ops.Key{Epoch: epoch}}
		want := l.run(t)["image"].Bytes
		if l.data[0] = video; !bytes.Equal(l.run(t)["image"].Bytes, bytes.Repeat(want, 3)) {
			t.Errorf("epoch %d: the frames are not cut like a still image", epoch)
		}
	}
}

func TestCropsJoinAlongTimeWithTheirFramesAndActions(t *testing.T) {
	row := load{data: []datum{planes(sample.Image, 6, 4, 9), actions(6)}, ops: "sample_sequence steps=2; three_crop size=4"}.run(t)
	if got := int64s(row["frame_index"]); !slices.Equal(got, []int64{2, 3, 2, 3, 2, 3}) {
		t.Errorf("frame_index is %v", got)
	}
	if got := int64s(row["actions"]); !slices.Equal(got, slices.Repeat([]int64{2, -2, 3, -3}, 3)) {
		t.Errorf("actions is %v", got)
	}
}

func TestRandomChoicesReachEveryAllowedFrameAndNoOther(t *testing.T) {
	for _, c := range []struct {
		op            string
		length, place int
		want          []int
	}{
		{"sample_sequence steps=3 stride=2 random=true", 8, 0, []int{0, 1, 2, 3}},
		{"sample_sequence steps=3 stride=2 random=true", 5, 0, []int{0}},
		{"sample_sequence steps=3 stride=2 random=true", 4, 0, []int{0, 1, 2, 3}},
		{"sample_segments frames=3 random=true", 11, 2, []int{7, 8, 9}},
		{"sample_segments frames=4 random=true", 3, 3, []int{2}},
	} {
		l := load{data: []datum{planes(sample.Mask, c.length, 1, 1)}, ops: c.op}
		var seen []int
		for l.key.Epoch = range 50 {
			seen = append(seen, int(int64s(l.run(t)["frame_index"])[c.place]))
		}
		if slices.Sort(seen); !slices.Equal(slices.Compact(seen), c.want) {
			t.Errorf("%s of %d: place %d does not take just the frames %v", c.op, c.length, c.place, c.want)
		}
	}
}
