package produce

import (
	"encoding/binary"

	"github.com/shardfeed/shardfeed/daemon/wire"
	"github.com/shardfeed/shardfeed/ops"
	"github.com/shardfeed/shardfeed/ops/sample"
)

const (
	fieldAlignment = 64
	maxSlotBytes   = 1 << 40 // keeps the arithmetic from overflowing; free memory sets the real limit
)

// slotLayout places a batch's fields in a slot: the plan's outputs, then index and valid.
type slotLayout struct {
	fields   []wire.Field
	rowBytes []int // by field
	bytes    int
}

func newSlotLayout(outputs []ops.Output, rows int) (slotLayout, error) {
	var l slotLayout
	own := []ops.Output{{Name: "index", Type: sample.Int64}, {Name: "valid", Type: sample.Bool}}
	for _, out := range append(outputs[:len(outputs):len(outputs)], own...) {
		field := wire.Field{Name: out.Name, DType: out.Type.String(), Shape: append([]int{}, out.Shape...), Offset: l.bytes}
		size := out.Shape.Elements() * out.Type.Size()
		if out.Text {
			field.DType, field.Shape, size = wire.TextType, []int{}, 0
		}
		if size > (maxSlotBytes-l.bytes)/rows {
			return l, wire.Errorf(wire.SpecError, "a batch cannot fit in memory: %d rows of %s, of the shape %v, take %.0f GiB; "+
				"lower batch_size or the size", rows, out.Name, out.Shape, float64(size)*float64(rows)/(1<<30))
		}
		l.fields, l.rowBytes = append(l.fields, field), append(l.rowBytes, size)
		l.bytes += (size*rows + fieldAlignment - 1) &^ (fieldAlignment - 1)
	}
	return l, nil
}

func (l *slotLayout) outputs() int { return len(l.fields) - 2 }

func (l *slotLayout) cell(slot []byte, field, row int) []byte {
	size := l.rowBytes[field]
	return slot[l.fields[field].Offset+row*size:][:size:size]
}

// row appends where each output of a row goes.
func (l *slotLayout) row(dst [][]byte, slot []byte, row int) [][]byte {
	for field := range l.outputs() {
		dst = append(dst, l.cell(slot, field, row))
	}
	return dst
}

func (l *slotLayout) mark(slot []byte, row, index int, valid bool) {
	binary.LittleEndian.PutUint64(l.cell(slot, l.outputs(), row), uint64(index))
	flag := l.cell(slot, l.outputs()+1, row)
	if flag[0] = 0; valid {
		flag[0] = 1
	}
}
