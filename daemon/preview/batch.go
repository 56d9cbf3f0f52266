// Package preview draws a contact sheet of a batch, so that a person can see whether a spec does what they meant.
package preview

import (
	"context"
	"slices"
	"strings"

	"github.com/shardfeed/shardfeed/daemon/produce"
	"github.com/shardfeed/shardfeed/daemon/spec"
	"github.com/shardfeed/shardfeed/daemon/wire"
	"github.com/shardfeed/shardfeed/ops"
	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
)

// Batch is a batch, with what its fields mean.
type Batch struct {
	wire.Batch
	listing *dataset.Listing
	fields  []*field
}

// field is one delivered field. Its Field is the source's, and has no Kind if the ops derive it.
type field struct {
	sample.Field
	name, view string
	rows       sample.Tensor // with the shape of one
}

// Visible returns the spec with images left as bytes, channels last. Its order and random draws are the same.
func Visible(s *spec.Spec) *spec.Spec {
	plain := func(steps []ops.Step) []ops.Step {
		return slices.DeleteFunc(slices.Clone(steps), func(step ops.Step) bool { return step.Name == "normalize" })
	}
	v := *s
	v.Layout, v.Ops, v.Views = sample.ChannelsLast, plain(s.Ops), slices.Clone(s.Views)
	for k := range v.Views {
		v.Views[k].Ops = plain(v.Views[k].Ops)
	}
	return &v
}

// Take makes the first batch of an epoch from the feed of Visible(s). It is valid while the feed is open.
func Take(ctx context.Context, feed *produce.Feed, s *spec.Spec, epoch int) (*Batch, error) {
	info, err := feed.Describe(1, wire.Position{Epoch: epoch})
	if err != nil {
		return nil, err
	}
	cursor, err := feed.Start(0, 1, wire.Position{Epoch: epoch}, 0)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, cursor.Close)
	b, slot := &Batch{listing: feed.Listing()}, make([]byte, info.SlotBytes)
	b.Batch, err = cursor.Fill(slot)()
	if stop() {
		cursor.Close()
	}
	for _, f := range info.Fields {
		dtype, _ := sample.ParseDType(f.DType) // Text has none.
		about, view := b.explain(f.Name, s.Views)
		b.fields = append(b.fields, &field{about, f.Name, view, sample.Tensor{Type: dtype, Shape: f.Shape, Bytes: slot[f.Offset:]}})
	}
	return b, err
}

// explain finds the source's field behind a delivered one, and its view. A view's bare name is the main picture.
func (b *Batch) explain(name string, views []ops.View) (about sample.Field, view string) {
	fields := b.listing.Fields()
	for _, v := range views {
		if name == v.Name {
			return fields[slices.IndexFunc(fields, func(f sample.Field) bool { return f.Kind.Spatial() })], name
		}
		if rest, ok := strings.CutPrefix(name, v.Name+"/"); ok {
			name, view = rest, v.Name
			break
		}
	}
	if k := slices.IndexFunc(fields, func(f sample.Field) bool { return f.Name == name }); k >= 0 {
		return fields[k], view
	}
	return sample.Field{Name: name}, view
}

// find returns the first field of a view that is the wanted one, or nil.
func (b *Batch) find(view string, wanted func(*field) bool) *field {
	for _, f := range b.fields {
		if f.view == view && wanted(f) {
			return f
		}
	}
	return nil
}

func named(name string) func(*field) bool { return func(f *field) bool { return f.Name == name } }

func ofKind(kind sample.Kind) func(*field) bool { return func(f *field) bool { return f.Kind == kind } }

// axes returns how many of the field's last axes make one picture, one set of boxes or one number.
func (f *field) axes() int {
	switch f.Kind {
	case sample.Image:
		return 3
	case sample.Mask, sample.Depth, sample.Matte, sample.Boxes:
		return 2
	case sample.PerBox:
		return 1
	default:
		return 0
	}
}

// shape is that of one piece.
func (f *field) shape() sample.Shape { return f.rows.Shape[len(f.rows.Shape)-f.axes():] }

// pieces returns how many a row has: one for each frame, crop and draw of a view.
func (f *field) pieces() int { return f.rows.Shape[:len(f.rows.Shape)-f.axes()].Elements() }

// place is piece k of n in a row. A field with fewer pieces shares each of them among its neighbours.
type place struct{ row, k, n int }

func (f *field) piece(at place) []byte {
	size := f.shape().Elements() * f.rows.Type.Size()
	return f.rows.Bytes[(at.row*f.pieces()+at.k*f.pieces()/at.n)*size:][:size]
}

// integer returns element i of a piece of a field that holds whole numbers.
func (f *field) integer(at place, i int) int64 {
	switch piece := f.piece(at); f.rows.Type {
	case sample.Int64:
		return sample.View[int64](piece)[i]
	case sample.Int32:
		return int64(sample.View[int32](piece)[i])
	default:
		return int64(piece[i])
	}
}
