package augment

import (
	"math"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// Affine takes (x, y) to (XX·x + XY·y + X, YX·x + YY·y + Y). The middle of the first pixel is (0.5, 0.5).
type Affine struct{ XX, XY, X, YX, YY, Y float64 }

// dot rounds each product, so that no CPU fuses it with the sum.
func dot(a, x, b, y float64) float64 { return float64(a*x) + float64(b*y) }

// Point returns where (x, y) goes.
func (m Affine) Point(x, y float64) (float64, float64) {
	return dot(m.XX, x, m.XY, y) + m.X, dot(m.YX, x, m.YY, y) + m.Y
}

// Determinant returns the factor on areas, which is negative if the map mirrors.
func (m Affine) Determinant() float64 { return dot(m.XX, m.YY, -m.XY, m.YX) }

// About returns the map with its origin moved to (x, y).
func (m Affine) About(x, y float64) Affine {
	m.X, m.Y = m.Point(-x, -y)
	m.X, m.Y = m.X+float64(x), m.Y+float64(y) // A caller's product must not be fused in.
	return m
}

func (m Affine) inverse() Affine {
	d := m.Determinant()
	back := Affine{XX: m.YY / d, XY: -m.XY / d, YX: -m.YX / d, YY: m.XX / d}
	back.X, back.Y = back.Point(-m.X, -m.Y)
	return back
}

// A path is the line through a framed source that one row of the result follows.
type path = struct {
	x, y, dx, dy float32
	maxX, maxY   float32
	stride       int32
}

func place(p *path, i int) (x, y float32) {
	return min(max(p.x+float32(p.dx*float32(i)), 0), p.maxX), min(max(p.y+float32(p.dy*float32(i)), 0), p.maxY)
}

// Warp moves an image or a mask by m, and fills what that uncovers with a pixel. Only images may be bilinear.
func (s *Scratch) Warp(dst, src sample.Plane, m Affine, bilinear bool, fill []byte) {
	back, pixel := m.inverse(), len(fill)
	framed, stride := s.frame(src, fill)
	s.path = path{dx: float32(back.XX), dy: float32(back.YX), maxX: below(src.W + 1), maxY: below(src.H + 1), stride: int32(stride)}
	row, shift := nearestRow, 1.0
	if bilinear {
		row, shift = bilinearRow, 0.5
	}
	for y := range dst.H {
		fromX, fromY := back.Point(0.5, float64(y)+0.5)
		s.path.x, s.path.y = float32(fromX+shift), float32(fromY+shift)
		row(dst.Row(y), framed, pixel, &s.path)
	}
}

// below returns the largest float32 that is at most n.
func below(n int) float32 {
	if f := float32(n); int(f) <= n {
		return f
	}
	return math.Nextafter32(float32(n), 0)
}

// frame copies src into a border of fill. Clamping a place to it then stands for every test of the edges.
func (s *Scratch) frame(src sample.Plane, fill []byte) (framed []byte, stride int) {
	pixel := len(fill)
	stride = src.Stride() + 2*pixel
	// A place on the last row still has neighbours below and to the right, and loads are 8 bytes wide.
	framed = take(&s.framed, (src.H+3)*stride+8)
	Fill(framed[:stride+pixel], fill)
	for y := range src.H {
		row := framed[(y+1)*stride+pixel:]
		copy(row[copy(row, src.Row(y)):], framed[:2*pixel])
	}
	copy(framed[(src.H+1)*stride:], framed[:stride])
	return framed, stride
}

func nearestRow(dst, src []byte, pixel int, p *path) {
	for i := nearestFast(vector(), dst, src, pixel, p) / pixel; i*pixel < len(dst); i++ {
		x, y := place(p, i)
		for c, v := range src[int(y)*int(p.stride)+int(x)*pixel:][:pixel] {
			dst[i*pixel+c] = v
		}
	}
}

func bilinearRow(dst, src []byte, pixel int, p *path) {
	const fraction = 7
	between := func(a, b, weight int) int { return a + int(weigh(b-a, weight)) }
	for i := bilinearFast(vector(), dst, src, pixel, p) / pixel; i*pixel < len(dst); i++ {
		x, y := place(p, i)
		right, down := int((x-float32(int(x)))*(1<<weightBits)), int((y-float32(int(y)))*(1<<weightBits))
		along := func(at int) int { return between(int(src[at])<<fraction, int(src[at+pixel])<<fraction, right) }
		for c := range pixel {
			at := int(y)*int(p.stride) + int(x)*pixel + c
			dst[i*pixel+c] = byte((between(along(at), along(at+int(p.stride)), down) + 1<<(fraction-1)) >> fraction)
		}
	}
}

// WarpFloats moves a float32 plane by m, bilinearly, and leaves 0 in what that uncovers. That 0 is never blended in.
// Nor, with holes, are the plane's own zeros: a pixel whose nearest source is one stays 0.
func WarpFloats(dst, src sample.Plane, m Affine, holes bool) {
	back, in := m.inverse(), sample.View[float32](src.Pix)
	for y := range dst.H {
		out := sample.View[float32](dst.Row(y))
		for x := range out {
			out[x] = 0
			u, v := back.Point(float64(x)+0.5, float64(y)+0.5)
			inside := u >= 0 && u < float64(src.W) && v >= 0 && v < float64(src.H)
			if inside && (!holes || in[int(v)*src.W+int(u)] != 0) {
				out[x] = interpolate(in, src.W, min(max(u-0.5, 0), float64(src.W-1)), min(max(v-0.5, 0), float64(src.H-1)), holes)
			}
		}
	}
}

func interpolate(in []float32, width int, x, y float64, holes bool) float32 {
	left, top := int(x), int(y)
	right, down := x-float64(left), y-float64(top)
	var sum, total float64
	for k, weight := range [4]float64{(1 - right) * (1 - down), right * (1 - down), (1 - right) * down, right * down} {
		if weight == 0 {
			continue // Its pixel may lie outside.
		}
		if v := in[(top+k/2)*width+left+k%2]; v != 0 || !holes {
			sum, total = sum+float64(weight*float64(v)), total+float64(weight)
		}
	}
	return float32(sum / total)
}
