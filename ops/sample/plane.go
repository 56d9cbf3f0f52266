package sample

import "unsafe"

// MaxPixels is the largest picture that is decoded or produced, in pixels.
const MaxPixels = 1 << 28

// Plane is one picture: H rows of W pixels of C interleaved channels, with no gaps.
// Pix may be a view of the cache, so only a plane's maker may write to it.
type Plane struct {
	H, W, C int
	Type    DType
	Pix     []byte
}

// Stride returns the bytes in one row.
func (p Plane) Stride() int { return p.W * p.C * p.Type.Size() }

// Row returns the bytes of row y.
func (p Plane) Row(y int) []byte { return p.Pix[y*p.Stride():][:p.Stride()] }

// Tensor is a dense array in row-major order.
type Tensor struct {
	Type  DType
	Shape Shape
	Bytes []byte
}

// Data is one field of one sample, or one frame of it, as its source stores it.
// It is a Tensor when Tensor.Type is set, and otherwise the content of a file (an image, .npy or text).
type Data struct {
	Encoded []byte
	Tensor  Tensor
}

// Number is an element type that bytes can be viewed as.
type Number interface {
	~int8 | ~uint8 | ~int16 | ~uint16 | ~int32 | ~uint32 | ~int64 | ~uint64 | ~float32 | ~float64
}

// View returns b as elements, without copying.
func View[T Number](b []byte) []T {
	var element T
	count := len(b) / int(unsafe.Sizeof(element))
	if count == 0 { // A pointer to an element would reach past b.
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), count)
}

// Bytes is the inverse of View.
func Bytes[T Number](elements []T) []byte {
	var element T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(elements))), len(elements)*int(unsafe.Sizeof(element)))
}
