package coco

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
)

const (
	maxObjects = 1_000_000_000
	// maxNamed bounds the category ids that get a place among the class names.
	maxNamed = 1 << 20
)

// document is what the source needs of an annotation file, whose sections may come in any order.
type document struct {
	*scanner
	images     []image
	objects    chunked[object]
	attributes []attribute
	classes    []string // by category id
	// last leads from an id to the last of its objects, and each object to the one before it.
	last map[id]int32
}

type image struct {
	id        id
	key, name string
	size      sample.Size
}

type object struct {
	corners [4]float32
	area    float32
	before  int32 // -1 for an image's first
	class   int64
	crowd   bool
}

type attribute struct {
	name            string
	values          chunked[float64] // by object
	current         number
	seen, fractions bool
}

// chunked is a list that grows without being copied.
type chunked[T any] struct {
	chunks [][]T
	length int32
}

const chunkLen = 1 << 12

func (c *chunked[T]) add(v T) {
	if c.length%chunkLen == 0 {
		c.chunks = append(c.chunks, make([]T, chunkLen))
	}
	*c.at(c.length) = v
	c.length++
}

func (c *chunked[T]) at(i int32) *T { return &c.chunks[i/chunkLen][i%chunkLen] }

func parse(from io.Reader, attributes []string, progress func(bytes int64)) (*document, error) {
	d := &document{scanner: newScanner(from, progress), last: map[id]int32{}}
	for _, name := range attributes {
		d.attributes = append(d.attributes, attribute{name: name})
	}
	d.each('{', '}', "an object with `images` and `annotations`", func() {
		switch key, _ := d.scalar(); string(key) {
		case "images":
			d.list(d.readImage)
		case "annotations":
			d.list(d.readObject)
		case "categories":
			d.list(d.readCategory)
		default:
			d.skip()
		}
	})
	if _, err := d.dec.ReadToken(); d.err == nil && !errors.Is(err, io.EOF) {
		d.fail(errors.Join(errors.New("more follows its JSON object; keep one object in the file"), err))
	}
	return d, d.err
}

func (d *document) readImage() {
	im := image{id: noID}
	side := func() int {
		length, _ := d.integer()
		return int(min(max(length, 0), sample.MaxPixels))
	}
	d.object(func(key []byte) {
		var text []byte
		switch string(key) {
		case "id":
			im.id, text = d.id()
			im.key = string(text)
		case "file_name":
			text, _ = d.scalar()
			im.name = strings.ReplaceAll(string(text), `\`, "/")
		case "height":
			im.size.H = side()
		case "width":
			im.size.W = side()
		default:
			d.skip()
		}
	})
	switch {
	case im.name == "":
		d.failf("has no file_name")
	case len(d.images) == dataset.MaxSamples:
		d.failf("is over the limit of %d samples; split the file", dataset.MaxSamples)
	}
	d.images = append(d.images, im)
}

func (d *document) readObject() {
	var (
		o                       object
		box                     [4]float64
		area                    number
		owner                   id
		sides                   int
		owned, boxed, isClassed bool
	)
	d.object(func(key []byte) {
		if d.readAttribute(key) {
			return
		}
		switch string(key) {
		case "image_id":
			owner, _ = d.id()
			owned = true
		case "category_id":
			o.class, isClassed = d.integer()
		case "bbox":
			boxed, sides = true, 0
			d.list(func() {
				n := d.number()
				if box[sides%4], sides = n.value, sides+1; !n.given {
					d.failf("is empty; it must be a number")
				}
			})
		case "area":
			area = d.number()
		case "iscrowd":
			o.crowd = d.number().value != 0
		case "attributes":
			d.readAttributes()
		default:
			d.skip()
		}
	})
	switch {
	case !owned:
		d.failf("has no image_id")
	case !boxed || sides != 0 && sides != 4:
		d.failf("has no bbox of the form [x, y, width, height]")
	case !isClassed:
		d.failf("has no category_id")
	case d.objects.length == maxObjects:
		d.failf("is over the limit of %d annotations; split the file", maxObjects)
	}
	o.corners = [4]float32{float32(box[0]), float32(box[1]), float32(box[0] + box[2]), float32(box[1] + box[3])}
	if o.area = float32(area.value); !area.given {
		o.area = float32(box[2] * box[3])
	}
	o.before = d.lastOf(owner)
	d.last[owner] = d.objects.length
	d.objects.add(o)
	for k := range d.attributes {
		a := &d.attributes[k]
		if !a.current.given {
			a.current.value = fill
		}
		a.values.add(a.current.value)
		a.seen, a.fractions, a.current = a.seen || a.current.given, a.fractions || a.current.fraction, number{}
	}
}

func (d *document) lastOf(owner id) int32 {
	if last, found := d.last[owner]; found {
		return last
	}
	return -1
}

func (d *document) readAttributes() {
	if d.dec.PeekKind() != '{' {
		d.skip()
		return
	}
	d.object(func(key []byte) {
		if !d.readAttribute(key) {
			d.skip()
		}
	})
}

// readAttribute reads the next value if the key is a wanted attribute.
func (d *document) readAttribute(key []byte) bool {
	k := slices.IndexFunc(d.attributes, func(a attribute) bool { return a.name == string(key) })
	if k < 0 {
		return false
	}
	switch n := d.number(); {
	case !n.fraction && (n.whole > 1<<53 || n.whole < -1<<53):
		d.failf("is %d, and an attribute holds at most 53 bits", n.whole)
	case n.given:
		d.attributes[k].current = n
	}
	return true
}

func (d *document) readCategory() {
	var (
		class int64
		given bool
		name  string
	)
	d.object(func(key []byte) {
		switch string(key) {
		case "id":
			class, given = d.integer()
		case "name":
			text, _ := d.scalar()
			name = strings.TrimSpace(string(text))
		default:
			d.skip()
		}
	})
	if given && class >= 0 && class < maxNamed {
		d.classes = append(d.classes, make([]string, max(0, int(class)+1-len(d.classes)))...)
		d.classes[class] = name
	}
}
