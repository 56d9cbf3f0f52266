package ops

import (
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"
)

// Key is all that a row's draws depend on.
type Key struct {
	Seed   int64
	Epoch  int
	Sample uint64 // a hash of the sample's key
	Copy   int    // which repeat of the sample, in an epoch that holds it more than once
}

func (k Key) seed() uint64 {
	return combine(combine(combine(combine(0, uint64(k.Seed)), uint64(k.Epoch)), k.Sample), uint64(k.Copy))
}

// viewSeed keys one repeat of a view by its name, so that adding another view leaves its draws alone.
func viewSeed(seed, name uint64, repeat int) uint64 {
	return combine(combine(seed, name), uint64(repeat))
}

func hashName(name string) uint64 { return xxh3.HashString(name) }

// random is a SplitMix64 stream. Saved runs resume into these very numbers, so they must never change.
type random struct{ state uint64 }

const gamma = 0x9e3779b97f4a7c15

func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// combine hashes one more part into a seed.
func combine(seed, part uint64) uint64 { return scramble(seed ^ scramble(part+gamma) + gamma) }

func (r *random) next() uint64 {
	r.state += gamma
	return scramble(r.state)
}

// jump passes over n draws.
func (r *random) jump(n int) { r.state += uint64(n) * gamma }

// below draws from 0 to n-1, or gives 0 if n is 0.
func (r *random) below(n int) int {
	high, _ := bits.Mul64(r.next(), uint64(n))
	return int(high)
}

// unit draws from [0, 1).
func (r *random) unit() float64 { return float64(float64(r.next()>>11) * 0x1p-53) }

// between draws from [s.lo, s.hi).
func (r *random) between(s span) float64 { return s.lo + float64(r.unit()*(s.hi-s.lo)) }

// exp and log stand in for math's, whose last bit varies by CPU. An explicit float64() rounds a product, which
// forbids fusing it with the next sum.

func exp(x float64) float64 {
	twos := math.Floor(float64(x*math.Log2E) + 0.5)
	x -= float64(twos * math.Ln2)
	sum := 0.0
	for _, coefficient := range [...]float64{
		1.0 / 39916800, 1.0 / 3628800, 1.0 / 362880, 1.0 / 40320, 1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1, 1,
	} {
		sum = float64(sum*x) + coefficient
	}
	return math.Ldexp(sum, int(twos))
}

func log(x float64) float64 {
	fraction, twos := math.Frexp(x)
	z := (fraction - 1) / (fraction + 1) // log(fraction) is twice atanh(z)
	sum := 0.0
	for odd := 35.0; odd > 0; odd -= 2 {
		sum = float64(sum*z*z) + 1/odd
	}
	return float64(2*z*sum) + float64(float64(twos)*math.Ln2)
}
