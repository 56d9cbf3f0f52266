package sample

// DType is the type of an array's elements, which are stored little-endian.
type DType uint8

// The element types. The zero value means "not known yet".
const (
	Uint8 DType = iota + 1
	Int8
	Uint16
	Int16
	Uint32
	Int32
	Uint64
	Int64
	Float16
	BFloat16
	Float32
	Float64
	Bool
)

var dtypes = [...]struct {
	name string
	size int
}{
	{"unknown", 0},
	Uint8: {"uint8", 1}, Int8: {"int8", 1}, Uint16: {"uint16", 2}, Int16: {"int16", 2},
	Uint32: {"uint32", 4}, Int32: {"int32", 4}, Uint64: {"uint64", 8}, Int64: {"int64", 8},
	Float16: {"float16", 2}, BFloat16: {"bfloat16", 2}, Float32: {"float32", 4}, Float64: {"float64", 8},
	Bool: {"bool", 1},
}

// String returns numpy's name for the type.
func (t DType) String() string { return dtypes[t].name }

// Size returns the bytes in one element.
func (t DType) Size() int { return dtypes[t].size }

// ParseDType is the inverse of String.
func ParseDType(name string) (DType, bool) {
	for t := Uint8; t <= Bool; t++ {
		if t.String() == name {
			return t, true
		}
	}
	return 0, false
}
