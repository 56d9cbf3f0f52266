package shard

import "math/bits"

const (
	// A Feistel network is measurably uneven on a few elements, so up to here a real shuffle is traced instead.
	maxTraced     = 64
	feistelRounds = 8
)

// permute returns the i-th element of the permutation of [0, n) that key selects, without building it.
func permute(key uint64, n, i int) int {
	if n <= maxTraced {
		return traceShuffle(key, n, i)
	}
	width := bits.Len(uint(n - 1))
	lowBits := width / 2
	lowMask, highMask := uint64(1)<<lowBits-1, uint64(1)<<(width-lowBits)-1
	low, high := uint64(i)&lowMask, uint64(i)>>lowBits
	for { // The network permutes a power of two, below 2n. Repeating it comes back into range.
		for round := uint64(0); round < feistelRounds; round += 2 {
			// Adding, where the textbook has XOR, reaches the odd permutations too.
			high = (high + fold(key, low<<8|round)) & highMask
			low = (low + fold(key, high<<8|round|1)) & lowMask
		}
		if x := int(high<<lowBits | low); x < n {
			return x
		}
	}
}

// traceShuffle follows place i backwards through the swaps of a Fisher-Yates shuffle.
func traceShuffle(key uint64, n, i int) int {
	place := i
	for swap := i; swap >= 0; swap-- {
		offset, _ := bits.Mul64(fold(key, uint64(swap)), uint64(n-swap))
		switch partner := swap + int(offset); place {
		case swap:
			place = partner
		case partner:
			place = swap
		}
	}
	return place
}
