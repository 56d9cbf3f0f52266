package ops_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/shardfeed/shardfeed/ops"
	"github.com/shardfeed/shardfeed/ops/sample"
)

func TestThePlannerCachesWhatNoDrawReaches(t *testing.T) {
	clip := []datum{planes(sample.Image, 5, 20, 30), planes(sample.Matte, 5, 20, 30)}
	for text, want := range map[string]string{
		"limit_size size=9; random_crop size=4; resize size=[2,2]; normalize": "[cached every epoch every epoch every epoch]",
		"random_flip p=0; random_flip p=1; center_crop size=4":                "[dropped cached cached]",
		"sample_sequence steps=2 random=true; resize_smallest size=8":         "[every epoch cached]",
		"binarize; reencode; three_crop size=4; center_crop size=2":           "[dropped cached every epoch every epoch]",
		"letterbox size=8; letterbox size=8 scale=[0.5,1]":                    "[cached every epoch]",
	} {
		var got []ops.When
		for _, placement := range (load{data: clip, ops: text, deliver: []string{"image", "transform"}}).plan(t).Explain() {
			got = append(got, placement.When)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%s: got %q, want %s", text, got, want)
		}
	}
}

func TestPlansShareACacheExactlyWhenTheirCachedOpsAgree(t *testing.T) {
	id := func(text string) string {
		return load{data: []datum{planes(sample.Image, 0, 20, 30)}, ops: text}.plan(t).CacheID()
	}
	base := id("limit_size size=9")
	if id("random_flip p=0; limit_size size=9; random_crop size=4; normalize") != base {
		t.Error("ops that are not cached change the cache's identity")
	}
	for _, text := range []string{"", "limit_size size=8", "limit_size size=9 filter=bicubic", "limit_size size=9; reencode"} {
		if id(text) == base {
			t.Errorf("%q shares the cache of limit_size 9", text)
		}
	}
}

func TestTheCacheHoldsAJPEGAfterReencodeAndNeverPadding(t *testing.T) {
	flat := planes(sample.Image, 0, 64, 128)
	clear(flat.value.Bytes)
	for text, most := range map[string]int{"reencode": len(flat.value.Bytes) / 8, "center_crop size=512": len(flat.value.Bytes) + 64} {
		l := load{data: []datum{flat}, ops: text}
		if got := len(l.input(t, l.plan(t)).Values[0][0]); got > most {
			t.Errorf("%s: the value has %d bytes, want at most %d", text, got, most)
		}
	}
}

func TestOnlyWhatDeliveredFieldsDependOnIsRead(t *testing.T) {
	c := load{data: append([]datum{planes(sample.Image, 0, 9, 9), planes(sample.Mask, 0, 9, 9)}, annotations(1, 1, 2, 2)...)}.config()
	for name, want := range map[string][]int{"mask": {1}, "classes": {0, 2, 3}, "transform": {0}, "index": {}} {
		if got, err := ops.Needs(c.Fields, []string{name}, nil, nil); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s needs %v (%v), want %v", name, got, err, want)
		}
	}
}

func TestThePlannerNamesFaultsAndBlamesTheRightParty(t *testing.T) {
	image := planes(sample.Image, 0, 20, 30)
	still, gray := []datum{image}, planes(sample.Mask, 0, 4, 4)
	gray.Kind = sample.Image
	for _, c := range []struct {
		load
		want string
		bad  bool // whether the sample is to blame
	}{
		{load{data: still, ops: "normalize; random_flip"}, "normalize must be the last op", false},
		{load{data: still, ops: strings.Repeat("random_flip;", 257)}, "257 ops", false},
		{load{data: still, ops: "sample_segments frames=2"}, "no time axis", false},
		{load{data: still, ops: "binarize"}, "works on a matte", false},
		{load{data: still, ops: "pad_boxes size=2"}, "works on boxes", false},
		{load{data: still, deliver: []string{"imag"}}, `did you mean "image"?`, false},
		{load{data: still, ops: "tile size=21"}, "tile: nothing fits in a picture of [20, 30]", true},
		{load{data: still, ops: "center_crop size=8; tile size=9"}, "tile: nothing fits", false},
		{load{data: []datum{planes(sample.Image, 0, 1, 99)}, ops: "resize_smallest size=16384"}, "the limit is", true},
		{load{data: still, views: []ops.View{view("v", 256, "resize size=[16384,16384]")}}, "choose smaller sizes", false},
		{load{data: still, views: []ops.View{view("valid", 1, "")}}, "choose a name", false},
		{load{data: still, views: []ops.View{view("transform", 1, "")}}, "already has a field", false},
		{load{data: []datum{actions(3)}, views: []ops.View{view("v", 1, "")}}, "views need an image", false},
		{load{data: []datum{actions(3)}, ops: "three_crop size=2"}, "cuts up images", false},
		{load{data: []datum{image, actions(3)}, ops: "three_crop size=2; sample_segments frames=2"}, "move it before", false},
		{load{data: []datum{gray}, ops: "normalize mean=[0.1,0.2,0.3]"}, "set channels to 3", false},
		{load{data: []datum{image, planes(sample.Mask, 0, 10, 15)}, ops: "center_crop size=4"}, "mask has the size [10, 15]", true},
	} {
		if _, err := ops.NewPlan(c.config()); err == nil || !strings.Contains(err.Error(), c.want) || sample.IsBad(err) != c.bad {
			t.Errorf("got %v (bad sample: %t), want %q (%t)", err, sample.IsBad(err), c.want, c.bad)
		}
	}
}

func TestALaterSampleMustArriveLikeTheFirst(t *testing.T) {
	image, mask, clip := planes(sample.Image, 0, 8, 8), planes(sample.Mask, 0, 8, 8), planes(sample.Image, 3, 8, 8)
	wide := planes(sample.Matte, 0, 8, 8)
	wide.Kind, wide.value.Type = sample.Mask, sample.Int32
	for _, c := range []struct {
		ops          string
		first, later []datum
		want         string
		bad          bool
	}{
		{"", []datum{image}, []datum{planes(sample.Image, 0, 8, 9)}, "(8, 9, 3), but (8, 8, 3) in the first sample: add an op", false},
		{"", []datum{clip}, []datum{planes(sample.Image, 4, 8, 8)}, "fixes the number of frames", false},
		{"tile size=4", []datum{image}, []datum{planes(sample.Image, 0, 8, 12)}, "before tile", false},
		{"", []datum{mask}, []datum{wide}, "one bit depth", false},
		{"random_flip", []datum{image, mask}, []datum{image, planes(sample.Mask, 0, 4, 4)}, "make resize the first", true},
		{"", []datum{clip, actions(3)}, []datum{clip, actions(4)}, "4 rows for 3 frames", true},
		{"resize size=[5,5]", []datum{image, mask}, []datum{image, planes(sample.Mask, 0, 4, 4)}, "<nil>", false},
	} {
		plan := load{data: c.first, ops: c.ops}.plan(t)
		err := plan.Run(scratch, ops.Key{}, load{data: c.later, ops: c.ops}.input(t, plan), emptyRow(plan, 0), nil)
		_, shaped := errors.AsType[*ops.ShapeError](err)
		if !strings.Contains(fmt.Sprint(err), c.want) || sample.IsBad(err) != c.bad || err != nil && shaped == c.bad {
			t.Errorf("got %v (bad sample: %t), want %q (%t)", err, sample.IsBad(err), c.want, c.bad)
		}
	}
}

// A resumed run must draw what it would have drawn, in every release and on every CPU.
func TestDrawsArePinned(t *testing.T) {
	l := load{
		data: []datum{planes(sample.Image, 20, 30, 40)}, key: ops.Key{Seed: -3, Epoch: 5, Sample: 77, Copy: 1},
		ops:   "sample_sequence steps=9 random=true; random_resized_crop size=24; random_flip; letterbox size=20 scale=[0.8,2]",
		views: []ops.View{view("v", 4, "sample_segments frames=2 random=true; random_crop size=16; random_resized_crop size=8 method=tensorflow")},
	}
	if got, want := fmt.Sprintf("%016x", xxh3.Hash(l.run(t)["v"].Bytes)), "ad910e9db234d261"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
