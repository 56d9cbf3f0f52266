package codec

import (
	"bytes"
	"math"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// firstColourPixel returns the number of the first pixel whose red, green and blue differ, or -1.
func firstColourPixel(p sample.Plane) int {
	if p.C < 3 {
		return -1
	}
	size := p.Type.Size()
	for i := range p.H * p.W {
		if v := p.Pix[i*p.C*size:]; !bytes.Equal(v[:2*size], v[size:3*size]) {
			return i
		}
	}
	return -1
}

// eachRow calls visit with the values of one channel, row by row, until it returns an error.
func (d *Decoder) eachRow(p sample.Plane, channel int, visit func(y int, values []float64) error) error {
	values := sample.View[float64](d.unpacked.take(8 * p.W))
	for y := range p.H {
		readValues(values, p.Row(y)[channel*p.Type.Size():], p.Type, p.C)
		if err := visit(y, values); err != nil {
			return err
		}
	}
	return nil
}

// readValues fills dst with every step-th element of src.
func readValues(dst []float64, src []byte, t sample.DType, step int) {
	switch t {
	case sample.Uint8, sample.Bool:
		widen[uint8](dst, src, step)
	case sample.Int8:
		widen[int8](dst, src, step)
	case sample.Uint16:
		widen[uint16](dst, src, step)
	case sample.Int16:
		widen[int16](dst, src, step)
	case sample.Uint32:
		widen[uint32](dst, src, step)
	case sample.Int32:
		widen[int32](dst, src, step)
	case sample.Uint64:
		widen[uint64](dst, src, step)
	case sample.Int64:
		widen[int64](dst, src, step)
	case sample.Float32:
		widen[float32](dst, src, step)
	case sample.Float64:
		widen[float64](dst, src, step)
	case sample.Float16:
		for i, halves := 0, sample.View[uint16](src); i < len(dst); i++ {
			dst[i] = fromFloat16(halves[i*step])
		}
	case sample.BFloat16:
		for i, halves := 0, sample.View[uint16](src); i < len(dst); i++ {
			dst[i] = float64(math.Float32frombits(uint32(halves[i*step]) << 16))
		}
	}
}

func widen[T sample.Number](dst []float64, src []byte, step int) {
	elements := sample.View[T](src)
	for i := range dst {
		dst[i] = float64(elements[i*step])
	}
}

func fromFloat16(h uint16) float64 {
	bits := uint64(h&0x8000)<<48 | uint64(h&0x7fff)<<42
	if h&0x7c00 == 0x7c00 { // infinite or NaN
		return math.Float64frombits(bits | 0x7ff<<52)
	}
	return math.Float64frombits(bits) * 0x1p1008 // the difference of the exponents' biases
}
