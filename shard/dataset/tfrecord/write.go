package tfrecord

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
)

// aboutFeature holds an About as JSON, in the first record of each file that export writes.
const aboutFeature = "shardfeed/about"

// About says what features mean, which their tensors do not show.
type About struct {
	Fields  []Described `json:"fields"`
	Classes []string    `json:"classes,omitempty"`
}

// Described is a feature that reads back as the field of the same name.
type Described struct {
	Name string  `json:"name"`
	Kind string  `json:"kind"`
	Time bool    `json:"time,omitempty"`
	Type string  `json:"dtype,omitempty"`
	Fill float64 `json:"fill,omitempty"`
	Area bool    `json:"area,omitempty"`
}

func (a *About) fields() ([]dataset.Mapped, error) {
	var fields []dataset.Mapped
	for _, d := range a.Fields {
		f := sample.Field{Name: d.Name, Kind: sample.Boxes, Fill: d.Fill, Area: d.Area}
		if d.Kind == sample.PerBox.String() {
			f.Kind = sample.PerBox
		}
		if f.Type, _ = sample.ParseDType(d.Type); d.Kind != f.Kind.String() || f.Type == 0 {
			mapped, err := dataset.Mapping{d.Name: {From: d.Name, Kind: d.Kind, Time: d.Time}}.Resolve()
			if err != nil {
				return nil, fmt.Errorf("the feature %s: %w", aboutFeature, err)
			}
			f = mapped[0].Field
		}
		f.Listed = f.Kind == sample.Label || f.Kind >= sample.Boxes
		fields = append(fields, dataset.Mapped{Field: f, From: d.Name})
	}
	return fields, nil
}

// Example builds a record whose features are serialized tensors. The zero value is empty.
type Example struct{ entries, head []byte }

// Reset empties the record.
func (e *Example) Reset() { e.entries = e.entries[:0] }

// Tensor adds a feature of numbers.
func (e *Example) Tensor(name string, t sample.Tensor) {
	e.add(name, slices.Index(dtypes, t.Type), t.Shape, contentField, t.Bytes)
}

// Strings adds a feature of strings, as many as the shape has elements.
func (e *Example) Strings(name string, shape sample.Shape, strings ...[]byte) {
	e.add(name, stringType, shape, stringField, strings...)
}

// Describe adds the feature that lets the source read the others with no mapping.
func (e *Example) Describe(a About) error {
	text, err := json.Marshal(a)
	e.Strings(aboutFeature, nil, text)
	return err
}

// add works out the lengths first, so that the content is copied once.
func (e *Example) add(name string, dtype int, shape sample.Shape, field protowire.Number, parts ...[]byte) {
	var axes []byte
	for _, length := range shape {
		axes = protowire.AppendVarint(append(begin(axes, axisField, 1+protowire.SizeVarint(uint64(length))), sizeField<<3), uint64(length))
	}
	e.head = append(begin(append(e.head[:0], dtypeField<<3, byte(dtype)), shapeField, len(axes)), axes...)
	tensor := len(e.head)
	for _, part := range parts {
		tensor += nested(len(part))
	}
	b := begin(e.entries, itemField, nested(len(name))+nested(nested(nested(tensor))))
	b = append(begin(b, keyField, len(name)), name...)
	b = begin(begin(begin(b, valueField, nested(nested(tensor))), bytesField, nested(tensor)), itemField, tensor)
	b = append(b, e.head...)
	for _, part := range parts {
		b = append(begin(b, field, len(part)), part...)
	}
	e.entries = b
}

// begin appends the tag and length of a field, and nested returns its size with them.
func begin(b []byte, field protowire.Number, length int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, field, protowire.BytesType), uint64(length))
}

func nested(length int) int { return 1 + protowire.SizeBytes(length) }

// AppendRecord appends the framed record, unless the source could not read it back.
func (e *Example) AppendRecord(dst []byte) ([]byte, error) {
	length := nested(len(e.entries))
	if length > dataset.MaxRecord-sumSize {
		return dst, fmt.Errorf("its record would have %d bytes, and the limit is %d; shrink it, or end the ops with reencode", length, dataset.MaxRecord)
	}
	start := len(dst)
	dst = binary.LittleEndian.AppendUint64(dst, uint64(length))
	dst = binary.LittleEndian.AppendUint32(dst, checksum(dst[start:]))
	dst = append(begin(dst, featuresField, len(e.entries)), e.entries...)
	return binary.LittleEndian.AppendUint32(dst, checksum(dst[start+headerSize:])), nil
}
