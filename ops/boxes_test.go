package ops_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shardfeed/shardfeed/ops"
	"github.com/shardfeed/shardfeed/ops/sample"
)

// annotations makes boxes with their companions. Box k has the class k+1, the area 100(k+1), and is a crowd.
func annotations(corners ...float32) []datum {
	n := len(corners) / 4
	classes, areas := make([]int64, n), make([]float32, n)
	for k := range n {
		classes[k], areas[k] = int64(k+1), float32(100*(k+1))
	}
	return []datum{
		listed(sample.Field{Name: "boxes", Kind: sample.Boxes}, sample.Float32, corners, n, 4),
		listed(sample.Field{Name: "classes", Kind: sample.PerBox, Fill: -1}, sample.Int64, classes, n),
		listed(sample.Field{Name: "areas", Kind: sample.PerBox, Fill: -1, Area: true}, sample.Float32, areas, n),
		listed(sample.Field{Name: "is_crowds", Kind: sample.PerBox}, sample.Bool, slices.Repeat([]uint8{1}, n), n),
	}
}

// Each pixel of the mask holds its own place, so the delivered mask shows where every pixel came from.
func TestBoxesAndTransformFollowThePixels(t *testing.T) {
	const h, w, offset = 30, 40, 256 // above the padding
	places := make([]int32, h*w)
	for i := range places {
		places[i] = int32(offset + i)
	}
	mask := planes(sample.Mask, 0, h, w)
	mask.value.Type, mask.value.Bytes = sample.Int32, sample.Bytes(places)
	rapid.Check(t, func(t *rapid.T) {
		x1, y1 := rapid.IntRange(0, w-1).Draw(t, "x1"), rapid.IntRange(0, h-1).Draw(t, "y1")
		x2, y2 := rapid.IntRange(x1+1, w).Draw(t, "x2"), rapid.IntRange(y1+1, h).Draw(t, "y2")
		// One resize at most: after it, a pixel's centre lies exactly within the pixel that it shows.
		cuts := []string{"center_crop size=SIZE", "random_crop size=SIZE", "random_flip", "random_flip axis=vertical"}
		l := load{
			data: append(annotations(float32(x1), float32(y1), float32(x2), float32(y2)), mask),
			ops:  strings.Join([]string{fill(t, cuts), fill(t, slices.Concat(moveOps, splitOps)), fill(t, cuts), fill(t, cuts)}, ";"),
			key:  ops.Key{Sample: rapid.Uint64().Draw(t, "sample")},
		}
		row := l.run(t)
		shape := row["mask"].Shape
		rows, columns := shape[len(shape)-2], shape[len(shape)-1]
		for i, place := range sample.View[int32](row["mask"].Bytes) {
			if place < offset {
				continue
			}
			part, x, y := i/(rows*columns), float32(i%columns)+0.5, float32(i/columns%rows)+0.5
			fromX, fromY := int(place-offset)%w, int(place-offset)/w
			m, box := float32s(row["transform"])[4*part:], float32s(row["boxes"])[4*part:]
			if math.Abs(float64((x-m[2])/m[0])-float64(fromX)-0.5) > 0.501 || math.Abs(float64((y-m[3])/m[1])-float64(fromY)-0.5) > 0.501 {
				t.Fatalf("%s: (%v, %v) shows (%d, %d), but the transform is %v", l.ops, x, y, fromX, fromY, m[:4])
			}
			depth := min(x-box[0], box[2]-x, y-box[1], box[3]-y)
			if boxed := fromX >= x1 && fromX < x2 && fromY >= y1 && fromY < y2; boxed && depth < -1e-3 || !boxed && depth > 1e-3 {
				t.Fatalf("%s: (%v, %v) shows (%d, %d), but the box is %v", l.ops, x, y, fromX, fromY, box[:4])
			}
		}
	})
}

func TestBoxesAreClippedDroppedAndPaddedWithTheirCompanions(t *testing.T) {
	nan := float32(math.NaN())
	data := append(annotations(0, 0, 10, 10, 5, 5, 5, 9, nan, 0, 9, 9, 8, 2, 50, 12, 20, 4, 26, 8), planes(sample.Image, 0, 20, 40))
	for _, c := range []struct {
		ops                     string
		boxes, areas, transform []float32
		classes                 []int64
		crowds                  []byte
		count                   int64
	}{
		{"pad_boxes size=2", []float32{0, 0, 10, 10, 8, 2, 40, 12}, []float32{100, 400}, []float32{1, 1, 0, 0}, []int64{1, 4}, []byte{1, 1}, 2},
		{
			"center_crop size=20; resize size=[10,40]; random_flip p=1; pad_boxes size=3",
			[]float32{0, 1, 40, 6, 8, 2, 20, 4, -1, -1, -1, -1}, []float32{400, 500, -1}, []float32{-2, 0.5, 60, 0},
			[]int64{4, 5, -1}, []byte{1, 1, 0}, 2,
		},
		{ // What a crop has cut off does not come back with padding.
			"center_crop size=[20,4]; center_crop size=[20,40]; pad_boxes size=1; resize size=[40,80]",
			[]float32{36, 4, 44, 24}, []float32{1600}, []float32{2, 2, 0, 0}, []int64{4}, []byte{1}, 1,
		},
		{"pad_boxes size=0", nil, nil, []float32{1, 1, 0, 0}, nil, nil, 0},
	} {
		row := load{data: data, ops: c.ops}.run(t)
		if !slices.Equal(float32s(row["boxes"]), c.boxes) || !slices.Equal(float32s(row["areas"]), c.areas) ||
			!slices.Equal(float32s(row["transform"]), c.transform) || !slices.Equal(int64s(row["classes"]), c.classes) ||
			!slices.Equal(row["is_crowds"].Bytes, c.crowds) || int64s(row["num_boxes"])[0] != c.count ||
			!slices.Equal(int64s(row["original_size"]), []int64{20, 40}) {
			t.Errorf("%s: boxes %v, areas %v, transform %v, classes %v, is_crowds %v, num_boxes %v", c.ops, float32s(row["boxes"]),
				float32s(row["areas"]), float32s(row["transform"]), int64s(row["classes"]), row["is_crowds"].Bytes, int64s(row["num_boxes"]))
		}
	}
	if got := int64s(load{data: data}.run(t)["classes"]); !slices.Equal(got, []int64{1, 4, 5, -1, -1}) {
		t.Errorf("without pad_boxes the classes are %v", got)
	}
}
