package tfrecord

import (
	"context"
	"encoding/json"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/record"
)

// tensorHead holds all that precedes the content of a serialized tensor with four axes.
const tensorHead = 128

type reader struct {
	*record.Reader
	features []string // by field
}

// NewReader implements dataset.ReaderConfig.
func (c *Config) NewReader(_ context.Context, t *dataset.Table) (dataset.Reader, error) {
	r := &reader{Reader: record.NewReader(t, c.Path)}
	return r, json.Unmarshal(t.Extra(), &r.features)
}

// Read implements dataset.Reader. A picture is a view of its record.
func (r *reader) Read(ctx context.Context, i, field, frame int, buf *[]byte) (sample.Data, error) {
	f, at := &r.Fields()[field], r.Location(i, field, frame)
	if at.Offset&dense != 0 {
		at.Offset &^= dense
		return r.slice(ctx, at, frame, buf)
	}
	stored, err := r.Range(ctx, at, buf)
	if err != nil {
		return sample.Data{}, err
	}
	w := record.Over(stored)
	if hasFrames(f) {
		return single(w, span{0, at.Length})
	}
	if !intact(stored) {
		return sample.Data{}, errChecksum
	}
	var wanted feature
	if err := eachFeature(w, span{0, at.Length - sumSize}, func(name []byte, f feature) {
		if string(name) == r.features[field] {
			wanted = f
		}
	}); err != nil {
		return sample.Data{}, err
	}
	data, err := new(values).data(w, wanted)
	if err != nil || f.Kind != sample.Text {
		return data, err
	}
	if text, ok := asText(data); ok {
		return sample.Data{Encoded: text}, nil
	}
	return sample.Data{}, sample.Badf("its %s is not one value; give the field the kind array", f.Name)
}

// slice reads one frame of a serialized tensor.
func (r *reader) slice(ctx context.Context, at dataset.Location, frame int, buf *[]byte) (sample.Data, error) {
	head, err := r.Range(ctx, dataset.Location{File: at.File, Offset: at.Offset, Length: min(at.Length, tensorHead)}, buf)
	if err != nil {
		return sample.Data{}, err
	}
	t, err := readTensor(record.Over(head), span{0, at.Length})
	if err != nil {
		return sample.Data{}, err
	}
	if len(t.shape) == 0 || frame >= t.shape[0] {
		return sample.Data{}, sample.Badf("it has no frame %d", frame)
	}
	at.Length = t.content.length / int64(t.shape[0])
	at.Offset += t.content.offset + int64(frame)*at.Length
	pixels, err := r.Range(ctx, at, buf)
	return sample.Data{Tensor: sample.Tensor{Type: t.dtype, Shape: t.shape[1:], Bytes: pixels}}, err
}
