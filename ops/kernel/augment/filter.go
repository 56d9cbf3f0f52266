package augment

import (
	"math"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// Sharpness multiplies each value's distance from a smoothed image by a factor. The outermost pixels stay.
func Sharpness(dst, src sample.Plane, factor float64) {
	if src.H < 3 || src.W < 3 {
		copy(dst.Pix, src.Pix)
		return
	}
	// The image is filtered as one long row, which spoils the pixels at the sides. They are put back afterwards.
	f, stride, c := fixed(factor), src.Stride(), src.C
	first, end := stride+c, len(src.Pix)-stride-c
	for i := first + sharpenFast(vector(), dst.Pix[first:end], src.Pix, stride, c, f); i < end; i++ {
		three := func(at int) int { return int(src.Pix[at-c]) + int(src.Pix[at]) + int(src.Pix[at+c]) }
		sum := three(i-stride) + three(i) + three(i+stride) + 4*int(src.Pix[i])
		dst.Pix[i] = mix(src.Pix[i], byte((sum+6)/13), f)
	}
	copy(dst.Pix[:first], src.Pix)
	for row := 2 * stride; row < end; row += stride {
		copy(dst.Pix[row-c:row+c], src.Pix[row-c:])
	}
	copy(dst.Pix[end:], src.Pix[end:])
}

// MaxRadius is how far a blur may reach. Its rounding errors, one for each tap, must not overflow 16 bits.
const MaxRadius = 125

// A tap weighs the sum of the values at two offsets. The middle tap takes one value twice, at half its weight.
type tap = struct{ a, b, weight int }

const (
	weightBits = 15
	lineBits   = 6 // of fraction, between the passes
	// negligible is the share of the weight, on each side, that is not worth taps. The last tap takes it over.
	negligible = 1.0 / 4096
)

// quantize turns half of a symmetric kernel, from the middle outwards and at any scale, into taps.
func quantize(taps []tap, half []float64) []tap {
	side := -float64(half[0] / 2)
	for _, weight := range half {
		side += weight
	}
	// Rounding the running sum makes the total exact.
	tail, given := side+float64(half[0]/2), 1<<(weightBits-1)
	for _, weight := range half {
		tail -= weight
		left := int(math.Round(tail / side * (1 << (weightBits - 1))))
		if tail < 2*negligible*side {
			break
		}
		taps, given = append(taps, tap{weight: given - left}), left
	}
	return append(taps, tap{weight: given})
}

// reflect brings i into a side of length n, mirroring about the end pixels as often as needed.
func reflect(i, n int) int {
	for n > 1 && (i < 0 || i >= n) {
		if i = max(i, -i); i >= n {
			i = 2*(n-1) - i
		}
	}
	return min(max(i, 0), n-1)
}

// Blur filters with a symmetric kernel on each axis, given from its middle outwards to at most MaxRadius.
func (s *Scratch) Blur(dst, src sample.Plane, horizontal, vertical []float64) {
	s.along, s.down = quantize(s.along[:0], horizontal), quantize(s.down[:0], vertical)
	if len(s.along) == 1 && len(s.down) == 1 {
		copy(dst.Pix, src.Pix)
		return
	}
	// A line is one row, blurred downwards, between mirrored margins. It starts a whole number of vectors in.
	stride, c := src.Stride(), src.C
	start := (len(s.along)*c + 31) &^ 31
	line := take(&s.line, stride+2*start)
	s.margins = s.margins[:0]
	for k := range s.along {
		s.along[k].a, s.along[k].b = start-k*c, start+k*c
		for _, x := range [2]int{-k, src.W - 1 + k} {
			for channel := range c {
				s.margins = append(s.margins, start+x*c+channel, start+reflect(x, src.W)*c+channel)
			}
		}
	}
	for y := range src.H {
		for k := range s.down {
			s.down[k].a, s.down[k].b = reflect(y-k, src.H)*stride, reflect(y+k, src.H)*stride
		}
		blurDown(line[start:][:stride], src.Pix, s.down)
		for pairs := s.margins[4*c:]; len(pairs) >= 2; pairs = pairs[2:] {
			line[pairs[0]] = line[pairs[1]]
		}
		blurAlong(dst.Row(y), line, s.along)
	}
}

func weigh(pair, weight int) int16 { return int16((pair*weight + 1<<(weightBits-1)) >> weightBits) }

func blurDown(dst []int16, src []byte, taps []tap) {
	if blurDownFast(vector(), dst, src, taps) > 0 {
		return
	}
	clear(dst)
	for _, t := range taps {
		a, b := src[t.a:][:len(dst)], src[t.b:][:len(dst)]
		for i := range dst {
			dst[i] += weigh((int(a[i])+int(b[i]))<<lineBits, t.weight)
		}
	}
}

func blurAlong(dst []byte, src []int16, taps []tap) {
	const block = 256
	for left := blurAlongFast(vector(), dst, src, taps); left < len(dst); left += block {
		sums := make([]int16, block)[:min(block, len(dst)-left)]
		for _, t := range taps {
			a, b := src[left+t.a:][:len(sums)], src[left+t.b:][:len(sums)]
			for i := range sums {
				sums[i] += weigh(int(a[i]+b[i]), t.weight)
			}
		}
		for i, sum := range sums {
			dst[left+i] = level((int32(sum) + 1<<(lineBits-1)) >> lineBits)
		}
	}
}
