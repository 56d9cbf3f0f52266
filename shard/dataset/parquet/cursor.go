package parquet

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strconv"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset/record"
)

// cursor reads a small column row by row, while listing. It steps through the pages itself, since the library's reader
// fails on the empty ones that pyarrow may write, and believes any count.
type cursor struct {
	*chunk
	dtype sample.DType // 0 if the values are no numbers
	from  io.ReaderAt

	unread              []*page
	dictionary, current parsed
	place               int // in current
	row                 []pq.Value
	tensor              sample.Tensor
}

// parsed is a page in memory.
type parsed struct {
	pageIndex
	data []byte
}

func newCursor(dtype sample.DType, from io.ReaderAt, within *chunk) (*cursor, error) {
	c := &cursor{chunk: within, dtype: dtype, from: record.NewWindow(from, int(min(within.length, 1<<20)))}
	all, err := c.readHeaders(c.from)
	if c.unread = all.data; err == nil && all.dictionary != nil {
		c.dictionary, err = c.load(all.dictionary)
	}
	return c, err
}

func (c *cursor) load(p *page) (loaded parsed, err error) {
	stored := make([]byte, p.size)
	if _, err = c.from.ReadAt(stored, p.offset); err == nil {
		loaded.pageIndex, loaded.data, err = p.parse(stored)
	}
	return loaded, damaged(err)
}

func dtypeOf(file *pq.File, column *pq.Column) sample.DType {
	// The library's types lack Float16, so it is looked for in the footer.
	stored := slices.DeleteFunc(slices.Clone(file.Metadata().Schema), func(e format.SchemaElement) bool { return !e.Type.Valid })
	if k := column.Index(); k < len(stored) && widthOf(column.Type()) == 2 {
		if _, half := stored[k].LogicalType.Value.(*format.Float16Type); half {
			return sample.Float16
		}
	}
	switch t := logical(column).(type) {
	case *format.IntType:
		name := "int" + strconv.Itoa(int(t.BitWidth))
		if !t.IsSigned {
			name = "u" + name
		}
		dtype, _ := sample.ParseDType(name)
		return dtype
	case *format.DecimalType:
		return 0
	}
	return map[pq.Kind]sample.DType{
		pq.Boolean: sample.Bool, pq.Int32: sample.Int32, pq.Int64: sample.Int64, pq.Float: sample.Float32, pq.Double: sample.Float64,
	}[column.Type().Kind()]
}

// next reads a row's values.
func (c *cursor) next() (err error) {
	for c.row = c.row[:0]; len(c.row) == 0 || c.repeated > 0; c.place++ {
		if c.place == len(c.current.values) {
			if len(c.unread) == 0 {
				break
			} else if c.current, err = c.load(c.unread[0]); err != nil {
				return err
			}
			c.unread, c.place = c.unread[1:], 0
		}
		level := 0
		if c.repeated > 0 {
			if level = int(c.current.repetitions[c.place]); level == 0 && len(c.row) > 0 {
				break
			}
		}
		at, data, value := c.current.values[c.place], c.current.data, pq.NullValue()
		if at.length != null {
			if c.current.coded && int(at.start) >= len(c.dictionary.values) {
				return damaged(errDictionary)
			} else if c.current.coded {
				at, data = c.dictionary.values[at.start], c.dictionary.data
			}
			value = c.typ.Kind().Value(data[at.start:][:at.length])
		}
		if c.row = append(c.row, value.Level(level, 0, 0)); len(c.row) > record.MaxValue/8 {
			return fmt.Errorf("it has more than %d values; store it as the bytes of an .npy file", record.MaxValue/8)
		}
	}
	if len(c.row) == 0 {
		return damaged(errTooFewRows)
	}
	return nil
}

// describe gives a field the value of the next row.
func (c *cursor) describe(f *field, number int, rows *record.Rows) error {
	if err := c.next(); err != nil {
		return err
	}
	v := c.row[0]
	switch {
	case v.IsNull() && f.Kind == sample.Text:
		rows.Text(number, nil)
	case slices.ContainsFunc(c.row, pq.Value.IsNull):
		rows.Bad(number, "its "+f.Name+" is null or empty")
	case c.dtype == 0 && (v.Kind() != pq.ByteArray || f.Listed && f.Kind == sample.Array):
		return fmt.Errorf("values of type %s are unsupported for the kind %s; convert them", c.typ, f.Kind)
	case v.Kind() == pq.ByteArray && len(v.ByteArray()) > record.MaxValue:
		rows.Bad(number, fmt.Sprintf("its %s has more than %d bytes", f.Name, record.MaxValue))
	case f.Paths:
		rows.Refer(number, string(v.ByteArray()))
	case f.Kind == sample.Array:
		if c.gather() {
			rows.Tensor(number, c.tensor)
		} else {
			rows.Bad(number, "its "+f.Name+" has lists of different lengths")
		}
	case f.Kind == sample.Text:
		rows.Text(number, []byte(v.String()))
	case len(f.Classes) == 0:
		rows.Label(number, v.String())
	case v.Kind() == pq.Int64:
		rows.Number(number, v.Int64())
	case v.Kind() == pq.Int32:
		rows.Number(number, int64(v.Int32()))
	default:
		return fmt.Errorf("%.60q is no class number, though the first file's labels are; write all files alike", v)
	}
	return nil
}

// gather turns the row into a tensor, and reports whether its lists are even.
func (c *cursor) gather() bool {
	t, depth := &c.tensor, c.repeated
	t.Type, t.Shape, t.Bytes = c.dtype, t.Shape[:0], t.Bytes[:0]
	// A value's repetition level is the depth of the outermost list in which it begins an item.
	for level, outer := 1, 1; level <= depth; level++ {
		items := 0
		for _, v := range c.row {
			if v.RepetitionLevel() <= level {
				items++
			}
		}
		if items == 0 || len(c.row)%items != 0 || items%outer != 0 {
			return false
		}
		for i, v := range c.row {
			if (v.RepetitionLevel() <= level) != (i%(len(c.row)/items) == 0) {
				return false
			}
		}
		t.Shape, outer = append(t.Shape, items/outer), items
	}
	for _, v := range c.row {
		end := len(t.Bytes) + t.Type.Size()
		t.Bytes = binary.LittleEndian.AppendUint64(v.AppendBytes(t.Bytes), 0)[:end] // Narrow integers are stored as 32 bits.
	}
	return true
}
