package ops_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/shardfeed/shardfeed/ops"
	"github.com/shardfeed/shardfeed/ops/kernel/cpu"
	"github.com/shardfeed/shardfeed/ops/kernel/guard"
	"github.com/shardfeed/shardfeed/ops/sample"
)

const simCLRJitter = "color_jitter brightness=0.8 contrast=0.8 saturation=0.8 hue=0.2"

var (
	warpOps = []string{
		"random_affine degrees=180 translate=[0.2,0.2] scale=[0.7,1.5] shear=[-20,20,-20,20]",
		"random_affine degrees=0 translate=[1,1]",
		"random_affine degrees=0 translate=[0.3,0.3] scale=[0.5,2] center=[3,4] fill=[1,2,3] interpolation=bilinear",
		"rand_augment num_ops=3", "trivial_augment interpolation=bilinear fill=7",
	}
	augmentOps = append([]string{
		simCLRJitter, "grayscale", "gaussian_blur kernel_size=23", "solarize p=1",
		"random_erase p=1 value=[1,2,3]", "random_erase p=1 value=random",
	}, warpOps...)
)

func withOneChannel(d datum) datum {
	d.value.Shape = append(slices.Clone(d.value.Shape[:3]), 1)
	d.value.Bytes = d.value.Bytes[:d.value.Shape.Elements()]
	return d
}

// Saved runs resume into these very pixels, on any machine.
func TestAugmentationIsPinnedOnEveryCPU(t *testing.T) {
	still := []datum{planes(sample.Image, 0, 21, 43), planes(sample.Mask, 0, 21, 43), planes(sample.Depth, 0, 21, 43)}
	guard.EachLevel(func(level cpu.Level) {
		hash := xxh3.New()
		for _, op := range augmentOps {
			row := load{data: append(still, annotations(4, 4, 30, 15)...), views: []ops.View{{Name: "v", Count: 40, Ops: chain(op)}}}.run(t)
			for _, name := range []string{"v", "v/mask", "v/depth", "v/boxes", "v/areas"} {
				_, _ = hash.Write(row[name].Bytes)
			}
		}
		if got := fmt.Sprintf("%016x", hash.Sum64()); got != "275e611a7c90e7eb" {
			t.Errorf("%v: the hash is %s", level, got)
		}
	})
}

func TestAugmentationTreatsEveryFrameAlike(t *testing.T) {
	for _, size := range [][2]int{{12, 31}, {1, 1}, {2, 9}} {
		color := planes(sample.Image, 0, size[0], size[1])
		for _, still := range []datum{color, withOneChannel(color)} {
			clip := still
			clip.Time, clip.value.Bytes = true, bytes.Repeat(still.value.Bytes, 3)
			clip.value.Shape = append(sample.Shape{3}, still.value.Shape[1:]...)
			for _, op := range augmentOps {
				for epoch := range 20 {
					want := load{data: []datum{still}, ops: op, key: ops.Key{Epoch: epoch}}.run(t)["image"]
					got := load{data: []datum{clip}, ops: op, key: ops.Key{Epoch: epoch}}.run(t)["image"]
					if !bytes.Equal(got.Bytes, bytes.Repeat(want.Bytes, 3)) {
						t.Fatalf("%s on %v: the frames differ from the still image", op, still.value.Shape)
					}
				}
			}
		}
	}
}

func TestMasksDepthAndBoxesFollowAWarp(t *testing.T) {
	const h, w = 30, 40
	mask, depth := planes(sample.Mask, 0, h, w), planes(sample.Depth, 0, h, w)
	depth.Invalid = []float64{0}
	for i := range h * w {
		mask.value.Bytes[i], float32s(depth.value)[i] = 0, 0
		if x, y := i%w, i/w; x >= 14 && x < 24 && y >= 9 && y < 22 {
			mask.value.Bytes[i], float32s(depth.value)[i] = 1, 3
		}
	}
	for _, op := range warpOps {
		slack := float32(1e-3)
		if strings.HasPrefix(op, "rand_augment") {
			slack = 1.2 // Each further warp takes the nearest pixel again.
		}
		for epoch := range 60 {
			l := load{data: append(annotations(14, 9, 24, 22), mask, depth), ops: "random_flip axis=vertical;" + op, key: ops.Key{Epoch: epoch}}
			row := l.run(t)
			box, marked, strays := float32s(row["boxes"]), 0, 0
			for i, class := range row["mask"].Bytes {
				if (class == 1) != (float32s(row["depth"])[i] == 3) {
					strays++ // A pixel may lie on a tie.
				}
				if x, y := float32(i%w)+0.5, float32(i/w)+0.5; class == 1 {
					if marked++; min(x-box[0], box[2]-x, y-box[1], box[3]-y) < -slack {
						t.Fatalf("%s, epoch %d: (%v, %v) is marked, but the box is %v", op, epoch, x, y, box)
					}
				}
			}
			whole := min(box[0], box[1], w-box[2], h-box[3]) > 0
			if area := float32s(row["areas"])[0] * 1.3; strays > 1 || whole && max(area/float32(marked), float32(marked)/area) > 1.35 {
				t.Fatalf("%s, epoch %d: %d pixels are marked, for an area of %v, and %d differ in depth", op, epoch, marked, area, strays)
			}
		}
	}
}

func TestAShiftInTheWindowEqualsAWarp(t *testing.T) {
	data := append(annotations(4, 4, 30, 15), planes(sample.Mask, 0, 21, 43), planes(sample.Matte, 0, 21, 43))
	for epoch := range 30 {
		l := load{data: data, ops: "random_resized_crop size=24; random_flip; random_affine degrees=0 translate=[1,0.5]", key: ops.Key{Epoch: epoch}}
		lazy := l.run(t)
		l.ops += " fill=1" // It only shows in images, but the window cannot hold it.
		for name, warped := range l.run(t) {
			if !bytes.Equal(warped.Bytes, lazy[name].Bytes) {
				t.Fatalf("epoch %d: %s differs", epoch, name)
			}
		}
	}
}

func TestRandomEraseDrawsEveryLevelOfNoise(t *testing.T) {
	black := planes(sample.Image, 0, 64, 64)
	clear(black.value.Bytes)
	got := load{data: []datum{black}, ops: "random_erase p=1 scale=0.5 ratio=1 value=random"}.run(t)["image"].Bytes
	for level := 1; level < 256; level++ {
		if n := bytes.Count(got, []byte{byte(level)}); n < 5 || n > 50 { // 45 by 45 by 3 values give 24 of each.
			t.Errorf("level %d occurs %d times", level, n)
		}
	}
}

func TestAugmentationAllocatesNothing(t *testing.T) {
	data := append(annotations(4, 4, 30, 15), planes(sample.Image, 0, 24, 32), planes(sample.Mask, 0, 24, 32), planes(sample.Depth, 0, 24, 32))
	for _, op := range augmentOps {
		l := load{data: data, views: []ops.View{{Name: "v", Count: 60, Ops: chain(op)}}}
		plan := l.plan(t)
		in, row := l.input(t, plan), emptyRow(plan, 0)
		if n := testing.AllocsPerRun(2, func() { _ = plan.Run(scratch, l.key, in, row, nil) }); n > 0 {
			t.Errorf("%s: %v allocations in a row", op, n)
		}
	}
}

// BenchmarkAugment times one view of a 375x500 image. Each op follows the crop, which is also timed alone.
func BenchmarkAugment(b *testing.B) {
	for _, c := range [][2]string{
		{"crop", ""}, {"color_jitter", simCLRJitter}, {"grayscale", "grayscale"}, {"solarize", "solarize p=1"},
		{"gaussian_blur", "gaussian_blur kernel_size=23"}, {"random_erase", "random_erase p=1"},
		{"random_affine", "random_affine degrees=30"}, {"random_affine_bilinear", "random_affine degrees=30 interpolation=bilinear"},
		{"rand_augment", "rand_augment"}, {"trivial_augment", "trivial_augment"},
		{"classification", "random_flip; trivial_augment; random_erase; normalize"},
		{"simclr", "random_flip;" + simCLRJitter + " p=0.8; grayscale p=0.2; gaussian_blur kernel_size=23 p=0.5; solarize p=0.2; normalize"},
	} {
		b.Run(c[0], func(b *testing.B) {
			l := load{data: []datum{planes(sample.Image, 0, 375, 500)}, ops: "random_resized_crop size=224;" + c[1], layout: sample.ChannelsFirst}
			plan := l.plan(b)
			in, row := l.input(b, plan), emptyRow(plan, 0)
			for b.Loop() {
				l.key.Epoch++
				if err := plan.Run(scratch, l.key, in, row, nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
