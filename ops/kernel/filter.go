package kernel

import "math"

// Products below are wrapped in float64(), which stops the compiler from fusing them into additions on some CPUs.

func (f Filter) radius() float64 { return [...]float64{Bilinear: 1, Bicubic: 2, Lanczos3: 3}[f] }

// at returns the filter's weight at distance x >= 0 from its centre.
func (f Filter) at(x float64) float64 {
	switch {
	case x >= f.radius():
		return 0
	case f == Bilinear:
		return 1 - x
	case f == Bicubic && x < 1: // Keys' cubic with a = -0.5
		return polynomial(x, 1.5, -2.5, 0, 1)
	case f == Bicubic:
		return polynomial(x, -0.5, 2.5, -4, 2)
	}
	return float64(sinc(x) * sinc(x/3))
}

// polynomial evaluates the coefficients, highest power first.
func polynomial(x float64, coefficients ...float64) (sum float64) {
	for _, c := range coefficients {
		sum = float64(sum*x) + c
	}
	return sum
}

// sinc returns sin(πx)/(πx) to 1e-9. It avoids math.Sin, whose last bits vary by CPU.
func sinc(x float64) float64 {
	if x == 0 {
		return 1
	}
	whole := math.Round(x)
	r := float64((x - whole) * math.Pi)
	sine := r * polynomial(r*r, 1.0/6227020800, -1.0/39916800, 1.0/362880, -1.0/5040, 1.0/120, -1.0/6, 1)
	if int(whole)%2 == 1 {
		sine = -sine
	}
	return sine / (x * math.Pi)
}

// support returns the first and last source pixel with a weight in output pixel i, and what weights are measured by.
func (k axisKey) support(i int) (first, last int, centre, width float64) {
	step := float64(k.in) / float64(k.out)
	centre, width = float64((float64(i)+0.5)*step)-0.5, 1
	if k.antialias {
		width = max(step, 1)
	}
	reach := float64(k.filter.radius() * width)
	first = max(int(math.Floor(centre-reach))+1, 0)
	last = min(int(math.Ceil(centre+reach))-1, int(k.in)-1)
	return first, last, centre, width
}

// weigh appends the weights of output pixel i, which sum to 1, and returns the source pixel of the first.
func (k axisKey) weigh(weights []float64, i int) ([]float64, int) {
	if k.in == k.out {
		return append(weights, 1), i
	}
	first, last, centre, width := k.support(i)
	from, total := len(weights), 0.0
	for x := first; x <= last; x++ {
		weight := k.filter.at(math.Abs(float64(x)-centre) / width)
		weights = append(weights, weight)
		total += weight
	}
	for j := range weights[from:] {
		weights[from+j] /= total
	}
	return weights, first
}

// nearest returns the source pixel of each kept output pixel. It adds the step over and over as Pillow does,
// because the rounding errors decide ties.
func (k axisKey) nearest() []int32 {
	sources := make([]int32, k.count)
	step := float64(k.in) / float64(k.out)
	at := float64(step * 0.5)
	for i := range k.first + k.count {
		if i >= k.first {
			sources[i-k.first] = min(int32(at), k.in-1)
		}
		at += step
	}
	return sources
}
