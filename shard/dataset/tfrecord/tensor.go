package tfrecord

import (
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/record"
)

// The numbers of fields in tensor.proto and tensor_shape.proto.
const (
	dtypeField   = 1
	shapeField   = 2
	contentField = 4
	stringField  = 8
	axisField    = 2
	sizeField    = 1
)

const (
	stringType = 7
	maxAxes    = 32
)

// dtypes is indexed by TensorFlow's DataType.
var dtypes = []sample.DType{
	1: sample.Float32, 2: sample.Float64, 3: sample.Int32, 4: sample.Uint8, 5: sample.Int16, 6: sample.Int8, 9: sample.Int64,
	10: sample.Bool, 14: sample.BFloat16, 17: sample.Uint16, 19: sample.Float16, 22: sample.Uint32, 23: sample.Uint64,
}

// tensor is what tf.io.serialize_tensor wrote: strings if it has no type, or else numbers.
type tensor struct {
	dtype   sample.DType
	shape   sample.Shape
	content span
	strings []span
}

// isTensor looks for the type and the shape, which come first. No picture or text begins so.
func isTensor(w *record.Window, s span) bool {
	head := w.Peek(s.offset, int(min(s.length, 3)))
	return len(head) == 3 && head[0] == dtypeField<<3 && head[2] == shapeField<<3|byte(protowire.BytesType)
}

func readTensor(w *record.Window, s span) (t tensor, err error) {
	var code uint64
	m := open(w, s)
	for m.next() {
		switch {
		case m.number == dtypeField && m.kind == protowire.VarintType:
			code = m.value
		case m.holds(shapeField):
			t.shape, m.malformed = readShape(w, m.body)
		case m.holds(contentField):
			t.content = m.body
		case m.holds(stringField) && len(t.strings) <= maxValues:
			t.strings = append(t.strings, m.body)
		}
	}
	if code < uint64(len(dtypes)) {
		t.dtype = dtypes[code]
	}
	elements := 1.0 // A float cannot overflow.
	for _, length := range t.shape {
		elements *= float64(length)
	}
	switch {
	case m.malformed:
		return t, sample.Badf("a serialized tensor is damaged")
	case code == stringType && elements == float64(len(t.strings)):
		return t, nil
	case t.dtype == 0 || elements*float64(t.dtype.Size()) != float64(t.content.length):
		return t, sample.Badf("unsupported serialized tensor: write real numbers or strings with tf.io.serialize_tensor")
	}
	return t, nil
}

func readShape(w *record.Window, s span) (shape sample.Shape, malformed bool) {
	axes := open(w, s)
	for axes.next() {
		if !axes.holds(axisField) {
			continue
		}
		var length uint64
		axis := open(w, axes.body)
		for axis.next() {
			if axis.number == sizeField && axis.kind == protowire.VarintType {
				length = axis.value
			}
		}
		if axis.malformed || length > dataset.MaxRecord || len(shape) == maxAxes {
			return nil, true
		}
		shape = append(shape, int(length))
	}
	return shape, axes.malformed
}

// unwrap returns a feature's strings, or those of the one serialized tensor that it holds.
func unwrap(w *record.Window, v *values) (tensor, error) {
	if len(v.strings) == 1 && isTensor(w, v.strings[0]) {
		return readTensor(w, v.strings[0])
	}
	return tensor{strings: v.strings}, nil
}

// data returns a feature as one value: its numbers, a serialized tensor or a stack of them, or a file's bytes.
// It may be a view of the window or of v.
func (v *values) data(w *record.Window, f feature) (sample.Data, error) {
	if err := v.read(w, f); err != nil || v.numbers.Type != 0 {
		return sample.Data{Tensor: v.numbers}, err
	}
	if len(v.strings) == 0 {
		return sample.Data{}, sample.Badf("a feature is empty")
	}
	if len(v.strings) == 1 && !f.list {
		return single(w, v.strings[0])
	}
	var stack sample.Tensor
	for k, s := range v.strings {
		step, err := single(w, s)
		if err != nil {
			return step, err
		}
		if t := step.Tensor; t.Type == 0 || k > 0 && (t.Type != stack.Type || !slices.Equal(t.Shape, stack.Shape)) {
			return step, errSeveral
		}
		stack = sample.Tensor{Type: step.Tensor.Type, Shape: step.Tensor.Shape, Bytes: append(stack.Bytes, step.Tensor.Bytes...)}
	}
	stack.Shape = slices.Insert(stack.Shape, 0, len(v.strings))
	return sample.Data{Tensor: stack}, nil
}

var errSeveral = sample.Badf("a feature has several strings where one belongs; if they are frames, give the field `time: true`")

// single interprets one string of a feature.
func single(w *record.Window, s span) (sample.Data, error) {
	if !isTensor(w, s) {
		return sample.Data{Encoded: s.in(w)}, nil
	}
	switch t, err := readTensor(w, s); {
	case err != nil:
		return sample.Data{}, err
	case t.dtype != 0:
		return sample.Data{Tensor: sample.Tensor{Type: t.dtype, Shape: t.shape, Bytes: t.content.in(w)}}, nil
	case len(t.strings) != 1:
		return sample.Data{}, errSeveral
	default:
		return sample.Data{Encoded: t.strings[0].in(w)}, nil
	}
}
