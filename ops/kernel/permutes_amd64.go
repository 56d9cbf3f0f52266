package kernel

import "github.com/shardfeed/shardfeed/ops/sample"

// permutes is the horizontal weights as AVX-512 wants them: for each group of 16 output values, where their taps lie
// within one or two vectors of the row. It is empty when the scale is so large that they lie further apart.
type permutes struct {
	offsets []int32 // for each group: its first source value, and its first output value
	vectors []byte  // for each group: the 32 places of the first pair of taps, then 32 weights for each pair
	pairs   int
	wide    bool // needs two vectors
}

const groupValues = 16

func newPermutes(a *axis) permutes {
	channels := a.channels()
	values := len(a.starts) * channels
	if values < groupValues {
		return permutes{}
	}
	var p permutes
	for _, length := range a.lengths {
		p.pairs = max(p.pairs, int(length+1)/2)
	}
	for first := 0; first < values; first += groupValues {
		first := min(first, values-groupValues) // The last group overlaps.
		base := int(a.starts[first/channels]) * channels
		for i := first / channels; i <= (first+groupValues-1)/channels; i++ {
			span := int(a.starts[i]+a.lengths[i])*channels - base
			if span > 64 {
				return permutes{}
			}
			p.wide = p.wide || span > 32
		}
		p.offsets = append(p.offsets, int32(base), int32(first))
	}

	size := len(p.offsets) / 2 * (1 + p.pairs) * cacheLine
	p.vectors = make([]byte, size+cacheLine)
	p.vectors = p.vectors[toLine(p.vectors):][:size]
	words := sample.View[int16](p.vectors)
	for g := 0; g < len(p.offsets); g += 2 {
		for lane := range groupValues {
			value := int(p.offsets[g+1]) + lane
			i := value / channels
			place := int(a.starts[i])*channels + value%channels - int(p.offsets[g])
			words[2*lane], words[2*lane+1] = int16(place), int16(place+channels)
			for pair := range p.pairs {
				copy(words[32*(1+pair)+2*lane:][:2], a.fixed[i*a.taps+2*pair:])
			}
		}
		words = words[32*(1+p.pairs):]
	}
	return p
}

func (p permutes) size() int { return 4*len(p.offsets) + len(p.vectors) }
