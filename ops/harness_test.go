package ops_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"reflect"
	"slices"
	"strings"

	"github.com/shardfeed/shardfeed/ops"
	"github.com/shardfeed/shardfeed/ops/sample"
)

// The properties see the same cases in every run, unless -rapid.seed asks for others.
func init() { _ = flag.Set("rapid.seed", "1") }

// tester is a test of the standard library's or of rapid's.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// chain reads ops written as "resize size=[3,4] filter=bicubic; random_flip".
func chain(text string) (steps []ops.Step) {
	for written := range strings.SplitSeq(text, ";") {
		words := strings.Fields(written)
		if len(words) == 0 {
			continue
		}
		catalog := ops.Catalog()
		op := catalog[slices.IndexFunc(catalog, func(e ops.Entry) bool { return e.Name == words[0] })].New()
		var settings []string
		for _, field := range reflect.VisibleFields(reflect.TypeOf(op).Elem()) {
			if value := field.Tag.Get("default"); value != "" {
				settings = append(settings, field.Tag.Get("json")+"="+value)
			}
		}
		for _, setting := range append(settings, words[1:]...) {
			name, value, _ := strings.Cut(setting, "=")
			if !json.Valid([]byte(value)) {
				value = `"` + value + `"`
			}
			decoder := json.NewDecoder(strings.NewReader(`{"` + name + `":` + value + `}`))
			decoder.DisallowUnknownFields()
			if err := decoder.Decode(op); err != nil {
				panic(err)
			}
		}
		steps = append(steps, ops.Step{Name: words[0], Op: op})
	}
	return steps
}

// A datum is one field of a sample. Planes have the shape (T,H,W,C), with a T of 1 if they have no time axis.
type datum struct {
	sample.Field
	value sample.Tensor
}

// noise gives the bytes that testdata/make_expected.py gives for the same seed.
func noise(seed uint32, n int) []byte {
	levels := make([]byte, n)
	for i := range levels {
		seed = seed*1664525 + 1013904223
		levels[i] = byte(seed >> 24)
	}
	return levels
}

// planes makes a field of noise, named after its kind. With 0 frames it has no time axis.
func planes(kind sample.Kind, frames, h, w int) datum {
	shape := sample.Shape{max(frames, 1), h, w, 1}
	if kind == sample.Image {
		shape[3] = 3
	}
	value := sample.Tensor{Type: sample.Uint8, Shape: shape, Bytes: noise(uint32(kind), shape.Elements())}
	if kind == sample.Depth || kind == sample.Matte {
		floats := make([]float32, len(value.Bytes))
		for i, level := range value.Bytes {
			floats[i] = float32(level) / 255
		}
		value.Type, value.Bytes = sample.Float32, sample.Bytes(floats)
	}
	return datum{sample.Field{Name: kind.String(), Kind: kind, Time: frames > 0}, value}
}

func listed[T sample.Number](f sample.Field, t sample.DType, values []T, shape ...int) datum {
	f.Listed, f.Type = true, t
	return datum{f, sample.Tensor{Type: t, Shape: shape, Bytes: sample.Bytes(values)}}
}

// A load is a sample and what is asked of it.
type load struct {
	data    []datum
	ops     string
	views   []ops.View
	deliver []string
	layout  sample.Layout
	key     ops.Key
}

func (l load) config() ops.Config {
	c := ops.Config{Steps: chain(l.ops), Views: l.views, Deliver: l.deliver, Layout: l.layout, FirstFrames: 1}
	for _, d := range l.data {
		first := ops.Example{Type: d.value.Type, Shape: d.value.Shape}
		if d.Kind.Spatial() {
			first.Shape, c.FirstFrames = first.Shape[1:], max(c.FirstFrames, first.Shape[0])
		} else if d.Kind == sample.Boxes {
			c.MaxBoxes = first.Shape[0]
		}
		c.Fields, c.First = append(c.Fields, d.Field), append(c.First, first)
	}
	return c
}

func (l load) plan(t tester) *ops.Plan {
	t.Helper()
	plan, err := ops.NewPlan(l.config())
	if err != nil {
		t.Fatalf("%s: %v", l.ops, err)
	}
	return plan
}

// scratch is shared by all plans, as a worker's is.
var scratch = ops.NewScratch()

// input prepares only the fields and frames that the plan says it needs.
func (l load) input(t tester, plan *ops.Plan) *ops.Input {
	t.Helper()
	c := l.config()
	in := &ops.Input{
		Length: c.FirstFrames, Frames: plan.Frames(nil, l.key, c.FirstFrames),
		Values: make([][][]byte, len(l.data)), Listed: make([]sample.Tensor, len(l.data)),
	}
	needs, _ := ops.Needs(c.Fields, c.Deliver, c.Steps, c.Views)
	for _, field := range needs {
		d, frames := l.data[field], []int{0}
		switch {
		case d.Listed:
			in.Listed[field] = d.value
			continue
		case !d.Kind.Spatial():
			in.Values[field] = [][]byte{plan.PrepareTensor(d.value)}
			continue
		case d.Time:
			frames = in.Frames
		}
		for _, frame := range frames {
			shape := d.value.Shape
			plane := sample.Plane{H: shape[1], W: shape[2], C: shape[3], Type: d.value.Type, Pix: nth(d.value, frame)}
			value, err := plan.Prepare(scratch, field, plane)
			if err != nil {
				t.Fatalf("%s: %v", l.ops, err)
			}
			in.Values[field] = append(in.Values[field], value)
		}
	}
	return in
}

// nth returns the bytes at place i of the first axis.
func nth(t sample.Tensor, i int) []byte {
	size := len(t.Bytes) / t.Shape[0]
	return t.Bytes[i*size:][:size]
}

func emptyRow(plan *ops.Plan, junk byte) (row [][]byte) {
	for _, out := range plan.Outputs() {
		row = append(row, bytes.Repeat([]byte{junk}, out.Shape.Elements()*out.Type.Size()))
	}
	return row
}

// run returns a row by name. It runs twice, over different junk, so it fails if Run skips a byte or alters a value.
func (l load) run(t tester) map[string]sample.Tensor {
	t.Helper()
	plan := l.plan(t)
	in, rows := l.input(t, plan), [2][][]byte{emptyRow(plan, 0x11), emptyRow(plan, 0xee)}
	for _, row := range rows {
		if err := plan.Run(scratch, l.key, in, row, make([]string, len(row))); err != nil {
			t.Fatalf("%s: %v", l.ops, err)
		}
	}
	named := map[string]sample.Tensor{}
	for k, out := range plan.Outputs() {
		if !bytes.Equal(rows[0][k], rows[1][k]) {
			t.Fatalf("%s: %s differs between two runs", l.ops, out.Name)
		}
		named[out.Name] = sample.Tensor{Type: out.Type, Shape: out.Shape, Bytes: rows[0][k]}
	}
	return named
}

func int64s(t sample.Tensor) []int64     { return sample.View[int64](t.Bytes) }
func float32s(t sample.Tensor) []float32 { return sample.View[float32](t.Bytes) }
