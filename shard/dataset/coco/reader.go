package coco

import (
	"context"

	"github.com/shardfeed/shardfeed/ops/codec"
	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
)

// reader refuses a picture that was resized after it was annotated, since its boxes would lie in the wrong places.
type reader struct {
	table *dataset.Table
	exif  bool
}

// NewReader implements dataset.ReaderConfig.
func (c *Config) NewReader(_ context.Context, t *dataset.Table) (dataset.Reader, error) {
	return reader{t, c.Exif}, nil
}

func (r reader) Read(ctx context.Context, i, field, _ int, buf *[]byte) (data sample.Data, err error) {
	data.Encoded, err = r.table.ReadRange(ctx, r.table.Location(i, field, 0), buf)
	size, declared := r.table.DeclaredSize(i)
	if err != nil || !declared {
		return data, err
	}
	header, err := codec.Probe(data.Encoded)
	if err == nil && size != header.Size && (size != header.Upright() || !r.exif) {
		err = sample.Badf("it is %d wide and %d high, but its boxes were drawn on a picture %d wide and %d high; "+
			"use the original, or correct the annotations", header.Size.W, header.Size.H, size.W, size.H)
	}
	return data, err
}

func (reader) Close() error { return nil }
