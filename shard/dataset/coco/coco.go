// Package coco lists pictures and their boxes from an annotation file in the COCO format.
package coco

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

// fill pads the companions of boxes, and stands for an attribute that an annotation lacks.
const fill = -1

// Config is the source type coco.
type Config struct {
	Path        string   `json:"path" required:"true" path:"true" help:"The folder that the images' file names start from."`
	Annotations string   `json:"annotations" required:"true" path:"true" help:"The JSON file with images, annotations and categories."`
	Attributes  []string `json:"attributes" help:"Further numbers of each annotation, which become the fields attributes/NAME."`
	Exif        bool     `json:"exif" default:"true" help:"Whether to turn pictures upright by their EXIF orientation."`
}

// Check validates the attributes.
func (c *Config) Check() error {
	for k, name := range c.Attributes {
		if slices.Contains(c.Attributes[:k], name) || slices.Contains([]string{"image_id", "category_id", "bbox", "area", "iscrowd"}, name) {
			return dataset.Configf("the attribute %q is delivered already; remove it", name)
		}
	}
	return nil
}

// List implements dataset.Config.
func (c *Config) List(ctx context.Context, b *dataset.Builder) error {
	if _, err := b.Find(ctx, c.Path, storage.Folder); err != nil {
		return err
	}
	file, err := b.OpenText(ctx, c.Annotations)
	if err != nil {
		return err
	}
	d, err := parse(file, c.Attributes, func(bytes int64) { b.Progress("reading annotations", bytes) })
	if err = errors.Join(err, file.Close()); err == nil {
		err = d.check()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", c.Annotations, err)
	}
	b.SetExif(c.Exif)
	b.SetClasses(d.classes)
	return d.describe(b, c.Path)
}

// check refuses a file whose boxes would go to the wrong image, or to none.
func (d *document) check() error {
	if len(d.images) == 0 {
		return errors.New("it lists no `images`; give the annotation file of a COCO data set")
	}
	names, annotated := make(map[id]string, len(d.images)), false
	for _, im := range d.images {
		_, hasObjects := d.last[im.id]
		if other, taken := names[im.id]; taken && (im.id != noID || hasObjects) {
			return fmt.Errorf("the images %q and %q have the same id %q; give each its own", other, im.name, im.key)
		}
		names[im.id], annotated = im.name, annotated || hasObjects
	}
	if d.objects.length == 0 {
		return nil
	}
	if !annotated {
		return fmt.Errorf("none of its %d annotations has the image_id of one of its images, such as %q", d.objects.length, d.images[0].key)
	}
	for _, a := range d.attributes {
		if !a.seen {
			return dataset.Configf("no annotation has the attribute %q; check its spelling", a.name)
		}
	}
	return nil
}

// column is a field with a value for each box.
type column struct {
	sample.Field
	value func(dst []byte, k int32) []byte // appends that of an object
}

func appendNumbers[T sample.Number](dst []byte, values ...T) []byte {
	return append(dst, sample.Bytes(values)...)
}

func (d *document) columns() []column {
	columns := []column{
		{sample.Field{Name: "boxes", Kind: sample.Boxes, Type: sample.Float32}, func(dst []byte, k int32) []byte {
			return appendNumbers(dst, d.objects.at(k).corners[:]...)
		}},
		{sample.Field{Name: "classes", Kind: sample.PerBox, Type: sample.Int64, Fill: fill}, func(dst []byte, k int32) []byte {
			return appendNumbers(dst, d.objects.at(k).class)
		}},
		{sample.Field{Name: "areas", Kind: sample.PerBox, Type: sample.Float32, Fill: fill, Area: true}, func(dst []byte, k int32) []byte {
			return appendNumbers(dst, d.objects.at(k).area)
		}},
		{sample.Field{Name: "is_crowds", Kind: sample.PerBox, Type: sample.Int64}, func(dst []byte, k int32) []byte {
			if d.objects.at(k).crowd {
				return appendNumbers[int64](dst, 1)
			}
			return appendNumbers[int64](dst, 0)
		}},
	}
	for _, a := range d.attributes {
		f := sample.Field{Name: "attributes/" + a.name, Kind: sample.PerBox, Type: sample.Int64, Fill: fill}
		if a.fractions {
			f.Type = sample.Float32
		}
		columns = append(columns, column{f, func(dst []byte, k int32) []byte {
			if a.fractions {
				return appendNumbers(dst, float32(*a.values.at(k)))
			}
			return appendNumbers(dst, int64(*a.values.at(k)))
		}})
	}
	return columns
}

func (d *document) describe(b *dataset.Builder, root string) error {
	picture, columns := b.AddField(sample.Field{Name: "image", Kind: sample.Image}), d.columns()
	for _, c := range columns {
		c.Listed = true
		b.AddField(c.Field)
	}
	sourceID := -1
	if !slices.ContainsFunc(d.images, func(im image) bool { return im.id.text != "" && im.id != noID }) {
		sourceID = b.AddField(sample.Field{Name: dataset.SourceID, Kind: sample.Label, Listed: true})
	}
	var own []int32
	var value sample.Tensor
	for _, im := range d.images {
		file := b.Refer(root, im.name)
		if err := b.Sample([]byte(cmp.Or(im.key, im.name))); err != nil {
			return err
		}
		b.Locate(picture, dataset.Location{File: file, Length: dataset.Whole})
		if b.SetSize(im.size); sourceID >= 0 {
			b.Number(sourceID, im.id.number)
		}
		own = own[:0]
		for k := d.lastOf(im.id); k >= 0; k = d.objects.at(k).before {
			own = append(own, k)
		}
		for n, c := range columns {
			value = sample.Tensor{Type: c.Type, Shape: append(value.Shape[:0], len(own)), Bytes: value.Bytes[:0]}
			if c.Kind == sample.Boxes {
				value.Shape = append(value.Shape, 4)
			}
			for _, k := range slices.Backward(own) {
				value.Bytes = c.value(value.Bytes, k)
			}
			b.Tensor(picture+1+n, value)
		}
	}
	return nil
}
