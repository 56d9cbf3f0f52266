package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/shardfeed/shardfeed/ops/codec"
	"github.com/shardfeed/shardfeed/ops/sample"
)

// paintedImages is prime, so that no number of ranks divides it.
const paintedImages = 2053

// paintedClasses tell by a pixel's offset from the centre whether it belongs to the figure.
var paintedClasses = []struct {
	name   string
	inside func(dx, dy, radius int) bool
}{
	{"discs", func(dx, dy, r int) bool { return dx*dx+dy*dy < r*r }},
	{"squares", func(dx, dy, r int) bool { return max(dx*dx, dy*dy) < r*r }},
	{"rings", func(dx, dy, r int) bool { return dx*dx+dy*dy < r*r && dx*dx+dy*dy > r*r/3 }},
	{"crosses", func(dx, dy, r int) bool { return max(dx*dx, dy*dy) < r*r && min(dx*dx, dy*dy) < r*r/9 }},
}

// paintImages makes the demo's data set: JPEGs of various sizes, each a figure on a grainy ground.
func paintImages(ctx context.Context, folder string) error {
	for _, class := range paintedClasses {
		if err := os.MkdirAll(filepath.Join(folder, class.name), 0o700); err != nil {
			return err
		}
	}
	bar := newBar(paintedImages, "making images", "images")
	group, ctx := errgroup.WithContext(ctx)
	for painters, first := runtime.GOMAXPROCS(0), 0; first < painters; first++ {
		group.Go(func() (err error) {
			var encoder codec.Decoder
			defer encoder.Close()
			var file []byte
			for n := first; n < paintedImages && ctx.Err() == nil; n += painters {
				class := paintedClasses[n%len(paintedClasses)]
				if file, err = encoder.EncodeJPEG(file[:0], paint(n, class.inside), 85); err != nil {
					return err
				}
				if err := os.WriteFile(filepath.Join(folder, class.name, fmt.Sprintf("%04d.jpg", n)), file, 0o600); err != nil {
					return err
				}
				_ = bar.Add(1)
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

func paint(n int, inside func(dx, dy, radius int) bool) sample.Plane {
	draw := rand.New(rand.NewPCG(uint64(n), 0))
	w, h := 280+draw.IntN(80), 200+draw.IntN(80)
	x0, y0, radius := w/4+draw.IntN(w/2), h/4+draw.IntN(h/2), 30+draw.IntN(60)
	ground, figure := draw.Uint32(), draw.Uint32()
	pix := make([]byte, 0, w*h*3)
	var grain uint64
	for y := range h {
		for x := range w {
			colour := ground
			if inside(x-x0, y-y0, radius) {
				colour = figure
			}
			if x%8 == 0 {
				grain = draw.Uint64()
			}
			light := byte((x+y)/8) + byte(grain>>(x%8*8))&31
			pix = append(pix, byte(colour)&127+light, byte(colour>>8)&127+light, byte(colour>>16)&127+light)
		}
	}
	return sample.Plane{Pix: pix, W: w, H: h, C: 3, Type: sample.Uint8}
}
