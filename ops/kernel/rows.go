package kernel

import (
	"unsafe"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// rows addresses a rectangle of bytes. A negative stride runs from the bottom up.
type rows struct {
	pix        []byte
	at, stride int
}

func rowsOf(p sample.Plane, x, y int) rows {
	return rows{p.Pix, (y*p.W + x) * p.C * p.Type.Size(), p.Stride()}
}

func (r rows) row(i, bytes int) []byte { return r.pix[r.at+i*r.stride:][:bytes] }

func (r rows) skip(n int) rows { return rows{r.pix, r.at + n*r.stride, r.stride} }

// first returns the address of the first row for assembly, having checked that n rows of the given length exist.
func (r rows) first(n, bytes int) *byte {
	_ = r.pix[r.at+(n-1)*r.stride:][bytes-1]
	_ = r.pix[r.at+bytes-1]
	return &r.pix[r.at]
}

const cacheLine = 64

// toLine returns how many bytes of b come before the start of a cache line.
func toLine(b []byte) int {
	return int(-uintptr(unsafe.Pointer(unsafe.SliceData(b))) % cacheLine)
}

// buffer is reusable memory that starts on a cache line.
type buffer []byte

// take returns n bytes with no particular content.
func (b *buffer) take(n int) []byte {
	if len(*b) < n {
		fresh := make([]byte, n+n/4+cacheLine)
		*b = fresh[toLine(fresh):]
	}
	return (*b)[:n]
}

// fill repeats pattern over b.
func fill(b, pattern []byte) {
	if pattern[0] == 0 {
		clear(b)
		return
	}
	for done := copy(b, pattern); done < len(b); done *= 2 {
		copy(b[done:], b[:done])
	}
}
