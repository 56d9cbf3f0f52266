package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/record"
)

// objects reads JSON Lines, or one JSON list of objects.
type objects struct {
	*lines
	parser  *json.Decoder
	inList  bool
	object  map[string]json.RawMessage
	pending bool // whether object is the first, and next has yet to return it

	path   string
	first  []string
	fields []dataset.Mapped
	seen   []bool // by field
}

func newObjects(r io.Reader, inList bool) (*objects, error) {
	o := &objects{lines: newLines(r), inList: inList, object: map[string]json.RawMessage{}, pending: true}
	if o.parser = json.NewDecoder(o.lines); inList {
		if _, err := o.parser.Token(); err != nil {
			return nil, err
		}
	}
	err := o.read()
	o.first = slices.Sorted(maps.Keys(o.object))
	return o, err
}

func (o *objects) read() error {
	o.nextRow()
	clear(o.object)
	var err error
	if !o.inList || o.parser.More() {
		err = o.parser.Decode(&o.object)
	} else if _, err = o.parser.Token(); err != nil {
		err = io.ErrUnexpectedEOF
	} else if _, err = o.parser.Token(); err == nil {
		return fmt.Errorf("line %d follows the end of the JSON list; write one object on each line", o.number)
	}
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the JSON is cut short at line %d; copy the file again", o.number)
	case errors.As(err, new(*json.SyntaxError)), errors.As(err, new(*json.UnmarshalTypeError)):
		return fmt.Errorf("line %d is no JSON object (%w); write one on each line, without comments, and null for NaN", o.number, err)
	}
	return err
}

func (o *objects) names() []string { return o.first }

// choose cannot refuse a key yet, since the first rows may merely lack it.
func (o *objects) choose(path string, fields []dataset.Mapped) error {
	o.path, o.fields, o.seen = path, fields, make([]bool, len(fields))
	return nil
}

func (o *objects) next(values []string) (line int, err error) {
	if !o.pending {
		err = o.read()
	}
	o.pending = false
	if field := slices.Index(o.seen, false); field >= 0 && errors.Is(err, io.EOF) {
		return 0, record.Unknown(o.fields[field], o.path, "key", o.first)
	} else if err != nil {
		return 0, err
	}
	for field, f := range o.fields {
		value, found := record.Member(o.object, f.From)
		if !found {
			keys := slices.Sorted(maps.Keys(o.object))
			if k, _ := findColumn(keys, f.From); k >= 0 {
				value, found = record.Member(o.object, keys[k])
			}
		}
		values[field], o.seen[field] = value, o.seen[field] || found
	}
	return o.number, nil
}
