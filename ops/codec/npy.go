package codec

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"github.com/shardfeed/shardfeed/ops/sample"
)

const (
	npySignature  = "\x93NUMPY"
	maxAxes       = 32
	maxNPYHeading = 1 << 16
)

var npyTypes = map[string]sample.DType{
	"u1": sample.Uint8, "i1": sample.Int8, "u2": sample.Uint16, "i2": sample.Int16, "u4": sample.Uint32, "i4": sample.Int32,
	"u8": sample.Uint64, "i8": sample.Int64, "f2": sample.Float16, "f4": sample.Float32, "f8": sample.Float64, "b1": sample.Bool,
}

// npyArray is an .npy file's array, with its bytes as stored.
type npyArray struct {
	sample.Tensor
	bigEndian, fortran bool
}

// Tensor returns data's tensor, or the array of an .npy file in little-endian, row-major order.
func (d *Decoder) Tensor(data sample.Data) (sample.Tensor, error) {
	if data.Tensor.Type != 0 {
		return data.Tensor, nil
	}
	if !at(data.Encoded, 0, npySignature) {
		return sample.Tensor{}, unrecognised(data.Encoded, "an .npy array")
	}
	a, err := readNPY(data.Encoded)
	if err != nil || !a.bigEndian && !a.fortran || len(a.Bytes) == 0 {
		return a.Tensor, err
	}
	out, size := d.stored.take(len(a.Bytes)), a.Type.Size()
	if a.fortran && len(a.Shape) > 1 {
		transpose(out, a.Bytes, a.Shape, size, size)
	} else {
		copy(out, a.Bytes)
	}
	if a.bigEndian {
		for element := range slices.Chunk(out, size) {
			slices.Reverse(element)
		}
	}
	a.Bytes = out
	return a.Tensor, nil
}

// transpose copies a column-major array, whose first axis has the given step in bytes, into row-major order.
func transpose(dst, src []byte, shape sample.Shape, step, size int) {
	if len(shape) == 1 {
		gather(dst, src, 0, step, size)
		return
	}
	part := len(dst) / shape[0]
	for i := range shape[0] {
		transpose(dst[i*part:][:part], src[i*step:], shape[1:], step*shape[0], size)
	}
}

func readNPY(b []byte) (a npyArray, err error) {
	if len(b) < 12 {
		return a, truncated(NPY)
	}
	start, length := 10, int(binary.LittleEndian.Uint16(b[8:]))
	if b[6] > 1 {
		start, length = 12, int(binary.LittleEndian.Uint32(b[8:]))
	}
	if b[6] > 3 || length > maxNPYHeading {
		return a, sample.Badf("unsupported .npy (version %d, with a header of %d bytes): save it with numpy.save", b[6], length)
	}
	if start+length > len(b) {
		return a, truncated(NPY)
	}
	heading, body := b[start:start+length], b[start+length:]

	descr, _, _ := strings.Cut(strings.TrimLeft(npyValue(heading, "descr", ','), `'"`), "'")
	descr = strings.TrimRight(descr, `"`)
	if a.Type = npyTypes[strings.TrimLeft(descr, "<>|=")]; a.Type == 0 {
		return a, sample.Badf("unsupported .npy (elements of type %.40q): save an array of integers, floats or booleans", descr)
	}
	a.bigEndian = descr[0] == '>'
	order := npyValue(heading, "fortran_order", ',')
	a.fortran = strings.HasPrefix(order, "True")
	axes, ok := strings.CutPrefix(npyValue(heading, "shape", ')'), "(")
	if !ok || !a.fortran && !strings.HasPrefix(order, "False") {
		return a, corrupt(NPY, "its header gives no shape or order")
	}
	need := float64(a.Type.Size()) // A float cannot overflow, and is exact up to any file's length.
	for axis := range strings.FieldsFuncSeq(axes, func(r rune) bool { return r == ',' || r == ' ' || r == 'L' }) {
		n, err := strconv.ParseUint(axis, 10, 31)
		if err != nil || len(a.Shape) == maxAxes {
			return a, corrupt(NPY, "its shape is (%.80s)", axes)
		}
		a.Shape, need = append(a.Shape, int(n)), need*float64(n)
	}
	if need > float64(len(body)) {
		return a, truncated(NPY)
	}
	a.Bytes = body[:int(need)]
	return a, nil
}

// npyValue returns the text from a key's colon up to end, in a header that is a Python dict.
func npyValue(heading []byte, key string, end byte) string {
	_, rest, _ := bytes.Cut(heading, []byte(key))
	_, rest, _ = bytes.Cut(rest, []byte{':'})
	value, _, _ := bytes.Cut(rest, []byte{end})
	return string(bytes.TrimSpace(value))
}

func probeNPY(b []byte) (Header, error) {
	a, err := readNPY(b)
	if err != nil {
		return Header{}, err
	}
	_, h, err := tensorRaster(a.Tensor)
	return h, err
}

// tensorRaster views a tensor as a picture.
func tensorRaster(t sample.Tensor) (r raster, h Header, err error) {
	r.Type, r.Pix = t.Type, t.Bytes
	switch s := t.Shape; {
	case len(s) == 2:
		r.H, r.W, r.C = s[0], s[1], 1
	case len(s) == 3 && s[2] >= 1 && s[2] <= 4:
		r.H, r.W, r.C = s[0], s[1], s[2]
	case len(s) == 3 && s[0] == 1:
		r.H, r.W, r.C = s[1], s[2], 1
	default:
		return r, h, sample.Badf("unsupported shape %v for a picture: save it as (height, width) or (height, width, channels), "+
			"or give the field the kind array", t.Shape)
	}
	h = Header{Format: NPY, Size: sample.Size{H: r.H, W: r.W}, Channels: 1, Bits: 8 * t.Type.Size(), Orientation: 1}
	if r.C >= 3 {
		h.Channels = 3
	}
	if err = h.checkSize(len(r.Pix)); err == nil && len(r.Pix) != r.H*r.Stride() {
		err = sample.Badf("an array of shape %v and type %s cannot have %d bytes", t.Shape, t.Type, len(r.Pix))
	}
	return r, h, err
}
