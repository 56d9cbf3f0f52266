package export

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/shardfeed/shardfeed/daemon/wire"
	"github.com/shardfeed/shardfeed/ops"
	"github.com/shardfeed/shardfeed/ops/codec"
	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/tfrecord"
)

// keyFeature tells which sample a record was made from.
const keyFeature = "shardfeed/key"

// feature is a delivered field.
type feature struct {
	wire.Field
	dtype   sample.DType // 0 for text
	quality int
}

// features is how rows become records.
type features struct {
	listing      *dataset.Listing
	written      []feature
	index, valid feature
	about        tfrecord.About
}

// axes is the rank of a field of each kind as sources deliver it, without time.
var axes = map[sample.Kind]int{sample.Image: 3, sample.Mask: 2, sample.Depth: 2, sample.Matte: 2, sample.Boxes: 2, sample.PerBox: 1}

func (j Job) features(l *dataset.Listing, fields []wire.Field) *features {
	all, outlines := &features{listing: l}, true
	for _, field := range fields {
		f := feature{Field: field}
		f.dtype, _ = sample.ParseDType(field.DType)
		switch field.Name {
		case "index":
			all.index = f
			continue
		case "valid":
			all.valid = f
			continue
		}
		k := slices.IndexFunc(l.Fields(), func(source sample.Field) bool { return source.Name == f.Name })
		if k >= 0 && f.Name != dataset.SourceIndex {
			d := j.describe(&f, l.Fields()[k])
			all.about.Fields = append(all.about.Fields, d)
			outlines = outlines && (d.Kind != sample.Array.String() || l.Fields()[k].Kind == sample.Array)
		} else if k < 0 && (strings.Contains(f.Name, "/") || j.isView(f.Name)) {
			all.about.Fields = append(all.about.Fields, tfrecord.Described{Name: f.Name, Kind: sample.Array.String()})
		}
		all.written = append(all.written, f)
	}
	// Boxes are no longer boxes without a picture to move with, nor their companions without them.
	has := func(kind sample.Kind) bool {
		return slices.ContainsFunc(all.about.Fields, func(d tfrecord.Described) bool { return d.Kind == kind.String() })
	}
	outlines = outlines && has(sample.Image) && has(sample.Boxes)
	for k, d := range all.about.Fields {
		if d.Type != "" && !outlines {
			all.about.Fields[k] = tfrecord.Described{Name: d.Name, Kind: sample.Array.String()}
		}
	}
	// The classes are those of the source's first label, if it has one.
	first := slices.IndexFunc(l.Fields(), func(f sample.Field) bool { return f.Kind == sample.Label && f.Name != dataset.SourceID })
	if first < 0 || slices.ContainsFunc(all.written, func(f feature) bool { return f.Name == l.Fields()[first].Name }) {
		all.about.Classes = l.Classes()
	}
	return all
}

// describe says how a field reads back: as its kind if it still has that kind's form, and otherwise as an array.
func (j Job) describe(f *feature, source sample.Field) tfrecord.Described {
	d := tfrecord.Described{Name: f.Name, Kind: source.Kind.String(), Time: source.Time}
	rank, fixed := axes[source.Kind]
	spare := len(f.Shape) - rank
	switch {
	case !fixed:
	case source.Kind == sample.Image && (f.dtype != sample.Uint8 || j.Spec.Layout != sample.ChannelsLast),
		spare > 1, spare > 0 && !source.Kind.Spatial(), j.isView(f.Name):
		d.Kind, d.Time = sample.Array.String(), false
	case source.Kind.Spatial():
		if d.Time = spare > 0; source.Kind == sample.Image {
			f.quality = j.quality
		}
	default:
		d.Type, d.Fill, d.Area = f.DType, source.Fill, source.Area
	}
	return d
}

func (j Job) isView(name string) bool {
	return slices.ContainsFunc(j.Spec.Views, func(v ops.View) bool { return v.Name == name })
}

type batch struct {
	wire.Batch
	*features
	slot []byte
}

func (b *batch) cell(f *feature, row int) []byte {
	size := sample.Shape(f.Shape).Elements() * f.dtype.Size()
	return b.slot[f.Offset+row*size:][:size]
}

// encoder is one goroutine's memory.
type encoder struct {
	example tfrecord.Example
	jpeg    codec.Decoder
	frames  [][]byte
}

// record appends a row's record, or nothing if the row is not valid. The first of a file also describes the features.
func (e *encoder) record(dst []byte, b *batch, row int, first bool) ([]byte, error) {
	if b.cell(&b.valid, row)[0] == 0 {
		return dst, nil
	}
	key := b.listing.AppendKey(nil, int(binary.LittleEndian.Uint64(b.cell(&b.index, row))))
	e.example.Reset()
	e.example.Strings(keyFeature, nil, key)
	var err error
	if first {
		err = e.example.Describe(b.about)
	}
	for k := 0; k < len(b.written) && err == nil; k++ {
		switch f := &b.written[k]; {
		case f.dtype == 0:
			e.example.Strings(f.Name, nil, []byte(b.Text[f.Name][row]))
		case f.quality > 0:
			err = e.addJPEG(f, b.cell(f, row))
		default:
			e.example.Tensor(f.Name, sample.Tensor{Type: f.dtype, Shape: f.Shape, Bytes: b.cell(f, row)})
		}
	}
	if err == nil {
		dst, err = e.example.AppendRecord(dst)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot export %q: %w", key, err)
	}
	return dst, nil
}

// addJPEG adds a string for a picture, or one for each frame.
func (e *encoder) addJPEG(f *feature, pixels []byte) (err error) {
	outer, size := sample.Shape(f.Shape[:len(f.Shape)-3]), f.Shape[len(f.Shape)-3:]
	e.frames = slices.Grow(e.frames[:0], outer.Elements())[:outer.Elements()]
	for t := range e.frames {
		plane := sample.Plane{H: size[0], W: size[1], C: size[2], Type: sample.Uint8}
		plane.Pix = pixels[t*plane.H*plane.Stride():][:plane.H*plane.Stride()]
		if e.frames[t], err = e.jpeg.EncodeJPEG(e.frames[t][:0], plane, f.quality); err != nil {
			return err
		}
		e.frames[t] = withoutIndex(e.frames[t])
	}
	e.example.Strings(f.Name, outer, e.frames...)
	return nil
}

// withoutIndex drops what EncodeJPEG appends for the cache. Tables may hold the end marker's bytes, but a scan cannot.
func withoutIndex(jpeg []byte) []byte {
	const startOfScan = 0xda
	at := 2
	for jpeg[at+1] != startOfScan {
		at += 2 + int(binary.BigEndian.Uint16(jpeg[at+2:]))
	}
	return jpeg[:at+bytes.Index(jpeg[at:], []byte("\xff\xd9"))+2]
}
