package record

import (
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
)

// Rows notes the calls of a dataset.Builder that describe one file, so that files can be indexed side by side and
// their indexes kept. Raise indexVersion when the notes for some file change.
type Rows struct {
	notes []byte
	count int
}

const indexVersion = 2

type call byte

const (
	callSample call = iota
	callLocate
	callRefer
	callLabel
	callNumber
	callText
	callAxis
	callTensor
	callBad
	callSize
	callClass
)

func note[T string | []byte](r *Rows, c call, field int, x, y int64, data T) {
	r.notes = append(r.notes, byte(c))
	for _, v := range [...]int64{int64(field), x, y, int64(len(data))} {
		r.notes = binary.AppendVarint(r.notes, v)
	}
	r.notes = append(r.notes, data...)
}

// Len returns the number of samples so far.
func (r *Rows) Len() int { return r.count }

// Sample begins a sample. Its key is the file's name, a slash, and name, or its number in the file if name is empty.
func (r *Rows) Sample(name string) error {
	if r.count == dataset.MaxSamples {
		return fmt.Errorf("it has more than %d samples; split it", dataset.MaxSamples)
	}
	note(r, callSample, 0, int64(r.count), 0, name)
	r.count++
	return nil
}

// Locate gives a field, or its next frame, a range of the file.
func (r *Rows) Locate(field int, offset, length int64) {
	note(r, callLocate, field, offset, length, "")
}

// Refer gives a field another file, whose name starts from this one's folder.
func (r *Rows) Refer(field int, name string) { note(r, callRefer, field, 0, 0, name) }

// Label is as in dataset.Builder.
func (r *Rows) Label(field int, name string) { note(r, callLabel, field, 0, 0, name) }

// Number is as in dataset.Builder.
func (r *Rows) Number(field int, value int64) { note(r, callNumber, field, value, 0, "") }

// Text is as in dataset.Builder.
func (r *Rows) Text(field int, text []byte) { note(r, callText, field, 0, 0, text) }

// Tensor is as in dataset.Builder.
func (r *Rows) Tensor(field int, value sample.Tensor) {
	for _, length := range value.Shape {
		note(r, callAxis, field, int64(length), 0, "")
	}
	note(r, callTensor, field, int64(value.Type), 0, value.Bytes)
}

// Bad is as in dataset.Builder. Reasons should be few, since each is kept.
func (r *Rows) Bad(field int, reason string) { note(r, callBad, field, 0, 0, reason) }

// SetSize is as in dataset.Builder.
func (r *Rows) SetSize(size sample.Size) { note(r, callSize, 0, int64(size.H), int64(size.W), "") }

// Class names a class number. The first name stands.
func (r *Rows) Class(number int64, name []byte) { note(r, callClass, 0, number, 0, name) }

// replay makes the noted calls.
func (x *Indexer) replay(notes []byte, file File, flags int64) error {
	b, number := x.b, -1
	key := []byte(file.Rel + "/")
	folder, _ := Split(file.Path())
	var shape sample.Shape
	for prefix := len(key); len(notes) > 0; {
		c, v := call(notes[0]), [4]int64{}
		notes = notes[1:]
		for k := range v {
			var n int
			v[k], n = binary.Varint(notes)
			notes = notes[n:]
		}
		field, data := int(v[0]), notes[:v[3]]
		notes = notes[len(data):]
		switch c {
		case callSample:
			if number < 0 {
				number = b.File(file.Base, []byte(file.Rel), file.Info)
			}
			if key = append(key[:prefix], data...); len(data) == 0 {
				key = strconv.AppendInt(key, v[1], 10)
			}
			if err := b.Sample(key); err != nil {
				return err
			}
		case callLocate:
			b.Locate(field, dataset.Location{File: number, Offset: v[1] | flags, Length: v[2]})
		case callRefer:
			b.Locate(field, dataset.Location{File: b.Refer(folder, string(data)), Length: dataset.Whole})
		case callLabel:
			b.Label(field, string(data))
		case callNumber:
			b.Number(field, v[1])
		case callText:
			b.Text(field, data)
		case callAxis:
			shape = append(shape, int(v[1]))
		case callTensor:
			b.Tensor(field, sample.Tensor{Type: sample.DType(v[1]), Shape: shape, Bytes: data})
			shape = shape[:0]
		case callBad:
			b.Bad(field, string(data))
		case callSize:
			b.SetSize(sample.Size{H: int(v[1]), W: int(v[2])})
		case callClass:
			x.nameClass(v[1], data)
		}
	}
	return nil
}

// nameClass ignores numbers beyond a million, which are ids rather than classes.
func (x *Indexer) nameClass(number int64, name []byte) {
	if number < 0 || number >= 1<<20 {
		return
	}
	if missing := int(number) + 1 - len(x.classes); missing > 0 {
		x.classes = append(x.classes, make([]string, missing)...)
	}
	if x.classes[number] == "" {
		x.classes[number] = string(name)
	}
}
