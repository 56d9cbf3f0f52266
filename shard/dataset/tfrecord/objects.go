package tfrecord

import (
	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/record"
)

// The features of the Object Detection API's records. Corners are fractions of the picture.
const (
	xmin = iota
	ymin
	xmax
	ymax
	classes
	areas
	crowds
	width
	height
	classNames
)

var objectFeatures = [...]string{
	xmin: "image/object/bbox/xmin", ymin: "image/object/bbox/ymin", xmax: "image/object/bbox/xmax", ymax: "image/object/bbox/ymax",
	classes: "image/object/class/label", areas: "image/object/area", crowds: "image/object/is_crowd",
	width: "image/width", height: "image/height", classNames: "image/object/class/text",
}

// objectFields are those of the coco source.
var objectFields = []dataset.Mapped{
	{Field: sample.Field{Name: "boxes", Kind: sample.Boxes, Listed: true, Type: sample.Float32}},
	{Field: sample.Field{Name: "classes", Kind: sample.PerBox, Listed: true, Type: sample.Int64, Fill: -1}},
	{Field: sample.Field{Name: "areas", Kind: sample.PerBox, Listed: true, Type: sample.Float32, Fill: -1, Area: true}},
	{Field: sample.Field{Name: "is_crowds", Kind: sample.PerBox, Listed: true, Type: sample.Int64}},
}

// objects is one record's share of objectFields.
type objects struct {
	values  [len(objectFeatures)]values
	tensors []sample.Tensor
	err     error
}

// object gives one of objectFields its value. They come in order.
func (x *indexer) object(field int) error {
	o := &x.objects
	if field == x.Objects {
		o.err = x.readObjects()
	}
	if o.err == nil {
		x.rows.Tensor(field, o.tensors[field-x.Objects])
	}
	return o.err
}

func (x *indexer) readObjects() error {
	v := &x.objects.values
	for k, f := range x.features[len(x.Fields):] {
		if f.length > record.MaxValue {
			return sample.Badf("its %s has more than %d bytes", objectFeatures[k], record.MaxValue)
		}
		if err := v[k].read(x.w, f); err != nil {
			return err
		}
	}
	n := v[classes].count()
	for k := range classNames {
		want, dtype := n, sample.Int64
		if k == width || k == height {
			want = 1
		} else if k <= ymax || k == areas {
			dtype = sample.Float32
		}
		got := v[k].count()
		if got == 0 && (k == areas || k == crowds || n == 0) {
			continue
		}
		if got != want || v[k].numbers.Type != dtype {
			return sample.Badf("its %s is missing, or does not fit its other object features", objectFeatures[k])
		}
	}
	ints := func(k int) []int64 { return sample.View[int64](v[k].numbers.Bytes) }
	floats := func(k int) []float32 { return sample.View[float32](v[k].numbers.Bytes) }
	boxes, area, crowd := make([]float32, 4*n), make([]float32, n), make([]int64, n)
	for i := range n {
		box := boxes[4*i:]
		for corner := range 4 {
			box[corner] = float32(floats(corner)[i] * float32(ints(width + corner%2)[0])) // The conversion forbids a fused subtraction below.
		}
		if area[i] = (box[xmax] - box[xmin]) * (box[ymax] - box[ymin]); len(v[classNames].strings) == n && v[classNames].strings[i].length <= maxName {
			x.rows.Class(ints(classes)[i], v[classNames].strings[i].in(x.w))
		}
	}
	copy(area, floats(areas))
	copy(crowd, ints(crowds))
	if v[width].count() == 1 && v[height].count() == 1 {
		x.rows.SetSize(sample.Size{H: int(ints(height)[0]), W: int(ints(width)[0])})
	}
	x.objects.tensors = append(x.objects.tensors[:0],
		sample.Tensor{Type: sample.Float32, Shape: sample.Shape{n, 4}, Bytes: sample.Bytes(boxes)},
		sample.Tensor{Type: sample.Int64, Shape: sample.Shape{n}, Bytes: v[classes].numbers.Bytes},
		sample.Tensor{Type: sample.Float32, Shape: sample.Shape{n}, Bytes: sample.Bytes(area)},
		sample.Tensor{Type: sample.Int64, Shape: sample.Shape{n}, Bytes: sample.Bytes(crowd)})
	return nil
}
