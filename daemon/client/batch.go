package client

import (
	"fmt"
	"reflect"
	"strings"
	"unsafe"

	"github.com/shardfeed/shardfeed/daemon/wire"
)

// Batch is one step's rows. Its arrays are writable, and stay intact until Release, whatever becomes of the Loader
// or the daemon. Keeping any number of batches never blocks the Loader.
type Batch struct {
	wire.Batch
	fields []wire.Field
	data   []byte
	from   *intake // nil once there is nothing to give back
}

// Release gives the batch's memory back. No slice of it may be used afterwards. Any goroutine may call it.
func (b *Batch) Release() {
	if b.from != nil {
		b.from.release(b)
	}
	b.from, b.data = nil, nil
}

// Element is the Go type of an array's elements. uint16 also stands for the bits of float16 and bfloat16.
type Element interface {
	bool | uint8 | int8 | uint16 | int16 | uint32 | int32 | uint64 | int64 | float32 | float64
}

// Values returns a field's rows, one after another, without copying them. Info.Fields has the shape of a row.
func Values[T Element](b *Batch, name string) ([]T, error) {
	if b.data == nil {
		return nil, fmt.Errorf("field %q is read from a batch that was released", name)
	}
	var names []string
	for _, f := range b.fields {
		if f.Name != name {
			names = append(names, f.Name)
			continue
		}
		want := reflect.TypeFor[T]().Name()
		if f.DType != want && (want != "uint16" || !strings.HasSuffix(f.DType, "float16")) {
			return nil, fmt.Errorf("field %q holds %s, not %s", name, f.DType, want)
		}
		n := b.Rows
		for _, length := range f.Shape {
			n *= length
		}
		return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b.data[f.Offset:]))), n), nil
	}
	return nil, fmt.Errorf("the batch has no field %q: it has %s", name, strings.Join(names, ", "))
}
