package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/shardfeed/shardfeed/ops/kernel/cpu"
	"github.com/shardfeed/shardfeed/ops/kernel/guard"
	"github.com/shardfeed/shardfeed/ops/sample"
)

// BenchmarkRandomResizedCrop reads and writes far more than the CPU's caches hold, as an epoch does.
func BenchmarkRandomResizedCrop(b *testing.B) {
	const photos, slots, side = 2000, 1024, 224
	all, out := noise(1, 375, 500, 3, sample.Uint8), make([]byte, slots*side*side*12)
	size := len(all.Pix)
	all.Pix = append(all.Pix, make([]byte, (photos-1)*size)...)
	fill(all.Pix, append([]byte{1}, all.Pix[:size]...))
	fill(out, []byte{1})

	random, windows := rand.New(rand.NewPCG(1, 2)), []Window{}
	for len(windows) < 10007 {
		area, aspect := (0.08+0.92*random.Float64())*375*500, math.Pow(4.0/3, 2*random.Float64()-1)
		if cw, ch := int(math.Sqrt(area*aspect)), int(math.Sqrt(area/aspect)); cw <= 500 && ch <= 375 {
			w := Whole(side, side)
			w.Src, w.Antialias, w.FlipX = Rect{random.IntN(501 - cw), random.IntN(376 - ch), cw, ch}, true, random.IntN(2) == 0
			windows = append(windows, w)
		}
	}
	guard.EachLevel(func(level cpu.Level) {
		for _, dtype := range []sample.DType{sample.Uint8, sample.Float16, sample.Float32} {
			for planar, layout := range []string{"last", "first"} {
				b.Run(fmt.Sprintf("%v/%v/%s", level, dtype, layout), func(b *testing.B) {
					var s Scratch
					row := side * side * 3 * dtype.Size()
					target := Target{ChannelStride: planar * row / 3, Final: true}
					if dtype != sample.Uint8 {
						target.Norm = NewNorm(dtype, [3]float32{1, 1, 1}, [3]float32{})
					}
					for i := 0; b.Loop(); i++ {
						src := all
						src.Pix, target.Pix = all.Pix[i*769%photos*size:][:size], out[i%slots*row:][:row]
						s.Draw(target, src, image, &windows[i%len(windows)])
					}
				})
			}
		}
	})
}
