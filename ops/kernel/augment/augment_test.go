//go:build unix

package augment

import (
	"bytes"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/shardfeed/shardfeed/ops/kernel/cpu"
	"github.com/shardfeed/shardfeed/ops/kernel/guard"
	"github.com/shardfeed/shardfeed/ops/sample"
)

// A routine fills dst from src, with a strength from 0 to 1.
type routine func(s *Scratch, dst, src sample.Plane, strength float64)

func inPlace(change func(p sample.Plane, strength float64)) routine {
	return func(_ *Scratch, dst, src sample.Plane, strength float64) {
		copy(dst.Pix, src.Pix)
		change(dst, strength)
	}
}

func gaussian(sigma float64, radius int) []float64 {
	half := make([]float64, radius+1)
	for k := range half {
		half[k] = math.Exp(-float64(k*k) / (2 * sigma * sigma))
	}
	return half
}

func turned(p sample.Plane, strength float64) Affine {
	sin, cos := math.Sincos(7 * strength)
	zoom := 0.5 + strength
	return Affine{XX: zoom * cos, XY: -sin, X: 3 * strength, YX: sin, YY: zoom * cos}.About(float64(p.W)/2, float64(p.H)/2)
}

func warper(bilinear bool) routine {
	return func(s *Scratch, dst, src sample.Plane, x float64) {
		s.Warp(dst, src, turned(src, x), bilinear, []byte{9, 99, 199, 255}[:src.C*src.Type.Size()])
	}
}

var routines = map[string]routine{
	"solarize":     inPlace(func(p sample.Plane, x float64) { Solarize(p, 256*x) }),
	"posterize":    inPlace(func(p sample.Plane, x float64) { Posterize(p, int(8*x)) }),
	"brightness":   inPlace(func(p sample.Plane, x float64) { Brightness(p, 2*x) }),
	"contrast":     inPlace(func(p sample.Plane, x float64) { Contrast(p, 2*x) }),
	"saturation":   inPlace(func(p sample.Plane, x float64) { Saturation(p, MaxFactor*x*x*x*x) }),
	"hue":          inPlace(func(p sample.Plane, x float64) { Hue(p, x-0.5) }),
	"autocontrast": inPlace(func(p sample.Plane, _ float64) { AutoContrast(p) }),
	"equalize":     inPlace(func(p sample.Plane, _ float64) { Equalize(p) }),
	"sharpness":    func(_ *Scratch, dst, src sample.Plane, x float64) { Sharpness(dst, src, MaxFactor*x*x*x*x) },
	"blur": func(s *Scratch, dst, src sample.Plane, x float64) {
		s.Blur(dst, src, gaussian(0.1+2*x, 11), gaussian(0.1+2*x, 11))
	},
	"nearest":  warper(false),
	"bilinear": warper(true),
}

func noise(h, w, c int, seed uint64, low, high int) sample.Plane {
	p, r := sample.Plane{H: h, W: w, C: c, Type: sample.Uint8, Pix: make([]byte, h*w*c)}, rand.New(rand.NewPCG(seed, 1))
	for i := range p.Pix {
		p.Pix[i] = byte(low + r.IntN(high-low+1))
	}
	return p
}

func anyImage(t *rapid.T) sample.Plane {
	r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 2))
	low, high := r.IntN(2)*r.IntN(128), 255-r.IntN(2)*r.IntN(128)
	return noise(rapid.IntRange(1, 12).Draw(t, "h"), 1+r.IntN(100), 1+2*r.IntN(2), r.Uint64(), low, high)
}

func strength(t *rapid.T) float64 {
	return float64(rapid.IntRange(0, 997).Draw(t, "strength")*400%998) / 997
}

func run(r routine, src sample.Plane, strength float64) sample.Plane {
	dst := src
	dst.Pix = make([]byte, len(src.Pix))
	r(new(Scratch), dst, src, strength)
	return dst
}

// agree runs r at every level, against guard pages, and with scratch that has been used.
func agree(t *rapid.T, r routine, src sample.Plane, strength float64) {
	atEnd := rapid.Bool().Draw(t, "atEnd")
	src.Pix = guard.Copy(t, src.Pix, atEnd)
	var want []byte
	guard.EachLevel(func(level cpu.Level) {
		var s Scratch
		dst := src
		dst.Pix = guard.Copy(t, bytes.Repeat([]byte{byte(level)}, len(src.Pix)), atEnd)
		r(&s, dst, src, strength)
		s.framed = guard.Copy(t, bytes.Repeat([]byte{byte(77 * level)}, len(s.framed)), atEnd)
		s.line = sample.View[int16](guard.Copy(t, bytes.Repeat([]byte{byte(77 * level)}, 2*len(s.line)), atEnd))
		if r(&s, dst, src, strength); want == nil {
			want = dst.Pix
		}
		if !bytes.Equal(dst.Pix, want) {
			t.Fatalf("%v differs from plain Go on %dx%dx%d:\n%v\n%v", level, src.H, src.W, src.C, dst.Pix, want)
		}
	})
}

func TestEveryLevelGivesTheSameBytes(t *testing.T) {
	for name, r := range routines {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) { agree(t, r, anyImage(t), strength(t)) }))
	}
	t.Run("wide mask", rapid.MakeCheck(func(t *rapid.T) {
		mask := noise(rapid.IntRange(1, 12).Draw(t, "h"), rapid.IntRange(1, 40).Draw(t, "w"), 4, 1, 0, 255)
		mask.C, mask.Type = 1, sample.Int32
		agree(t, warper(false), mask, strength(t))
	}))
	t.Run("extreme warp", rapid.MakeCheck(func(t *rapid.T) {
		zoom, bilinear := rapid.SampledFrom([]float64{1e-3, 1e3}).Draw(t, "zoom"), rapid.Bool().Draw(t, "bilinear")
		agree(t, func(s *Scratch, dst, src sample.Plane, x float64) {
			s.Warp(dst, src, Affine{XX: zoom, XY: 57 * zoom, X: 1e9 * (x - 0.5), YY: zoom}, bilinear, make([]byte, src.C))
		}, anyImage(t), strength(t))
	}))
}

// near fails unless every value is within tolerance of the exact one.
func near(t *rapid.T, got sample.Plane, tolerance float64, exact func(y, x, c int) float64) {
	for i, v := range got.Pix {
		y, x, c := i/got.Stride(), i%got.Stride()/got.C, i%got.C
		if want := exact(y, x, c); !(math.Abs(float64(v)-want) <= tolerance) {
			t.Fatalf("row %d, column %d, channel %d is %d, not %.3f", y, x, c, v, want)
		}
	}
}

func TestBlurIsTheRoundedConvolution(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		src, sigma := anyImage(t), 0.1+5*strength(t)
		along, down := gaussian(sigma, rapid.IntRange(0, 12).Draw(t, "along")), gaussian(sigma, rapid.IntRange(0, 4).Draw(t, "down"))
		mirror := func(i, n int) int {
			period := max(2*n-2, 1)
			i = (i%period + period) % period
			return min(i, period-i)
		}
		got := run(func(s *Scratch, dst, src sample.Plane, _ float64) { s.Blur(dst, src, along, down) }, src, 0)
		near(t, got, 0.7, func(y, x, c int) float64 {
			var sum, total float64
			for j := 1 - len(down); j < len(down); j++ {
				for i := 1 - len(along); i < len(along); i++ {
					weight := down[max(j, -j)] * along[max(i, -i)]
					sum, total = sum+weight*float64(src.Row(mirror(y+j, src.H))[mirror(x+i, src.W)*src.C+c]), total+weight
				}
			}
			return sum / total
		})
	})
}

func TestTheWidestBlurKeepsWhiteWhite(t *testing.T) {
	white := noise(2, 70, 1, 0, 255, 255)
	for _, sigma := range []float64{10, 40, 100, 1000} {
		half := gaussian(sigma, MaxRadius)
		guard.EachLevel(func(level cpu.Level) {
			got := run(func(s *Scratch, dst, src sample.Plane, _ float64) { s.Blur(dst, src, half, half) }, white, 0)
			if slices.Min(got.Pix) < 254 {
				t.Errorf("%v, sigma %v: white became %d", level, sigma, slices.Min(got.Pix))
			}
		})
	}
}

func TestHueIsTheRoundedTurnInHSV(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		src, amount := noise(4, 50, 3, rapid.Uint64().Draw(t, "seed"), 0, 255), strength(t)
		near(t, run(routines["hue"], src, amount), 0.52, func(y, x, c int) float64 {
			pixel := src.Row(y)[3*x:][:3]
			high, top := float64(slices.Max(pixel)), bytes.IndexByte(pixel, slices.Max(pixel))
			chroma := high - float64(slices.Min(pixel))
			sixths := float64(2*top) + (float64(pixel[(top+1)%3])-float64(pixel[(top+2)%3]))/max(chroma, 1) + 6*(amount-0.5)
			k := math.Mod(float64(17-2*c)+sixths, 6)
			return high - chroma*max(0, min(k, 4-k, 1))
		})
	})
}

func TestBilinearAgreesWithFloats(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		src, amount := anyImage(t), strength(t)
		back, fill := turned(src, amount).inverse(), []byte{9, 99, 199}
		near(t, run(warper(true), src, amount), 0.55, func(y, x, c int) (sum float64) {
			u, v := back.Point(float64(x)+0.5, float64(y)+0.5)
			for k := range 4 {
				i, j, value := int(math.Floor(u-0.5))+k%2, int(math.Floor(v-0.5))+k/2, fill[c]
				if i >= 0 && i < src.W && j >= 0 && j < src.H {
					value = src.Row(j)[i*src.C+c]
				}
				sum += float64(value) * (1 - math.Abs(u-0.5-float64(i))) * (1 - math.Abs(v-0.5-float64(j)))
			}
			return sum
		})
	})
}

func TestWarpedDepthNeverBlendsHolesOrPadding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		mask := noise(9, 14, 1, rapid.Uint64().Draw(t, "seed"), 0, 2)
		depths := make([]float32, len(mask.Pix))
		for i, v := range mask.Pix {
			depths[i] = 5 * float32(min(v, 1))
		}
		depth := sample.Plane{H: mask.H, W: mask.W, C: 1, Type: sample.Float32, Pix: sample.Bytes(depths)}
		got := run(func(_ *Scratch, dst, src sample.Plane, x float64) { WarpFloats(dst, src, turned(src, x), true) }, depth, strength(t))
		values := slices.Compact(slices.Sorted(slices.Values(sample.View[float32](got.Pix))))
		if !slices.Equal(values, []float32{0, 5}) {
			t.Fatalf("the depths are %v", values)
		}
	})
}

// The routines that work in place include a copy of the image.
func BenchmarkRoutines(b *testing.B) {
	src, dst := noise(224, 224, 3, 1, 0, 255), noise(224, 224, 3, 2, 0, 255)
	for _, name := range slices.Sorted(maps.Keys(routines)) {
		guard.EachLevel(func(level cpu.Level) {
			b.Run(name+"/"+level.String(), func(b *testing.B) {
				var s Scratch
				for b.Loop() {
					routines[name](&s, dst, src, 0.47)
				}
			})
		})
	}
}
