package shard

import "github.com/zeebo/xxh3"

// Each use of a hash starts from its own tag, so that no two uses are correlated.
const (
	tagSubset uint64 = iota + 1
	tagLine
	tagLane
	tagRow
	tagDraw
	tagWeights
)

// KeyHash returns the number by which a sample is known to the order and to random draws.
func KeyHash(key []byte) uint64 { return xxh3.Hash(key) }

// InSubset reports whether a key's place in [0, 1) lies in [lo, hi). The place depends on the key alone.
func InSubset(key []byte, lo, hi float64) bool {
	place := float64(fold(mix(tagSubset), KeyHash(key))>>11) / (1 << 53)
	return lo <= place && place < hi
}

// mix is SplitMix64's step: a bijection in which every bit of the result depends on every bit of x.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// fold adds a value to a hash. Unlike a sum of the parts, it keeps seed 0 in epoch 1 apart from seed 1 in epoch 0.
func fold(hash, value uint64) uint64 { return mix(hash ^ value) }

func epochKey(tag uint64, seed int64, epoch int) uint64 {
	return fold(fold(mix(tag), uint64(seed)), uint64(epoch))
}
