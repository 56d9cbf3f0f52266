package tfrecord

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset/record"
)

// The numbers of fields in example.proto and feature.proto. An Example reads as a SequenceExample with no lists.
const (
	featuresField = 1
	listsField    = 2
	itemField     = 1 // of a map or a list
	keyField      = 1
	valueField    = 2
	bytesField    = 1
	floatsField   = 2
	intsField     = 3
)

const (
	maxName = 1 << 10
	// maxValues bounds one feature, whose values take more memory than they do bytes.
	maxValues = 1 << 24
)

var (
	errMalformed = sample.Badf("the record is no Example or SequenceExample")
	errTooMany   = sample.Badf("a feature has more than %d values", maxValues)
)

// message steps through a protocol buffer's fields without reading their content, so a picture costs nothing to pass.
type message struct {
	w         *record.Window
	at, end   int64
	malformed bool

	number protowire.Number
	kind   protowire.Type
	body   span // the content of a field with a length, or the bytes of a number
	value  uint64
}

func open(w *record.Window, s span) message {
	return message{w: w, at: s.offset, end: s.offset + s.length}
}

func (m *message) next() bool {
	if m.at == m.end || m.malformed {
		return false
	}
	m.malformed = true
	head := m.w.Peek(m.at, int(min(m.end-m.at, 2*binary.MaxVarintLen64)))
	var tag, size int
	if m.number, m.kind, tag = protowire.ConsumeTag(head); tag < 0 {
		return false
	}
	m.body.offset = m.at + int64(tag)
	switch m.kind {
	case protowire.VarintType, protowire.BytesType:
		m.value, size = protowire.ConsumeVarint(head[tag:])
	case protowire.Fixed32Type:
		size = 4
	case protowire.Fixed64Type:
		size = 8
	default:
		return false
	}
	length := uint64(size)
	if m.kind == protowire.BytesType {
		m.body.offset, length = m.body.offset+int64(size), m.value
	}
	if size < 0 || length > uint64(m.end-m.body.offset) {
		return false
	}
	m.body.length = int64(length)
	m.at, m.malformed = m.body.offset+m.body.length, false
	return true
}

// holds reports whether the current field has that number, and a length.
func (m *message) holds(number protowire.Number) bool {
	return m.number == number && m.kind == protowire.BytesType
}

// feature is a Feature or a FeatureList.
type feature struct {
	span
	found, list bool
}

// eachFeature visits a record's features. The name lasts only until the window is used.
func eachFeature(w *record.Window, data span, visit func(name []byte, f feature)) error {
	example := open(w, data)
	for example.next() {
		if !example.holds(featuresField) && !example.holds(listsField) {
			continue
		}
		entries := open(w, example.body)
		for entries.next() {
			if !entries.holds(itemField) {
				return errMalformed
			}
			key, f := span{offset: entries.body.offset}, feature{found: true, list: example.number == listsField}
			entry := open(w, entries.body)
			for entry.next() {
				if entry.holds(keyField) {
					key = entry.body
				} else if entry.holds(valueField) {
					f.span = entry.body
				}
			}
			if entry.malformed {
				return errMalformed
			} else if key.length <= maxName {
				visit(key.in(w), f)
			}
		}
		example.malformed = entries.malformed
	}
	return example.err()
}

func (m *message) err() error {
	if m.malformed {
		return errMalformed
	}
	return nil
}

// values is what a feature holds: strings, or numbers of one type.
type values struct {
	strings []span
	numbers sample.Tensor
}

// read replaces v with a feature's values. The numbers of a list have a row for each step.
func (v *values) read(w *record.Window, f feature) error {
	v.strings, v.numbers = v.strings[:0], sample.Tensor{Shape: v.numbers.Shape[:0], Bytes: v.numbers.Bytes[:0]}
	if !f.list {
		err := v.add(w, f.span)
		v.numbers.Shape = append(v.numbers.Shape, v.count())
		return err
	}
	steps, width := 0, 0
	list := open(w, f.span)
	for list.next() {
		if !list.holds(itemField) {
			continue
		}
		if err := v.add(w, list.body); err != nil {
			return err
		}
		if steps++; steps == 1 {
			width = v.count()
		} else if v.count() != steps*width {
			return sample.Badf("the steps of a feature list differ in length")
		}
	}
	v.numbers.Shape = append(v.numbers.Shape, steps, width)
	return list.err()
}

func (v *values) count() int { return len(v.numbers.Bytes) / max(1, v.numbers.Type.Size()) }

// add appends the values of a Feature.
func (v *values) add(w *record.Window, s span) error {
	choice := open(w, s)
	for choice.next() {
		dtype := sample.Float32
		switch {
		case choice.holds(intsField):
			dtype = sample.Int64
		case choice.holds(bytesField):
			dtype = 0
		case !choice.holds(floatsField):
			continue
		}
		if v.numbers.Type != dtype && (len(v.strings) > 0 || v.count() > 0) {
			return sample.Badf("a feature has values of different types")
		}
		v.numbers.Type = dtype
		list := open(w, choice.body)
		for list.next() {
			if list.number != itemField {
				continue
			}
			if err := v.addItem(w, list.body); err != nil {
				return err
			}
		}
		choice.malformed = list.malformed
	}
	return choice.err()
}

// addItem takes a string, or numbers, whether one or many packed.
func (v *values) addItem(w *record.Window, item span) error {
	n := &v.numbers
	switch n.Type {
	case sample.Float32:
		if item.length%4 != 0 {
			return errMalformed
		}
		n.Bytes = append(n.Bytes, item.in(w)...)
	case sample.Int64:
		for packed := item.in(w); len(packed) > 0 && len(n.Bytes) <= 8*maxValues; {
			value, size := protowire.ConsumeVarint(packed)
			if size < 0 {
				return errMalformed
			}
			n.Bytes, packed = binary.LittleEndian.AppendUint64(n.Bytes, value), packed[size:]
		}
	default:
		v.strings = append(v.strings, item)
	}
	if len(v.strings)+v.count() > maxValues {
		return errTooMany
	}
	return nil
}
