package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset/record"
)

// cursor reads a small column row by row, while listing.
type cursor struct {
	column *pq.Column
	dtype  sample.DType // 0 if the values are no numbers
	values pq.ValueReader
	buffer [256]pq.Value
	unread []pq.Value
	row    []pq.Value
	tensor sample.Tensor
}

func newCursor(column *pq.Column, chunk pq.ColumnChunk) *cursor {
	return &cursor{column: column, dtype: dtypeOf(column), values: pq.NewColumnChunkValueReader(chunk)}
}

func dtypeOf(column *pq.Column) sample.DType {
	switch t := logical(column).(type) {
	case *format.IntType:
		name := "int" + strconv.Itoa(int(t.BitWidth))
		if !t.IsSigned {
			name = "u" + name
		}
		dtype, _ := sample.ParseDType(name)
		return dtype
	case *format.Float16Type:
		return sample.Float16
	case *format.DecimalType:
		return 0
	}
	return map[pq.Kind]sample.DType{
		pq.Boolean: sample.Bool, pq.Int32: sample.Int32, pq.Int64: sample.Int64, pq.Float: sample.Float32, pq.Double: sample.Float64,
	}[column.Type().Kind()]
}

// next reads a row's values. Strings last until the next call.
func (c *cursor) next() error {
	lists := c.column.MaxRepetitionLevel() > 0
	for c.row = c.row[:0]; len(c.row) == 0 || lists; {
		if len(c.unread) == 0 {
			n, err := c.values.ReadValues(c.buffer[:])
			if c.unread = c.buffer[:n]; n == 0 && errors.Is(err, io.EOF) && len(c.row) > 0 {
				return nil
			} else if n == 0 {
				return fmt.Errorf("it is damaged (%w); copy the file again", errors.Join(err, io.ErrNoProgress))
			}
		}
		if len(c.row) > 0 && c.unread[0].RepetitionLevel() == 0 {
			return nil
		}
		if c.row, c.unread = append(c.row, c.unread[0]), c.unread[1:]; len(c.row) > record.MaxValue/8 {
			return fmt.Errorf("it has more than %d values; store it as the bytes of an .npy file", record.MaxValue/8)
		}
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
		return fmt.Errorf("values of type %s are unsupported for the kind %s; convert them", c.column.Type(), f.Kind)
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
	case f.Numbered && v.Kind() == pq.Int64:
		rows.Number(number, v.Int64())
	case f.Numbered && v.Kind() == pq.Int32:
		rows.Number(number, int64(v.Int32()))
	default:
		rows.Label(number, v.String())
	}
	return nil
}

// gather turns the row into a tensor, and reports whether its lists are even.
func (c *cursor) gather() bool {
	t, depth := &c.tensor, c.column.MaxRepetitionLevel()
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
