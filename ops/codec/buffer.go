package codec

import "github.com/shardfeed/shardfeed/ops/sample"

// buffer is memory that one stage of decoding reuses.
type buffer []byte

// keptBytes is the most that a buffer keeps once the pictures have become much smaller than it.
const keptBytes = 16 << 20

// take returns n bytes with stale content.
func (b *buffer) take(n int) []byte {
	if n > cap(*b) || cap(*b) > max(keptBytes, 8*n) {
		*b = make([]byte, n+min(n/4, 1<<20))
	}
	return (*b)[:n:n]
}

// plane returns a plane with stale pixels.
func (b *buffer) plane(h, w, c int, t sample.DType) sample.Plane {
	return sample.Plane{H: h, W: w, C: c, Type: t, Pix: b.take(h * w * c * t.Size())}
}
