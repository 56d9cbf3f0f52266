package kernel

import (
	"math"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// Norm turns 8-bit levels into floats, with a scale and a bias for each channel.
type Norm struct {
	dtype       sample.DType
	interleaved ramp
	planes      [3]ramp
}

// ramp holds the factors for a run of values whose channels repeat every three.
type ramp struct {
	scale, bias [3*16 + 2]float32 // three whole vectors from any phase
	levels      [3]*[256]uint32   // the results' bits
}

// NewNorm returns the conversion that computes level*scale + bias in float32 and rounds it to a float type.
func NewNorm(t sample.DType, scale, bias [3]float32) *Norm {
	n := &Norm{dtype: t}
	var levels [3][256]uint32
	for c := range levels {
		for level := range levels[c] {
			levels[c][level] = floatBits(t, float32(float32(level)*scale[c])+bias[c])
		}
	}
	newRamp := func(channels [3]int) (r ramp) {
		for i := range r.scale {
			c := channels[i%3]
			r.scale[i], r.bias[i], r.levels[i%3] = scale[c], bias[c], &levels[c]
		}
		return r
	}
	n.interleaved = newRamp([3]int{0, 1, 2})
	for c := range n.planes {
		n.planes[c] = newRamp([3]int{c, c, c})
	}
	return n
}

// floatBits rounds v, which is not NaN, to the nearest value of type t, ties to even.
func floatBits(t sample.DType, v float32) uint32 {
	bits := math.Float32bits(v)
	switch t {
	case sample.BFloat16:
		return (bits + 0x7fff + bits>>16&1) >> 16
	case sample.Float16:
		sign, size := bits>>16&0x8000, math.Abs(float64(v))
		if size >= 65520 {
			return sign | 0x7c00
		}
		exponent := max(math.Ilogb(size), -14) // Subnormals share the lowest, and a carry runs into the next.
		return sign | uint32((exponent+14)<<10+int(math.RoundToEven(math.Ldexp(size, 10-exponent))))
	default:
		return bits
	}
}

// convert writes the floats for src, whose first value is of the ramp's first channel.
// With stream, whole cache lines bypass the CPU's caches.
func (n *Norm) convert(dst, src []byte, r *ramp, stream bool) {
	size, head := n.dtype.Size(), 0
	if stream = stream && toLine(dst)%size == 0; stream {
		head = min(toLine(dst)/size, len(src))
		n.lookUp(dst, src[:head], r, 0)
	}
	done := head + convertFast(n.dtype, dst[head*size:], src[head:], r, head%3, stream)
	n.lookUp(dst[done*size:], src[done:], r, done%3)
}

func (n *Norm) lookUp(dst, src []byte, r *ramp, phase int) {
	if n.dtype == sample.Float32 {
		lookUp(sample.View[uint32](dst), src, r, phase)
	} else {
		lookUp(sample.View[uint16](dst), src, r, phase)
	}
}

func lookUp[T uint16 | uint32](dst []T, src []byte, r *ramp, phase int) {
	this, next, last := r.levels[phase], r.levels[(phase+1)%3], r.levels[(phase+2)%3]
	for i, level := range src {
		dst[i] = T(this[level])
		this, next, last = next, last, this
	}
}
