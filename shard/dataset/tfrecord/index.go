package tfrecord

import (
	"slices"
	"strconv"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset/record"
)

// A field without frames is located at its whole record, whose checksum is verified when it is read. A record with
// frames is verified here instead, so that a frame can be read alone.
//
// dense marks the Offset of a serialized tensor whose first axis holds the frames.
const dense = 1 << 61

// indexer describes the records of one file.
type indexer struct {
	layout
	w        *record.Window
	rows     *record.Rows
	features []feature // by field, then objectFeatures
	values   values
	objects  objects
}

func index(w *record.Window, l layout, rows *record.Rows) error {
	if len(l.Classes) > 0 {
		if own, err := survey(w); err == nil && own.About != nil && !slices.Equal(own.About.Classes, l.Classes) {
			return record.ErrOtherClasses
		}
	}
	var names []string
	clips := false
	for _, f := range l.Fields {
		names, clips = append(names, f.From), clips || hasFrames(&f.Field)
	}
	if l.Objects > 0 {
		names = append(names, objectFeatures[:]...)
	}
	x := &indexer{layout: l, w: w, rows: rows, features: make([]feature, len(names))}
	return eachRecord(w, func(data span) error {
		if err := rows.Sample(""); err != nil {
			return err
		}
		clear(x.features)
		err := errChecksum
		if !clips || intact(w.Peek(data.offset, int(data.length+sumSize))) {
			err = eachFeature(w, data, func(name []byte, f feature) {
				for k := range names {
					if names[k] == string(name) {
						x.features[k] = f
					}
				}
			})
		}
		x.describe(data, err)
		return nil
	})
}

func hasFrames(f *sample.Field) bool { return f.Time && f.Kind.Spatial() }

// describe gives each field its value, or else the record's fault or its own.
func (x *indexer) describe(data span, fault error) {
	for k := range x.Fields {
		f, err := &x.Fields[k], fault
		switch {
		case err != nil:
		case x.Objects > 0 && k >= x.Objects:
			err = x.object(k)
		case !x.features[k].found:
			err = sample.Badf("it has no feature %s", f.From)
		case hasFrames(&f.Field):
			err = x.frames(k)
		case f.Listed:
			err = x.hold(k)
		default:
			x.rows.Locate(k, data.offset, data.length+sumSize)
		}
		if err != nil {
			x.rows.Bad(k, err.Error())
		}
	}
}

func (x *indexer) frames(field int) error {
	if err := x.values.read(x.w, x.features[field]); err != nil {
		return err
	}
	t := tensor{strings: x.values.strings}
	if !x.features[field].list {
		var err error
		if t, err = unwrap(x.w, &x.values); err != nil {
			return err
		}
	}
	if t.dtype == 0 {
		for _, frame := range t.strings {
			x.rows.Locate(field, frame.offset, frame.length)
		}
		return nil
	}
	if len(t.shape) < 3 || len(t.shape) > 4 || t.content.length == 0 || t.shape[0] > maxValues {
		return sample.Badf("its %s is no tensor of (frames, height, width) or (frames, height, width, channels)", x.Fields[field].Name)
	}
	for range t.shape[0] {
		x.rows.Locate(field, x.values.strings[0].offset|dense, x.values.strings[0].length)
	}
	return nil
}

// hold gives a Listed field its value: a label, or the boxes and their companions that export wrote.
func (x *indexer) hold(field int) error {
	f := &x.Fields[field]
	if x.features[field].length > record.MaxValue {
		return sample.Badf("its %s has more than %d bytes", f.Name, record.MaxValue)
	}
	data, err := x.values.data(x.w, x.features[field])
	if err != nil {
		return err
	}
	t := data.Tensor
	if f.Kind != sample.Label {
		want := []int{4}
		if f.Kind == sample.PerBox {
			want = nil
		}
		if t.Type != f.Type || len(t.Shape) == 0 || !slices.Equal(t.Shape[1:], want) {
			return sample.Badf("its %s has another type or shape than in the first record", f.Name)
		}
		x.rows.Tensor(field, t)
		return nil
	}
	text, ok := asText(data)
	if !ok {
		return sample.Badf("its %s is not one value; give the field the kind array", f.Name)
	}
	if len(x.Classes) == 0 {
		x.rows.Label(field, string(text))
		return nil
	}
	number, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return sample.Badf("its %s is no class number", f.Name)
	}
	x.rows.Number(field, number)
	return nil
}

// asText returns a string as it is, and spells out a single number.
func asText(d sample.Data) (text []byte, ok bool) {
	t := d.Tensor
	if t.Type == 0 || len(t.Bytes) != t.Type.Size() {
		return d.Encoded, t.Type == 0
	}
	var word [1]uint64
	b := sample.Bytes(word[:])
	copy(b, t.Bytes)
	switch spare := 64 - 8*t.Type.Size(); t.Type {
	case sample.Float32:
		return strconv.AppendFloat(nil, float64(sample.View[float32](b)[0]), 'f', -1, 32), true
	case sample.Float64:
		return strconv.AppendFloat(nil, sample.View[float64](b)[0], 'f', -1, 64), true
	case sample.Int8, sample.Int16, sample.Int32, sample.Int64:
		return strconv.AppendInt(nil, int64(word[0])<<spare>>spare, 10), true
	default:
		return strconv.AppendUint(nil, word[0], 10), t.Type != sample.Float16 && t.Type != sample.BFloat16
	}
}
