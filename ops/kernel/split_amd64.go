package kernel

import (
	"slices"
)

const (
	splitTaps = 4
	splitUnit = 1 << (downShift - 1)
)

// splitWeights writes each vertical weight as 128 high + low, for AVX2's products of bytes. A pair of taps takes four
// bytes: both highs, negated so that 128 fits, and both lows. It returns nil if the sums might not fit in 16 bits.
func splitWeights(a *axis) []int8 {
	if a.taps > splitTaps || slices.Min(a.fixed) < 0 {
		return nil
	}
	split := make([]int8, 2*splitTaps*len(a.starts))
	for i := range a.starts {
		var high, low [splitTaps]int
		spare := 0
		for tap, weight := range a.fixed[i*a.taps:][:a.taps] {
			high[tap], low[tap] = int(weight)/splitUnit, int(weight)%splitUnit
			spare += low[tap]
		}
		// Rounding the largest remainders up leaves lows that cancel, and whose positive ones add up to 128 at most.
		for ; spare > 0; spare -= splitUnit {
			tap := slices.Index(low[:], slices.Max(low[:]))
			high[tap], low[tap] = high[tap]+1, low[tap]-splitUnit
		}
		for tap := range splitTaps {
			at := 2*splitTaps*i + tap/2*4 + tap%2
			split[at], split[at+2] = int8(-high[tap]), int8(low[tap])
		}
	}
	return split
}
