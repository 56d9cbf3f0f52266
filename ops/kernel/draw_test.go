package kernel

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"

	"github.com/shardfeed/shardfeed/ops/kernel/cpu"
	"github.com/shardfeed/shardfeed/ops/kernel/guard"
	"github.com/shardfeed/shardfeed/ops/sample"
)

var image = &sample.Field{Kind: sample.Image}

func noise(seed uint64, h, w, c int, t sample.DType) sample.Plane {
	p := sample.Plane{H: h, W: w, C: c, Type: t, Pix: make([]byte, h*w*c*t.Size())}
	random := rand.New(rand.NewPCG(seed, 1))
	if t == sample.Float32 {
		for i := range sample.View[float32](p.Pix) {
			sample.View[float32](p.Pix)[i] = max(0, random.Float32()*10-2)
		}
		return p
	}
	for i := range p.Pix {
		p.Pix[i] = byte(min(max(random.IntN(400)-72, 0), 255)) // Plenty of extremes, for filters to overshoot on.
	}
	return p
}

// between is uniform, unlike rapid's ranges, which favour sizes too small for the assembly.
func between(r *rand.Rand, lo, hi int) int { return lo + r.IntN(hi-lo+1) }

func anyRect(r *rand.Rand, h, w int) Rect {
	if r.IntN(3) == 0 {
		return Rect{W: w, H: h}
	}
	rect := Rect{W: between(r, 1, w), H: between(r, 1, h)}
	rect.X, rect.Y = between(r, 0, w-rect.W), between(r, 0, h-rect.H)
	return rect
}

// anyCase returns a plane of any kind and a window on it.
func anyCase(t *rapid.T) (sample.Plane, *sample.Field, Window, *rand.Rand) {
	seed := rapid.Uint64().Draw(t, "seed")
	r := rand.New(rand.NewPCG(seed, 0))
	kinds := []struct {
		field    sample.Field
		channels int
		dtype    sample.DType
	}{
		{*image, 3, sample.Uint8}, {*image, 3, sample.Uint8}, {*image, 3, sample.Uint8}, {*image, 1, sample.Uint8},
		{sample.Field{Kind: sample.Mask}, 1, sample.Uint8}, {sample.Field{Kind: sample.Mask}, 1, sample.Int32},
		{sample.Field{Kind: sample.Matte}, 1, sample.Float32},
		{sample.Field{Kind: sample.Depth, Invalid: []float64{0}}, 1, sample.Float32},
	}
	kind := kinds[r.IntN(len(kinds))]
	src := noise(seed, between(r, 1, 60), between(r, 1, 260), kind.channels, kind.dtype)
	w := Window{Src: anyRect(r, src.H, src.W), Filter: Filter(r.IntN(4)), Antialias: r.IntN(4) > 0}
	if w.W, w.H = w.Src.W, w.Src.H; r.IntN(4) > 0 {
		w.W, w.H = between(r, 1, 200), between(r, 1, 70)
	}
	w.Keep, w.FlipX, w.FlipY = anyRect(r, w.H, w.W), r.IntN(2) == 0, r.IntN(4) == 0
	if w.CanvasW, w.CanvasH = w.Keep.W, w.Keep.H; r.IntN(3) == 0 {
		w.X, w.Y = r.IntN(20), r.IntN(30)
		w.CanvasW, w.CanvasH = w.X+w.Keep.W+r.IntN(20), w.Y+w.Keep.H+r.IntN(30)
	}
	return src, &kind.field, w, r
}

func draw(src sample.Plane, f *sample.Field, w Window) sample.Plane {
	out := sample.Plane{H: w.CanvasH, W: w.CanvasW, C: src.C, Type: src.Type}
	out.Pix = make([]byte, out.H*out.Stride())
	new(Scratch).Draw(Target{Pix: out.Pix}, src, f, &w)
	return out
}

func resized(src sample.Plane, f *sample.Field, h, w int, filter Filter, antialias bool) sample.Plane {
	window := Whole(h, w)
	window.Src, window.Filter, window.Antialias = Rect{W: src.W, H: src.H}, filter, antialias
	return draw(src, f, window)
}

// remap builds a plane pixel by pixel, with padding where from points outside src.
func remap(src sample.Plane, h, w int, padding byte, from func(y, x int) (int, int)) sample.Plane {
	out, pixel := sample.Plane{H: h, W: w, C: src.C, Type: src.Type}, src.C*src.Type.Size()
	for i := range h * w {
		if y, x := from(i/w, i%w); y >= 0 && y < src.H && x >= 0 && x < src.W {
			out.Pix = append(out.Pix, src.Row(y)[x*pixel:][:pixel]...)
		} else {
			out.Pix = append(append(out.Pix, padding), make([]byte, pixel-1)...)
		}
	}
	return out
}

func cut(src sample.Plane, r Rect) sample.Plane {
	return remap(src, r.H, r.W, 0, func(y, x int) (int, int) { return r.Y + y, r.X + x })
}

func TestAWindowEqualsItsStepsOneByOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		src, f, w, _ := anyCase(t)
		kept := cut(resized(cut(src, w.Src), f, w.H, w.W, w.Filter, w.Antialias), w.Keep)
		padding := map[bool]byte{true: 255}[f.Kind == sample.Mask]
		want := remap(kept, w.CanvasH, w.CanvasW, padding, func(y, x int) (int, int) {
			if y, x = y-w.Y, x-w.X; w.FlipX {
				x = kept.W - 1 - x
			}
			if w.FlipY {
				y = kept.H - 1 - y
			}
			return y, x
		})
		if !bytes.Equal(draw(src, f, w).Pix, want.Pix) {
			t.Fatalf("%v %+v", f.Kind, w)
		}
	})
}

// Every level, layout, type and way of storing is compared with the plain Go drawing, rearranged here.
func TestEveryLevelGivesTheSameBytesWithinItsBuffers(t *testing.T) {
	scale, bias := [3]float32{1.0 / 255, 0.017, 2e-7}, [3]float32{0, -2.1, 0}
	var scratch Scratch // Shared, so that what one drawing leaves behind would show in the next.
	check := func(t *rapid.T) {
		src, f, w, r := anyCase(t)
		atEnd := r.IntN(2) == 0
		src.Pix = guard.Copy(t, src.Pix, atEnd)
		target, dtype := Target{Final: r.IntN(2) == 0}, src.Type
		if f.Kind == sample.Image && r.IntN(2) == 0 {
			dtype = []sample.DType{sample.Float32, sample.Float16, sample.BFloat16}[r.IntN(3)]
			target.Norm = NewNorm(dtype, scale, bias)
		}
		size, pixels, planar := dtype.Size(), w.CanvasH*w.CanvasW, r.IntN(2) == 0
		if planar {
			target.ChannelStride = pixels * size
		}
		var want []byte
		guard.EachLevel(func(level cpu.Level) {
			if level == cpu.Generic {
				plain := draw(src, f, w).Pix
				want = make([]byte, pixels*src.C*size)
				for i := range pixels * src.C {
					to, c := want[i*size:][:size], i%src.C
					if planar {
						to = want[(c*pixels+i/src.C)*size:][:size]
					}
					if target.Norm == nil {
						copy(to, plain[i*size:])
					} else {
						copy(to, sample.Bytes([]uint32{floatBits(dtype, float32(float32(plain[i])*scale[c])+bias[c])}))
					}
				}
			}
			target.Pix = guard.Copy(t, bytes.Repeat([]byte{0xa5}, len(want)), atEnd)
			scratch.Draw(target, src, f, &w)
			if !bytes.Equal(target.Pix, want) {
				t.Fatalf("%v: %v of %d channels to %v, planar %v, final %v: %+v", level, f.Kind, src.C, dtype, planar, target.Final, w)
			}
		})
	}
	for range 5 {
		rapid.Check(t, check)
	}
}

// exactly resamples in float64, with the weights written out from their definitions.
func exactly(src sample.Plane, h, w int, filter Filter) []float64 {
	weights := func(in, out, i int) []float64 {
		step, all, total := float64(in)/float64(out), make([]float64, in), 0.0
		for j := range all {
			switch x := math.Abs(float64(j)+0.5-(float64(i)+0.5)*step) / max(step, 1); {
			case filter == Bilinear:
				all[j] = max(0, 1-x)
			case x == 0:
				all[j] = 1
			case filter == Lanczos3 && x < 3:
				all[j] = 3 * math.Sin(math.Pi*x) * math.Sin(math.Pi*x/3) / (math.Pi * math.Pi * x * x)
			case filter == Bicubic && x < 1:
				all[j] = 1.5*x*x*x - 2.5*x*x + 1
			case filter == Bicubic && x < 2:
				all[j] = -0.5*x*x*x + 2.5*x*x - 4*x + 2
			}
			total += all[j]
		}
		for j := range all {
			all[j] /= total
		}
		return all
	}
	out := make([]float64, 0, h*w)
	for y := range h {
		row := make([]float64, src.W)
		for j, weight := range weights(src.H, h, y) {
			for x, value := range src.Row(j) {
				row[x] += weight * float64(value)
			}
		}
		for x := range w {
			sum := 0.0
			for j, weight := range weights(src.W, w, x) {
				sum += weight * row[j]
			}
			out = append(out, sum)
		}
	}
	return out
}

func TestResamplingIsWithinOneLevelAndRarelyOff(t *testing.T) {
	for _, c := range [][4]int{{97, 131, 41, 53}, {19, 23, 47, 61}, {113, 17, 37, 59}, {3000, 40, 7, 31}, {9, 5000, 23, 5}} {
		for _, filter := range []Filter{Bilinear, Bicubic, Lanczos3} {
			src := noise(7, c[0], c[1], 1, sample.Uint8)
			got, off, bias := resized(src, image, c[2], c[3], filter, true).Pix, 0.0, 0.0
			for i, want := range exactly(src, c[2], c[3], filter) {
				miss := float64(got[i]) - min(max(math.Round(want), 0), 255)
				if off, bias = off+math.Abs(miss), bias+miss; math.Abs(miss) > 1 {
					t.Fatalf("%v, filter %d: pixel %d is %d, want %.2f", c, filter, i, got[i], want)
				}
			}
			if c[1] >= 1000*c[3] { // Weights of a few units each: noise is off more often, but to either side.
				off = math.Abs(bias)
			}
			if mean := off / float64(len(got)); mean > 0.1 {
				t.Errorf("%v, filter %d: the mean error is %.3f", c, filter, mean)
			}
		}
	}
}

func TestHolesAndInfinitiesInDepthDoNotSpread(t *testing.T) {
	guard.EachLevel(func(level cpu.Level) {
		src := sample.Plane{H: 4, W: 40, C: 1, Type: sample.Float32, Pix: make([]byte, 4*40*4)}
		values := sample.View[float32](src.Pix)
		for i := range values {
			values[i] = []float32{0, 3, 3, float32(math.Inf(1))}[i%40/10]
		}
		out := resized(src, &sample.Field{Kind: sample.Depth, Invalid: []float64{0}}, 3, 28, Lanczos3, true)
		for i, got := range sample.View[float32](out.Pix) {
			if x := i % 28; x < 7 && got != 0 || x >= 7 && x < 20 && math.Abs(float64(got)-3) > 1e-5 || math.IsNaN(float64(got)) {
				t.Fatalf("%v: column %d is %v", level, x, got)
			}
		}
	})
}

func TestFloatsRoundToNearestEven(t *testing.T) {
	for _, c := range []struct {
		value           float32
		half, brainHalf uint32
	}{
		{0, 0, 0}, {1, 0x3c00, 0x3f80}, {-2, 0xc000, 0xc000}, {1 + 1.0/2048, 0x3c00, 0x3f80}, {1 + 3.0/2048, 0x3c02, 0x3f80},
		{1 + 3.0/256, 0x3c0c, 0x3f82}, {65504, 0x7bff, 0x4780}, {1e6, 0x7c00, 0x4974}, {1.0 / (1 << 24), 1, 0x3380},
	} {
		if half, brain := floatBits(sample.Float16, c.value), floatBits(sample.BFloat16, c.value); half != c.half || brain != c.brainHalf {
			t.Errorf("%v gives %#x and %#x, want %#x and %#x", c.value, half, brain, c.half, c.brainHalf)
		}
	}
}

func TestAWarmDrawingAllocatesNothing(t *testing.T) {
	src, w := noise(1, 90, 120, 3, sample.Uint8), Whole(64, 64)
	w.Src, w.Antialias, w.FlipX = Rect{3, 4, 100, 80}, true, true
	target := Target{make([]byte, 64*64*12), 64 * 64 * 4, NewNorm(sample.Float32, [3]float32{1, 1, 1}, [3]float32{}), true}
	var s Scratch
	if n := testing.AllocsPerRun(10, func() { s.Draw(target, src, image, &w) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
