package files

import (
	"context"
	"slices"

	"github.com/shardfeed/shardfeed/ops/codec"
	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
)

// reader reads whole files, and stacks the arrays that have a file for each frame.
type reader struct {
	table  *dataset.Table
	fields []*field
}

// NewReader implements dataset.ReaderConfig.
func (c *Config) NewReader(_ context.Context, t *dataset.Table) (dataset.Reader, error) {
	fields, err := c.resolve()
	return &reader{t, fields}, err
}

func (r *reader) Read(ctx context.Context, i, field, frame int, buf *[]byte) (data sample.Data, err error) {
	if f := r.fields[field]; f.timed && f.Kind == sample.Array {
		data.Tensor, err = r.stack(ctx, i, field, buf)
	} else {
		data.Encoded, err = r.table.ReadRange(ctx, r.table.Location(i, field, frame), buf)
	}
	return data, err
}

func (r *reader) stack(ctx context.Context, i, field int, buf *[]byte) (all sample.Tensor, err error) {
	var decoder codec.Decoder
	defer decoder.Close()
	var file []byte
	frames := r.table.Frames(i)
	*buf = (*buf)[:0]
	for frame := range frames {
		var one sample.Tensor
		if _, err = r.table.ReadRange(ctx, r.table.Location(i, field, frame), &file); err == nil {
			one, err = decoder.Tensor(sample.Data{Encoded: file})
		}
		switch {
		case sample.IsBad(err):
			return all, sample.Badf("frame %d: %w", frame, err)
		case err != nil:
			return all, err
		case len(one.Bytes)*frames > dataset.MaxRecord:
			return all, sample.Badf("its %d frames take more than the limit of %d bytes together", frames, dataset.MaxRecord)
		case frame == 0:
			all.Type, all.Shape = one.Type, append(sample.Shape{frames}, one.Shape...)
		case one.Type != all.Type || !slices.Equal(one.Shape, all.Shape[1:]):
			return all, sample.Badf("frame %d is %v of the shape %v, but frame 0 is %v of the shape %v", frame, one.Type, one.Shape, all.Type, all.Shape[1:])
		}
		*buf = append(*buf, one.Bytes...)
	}
	all.Bytes = *buf
	return all, nil
}

func (*reader) Close() error { return nil }
