package kernel

import (
	"math"
	"sync/atomic"
)

// Eight-bit planes are resampled in fixed point, down the columns first. The values between the two passes are not
// clamped and keep some fractional bits: rounding them to bytes would cost more than the promised accuracy.
const (
	weightBits = 14
	middleBits = 6
	downShift  = weightBits - middleBits
	alongShift = weightBits + middleBits
)

// pass says which routine will read an axis, and so how its weights are laid out.
type pass uint8

const (
	down       pass = iota // columns of bytes
	along1                 // rows of one 8-bit channel
	along3                 // rows of three
	alongWords             // rows or columns of 32-bit values
)

// axisKey describes the resampling of one axis from in to out pixels, of which count are kept, starting at first.
type axisKey struct {
	in, out, first, count int32
	filter                Filter
	antialias             bool
	pass                  pass
}

// axis holds the weights for an axisKey. It is immutable and shared by all workers.
type axis struct {
	axisKey
	lo, hi int // the source pixels in use
	// Output pixel i blends lengths[i] source pixels from lo+starts[i].
	starts, lengths []int32
	taps            int       // weights stored for each output pixel, padded with zeros
	fixed           []int16   // [i*taps+tap]
	real            []float32 // [tap*count+i], for alongWords
	centres         []int32   // the nearest source pixel from lo, for alongWords
	paired          bool      // all lengths are even, as the assembly for down needs
	permutes        permutes
	split           []int8 // the weights as bytes, for down
}

func newAxis(key axisKey) *axis {
	a := &axis{axisKey: key, starts: make([]int32, key.count), lengths: make([]int32, key.count)}
	if key.filter == Nearest || key.pass == alongWords {
		a.centres = key.nearest()
	}
	var weights []float64
	for i := range a.starts {
		var start int
		before := len(weights)
		if key.filter == Nearest {
			weights, start = append(weights, 1), int(a.centres[i])
		} else {
			weights, start = key.weigh(weights, int(key.first)+i)
		}
		a.starts[i], a.lengths[i] = int32(start), int32(len(weights)-before)
		a.taps = max(a.taps, len(weights)-before)
	}
	if key.pass == alongWords {
		a.storeReal(weights)
	} else {
		a.storeFixed(weights)
	}

	a.lo = math.MaxInt
	for i, start := range a.starts {
		a.lo, a.hi = min(a.lo, int(start)), max(a.hi, int(start+a.lengths[i]))
	}
	for _, positions := range [][]int32{a.starts, a.centres} {
		for i := range positions {
			positions[i] -= int32(a.lo)
		}
	}
	switch key.pass {
	case along1, along3:
		a.permutes = newPermutes(a)
	case down:
		a.split = splitWeights(a)
	}
	return a
}

func (a *axis) storeReal(weights []float64) {
	a.real = make([]float32, a.taps*len(a.starts))
	for i, length := range a.lengths {
		for tap, weight := range weights[:length] {
			a.real[tap*len(a.starts)+i] = float32(weight)
		}
		weights = weights[length:]
	}
}

// storeFixed rounds running sums, not single weights, so that errors cancel however many taps there are.
func (a *axis) storeFixed(weights []float64) {
	step := 2 // taps that the assembly takes at once
	if a.pass == along1 {
		step = 8
	}
	a.taps = (a.taps + step - 1) / step * step
	a.fixed, a.paired = make([]int16, a.taps*len(a.starts)), true
	for i, length := range a.lengths {
		row := a.fixed[i*a.taps:]
		if a.pass == down && length%2 == 1 { // Take in a neighbouring row, with no weight.
			switch {
			case a.starts[i]+length < a.in:
				a.lengths[i]++
			case a.starts[i] > 0:
				a.starts[i], a.lengths[i], row = a.starts[i]-1, length+1, row[1:]
			default:
				a.paired = false
			}
		}
		sum, given := 0.0, 0
		for tap, weight := range weights[:length] {
			sum += weight
			due := int(math.Round(sum * (1 << weightBits)))
			row[tap], given = int16(due-given), due
		}
		weights = weights[length:]
	}
}

func (a *axis) channels() int {
	if a.pass == along3 {
		return 3
	}
	return 1
}

// axes remembers weights, because working them out takes about as long as resampling a photograph, and random crops
// come in a few hundred sizes only. Readers write nothing, so they do not slow each other.
var axes struct {
	slots [1 << 13]atomic.Pointer[axis]
	bytes atomic.Int64
}

const maxAxesBytes = 32 << 20

func axisFor(key axisKey) *axis {
	hash := uint64(key.pass)<<3 | uint64(key.filter)
	for _, n := range [...]int32{key.in, key.out, key.first, key.count} {
		hash = (hash<<32 ^ hash>>32 ^ uint64(n)) * 0x9e3779b97f4a7c15
	}
	const ways = 8
	set := axes.slots[(hash>>32)%uint64(len(axes.slots))&^(ways-1):][:ways]
	free := &set[hash>>61]
	for i := range set {
		a := set[i].Load()
		if a == nil {
			free = &set[i]
			break
		}
		if a.axisKey == key {
			return a
		}
	}
	a := newAxis(key)
	if axes.bytes.Add(int64(12*len(a.starts)+2*len(a.fixed)+4*len(a.real)+len(a.split)+a.permutes.size())) > maxAxesBytes {
		axes.bytes.Store(0)
		for i := range axes.slots {
			axes.slots[i].Store(nil)
		}
	}
	free.Store(a)
	return a
}
