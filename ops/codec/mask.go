package codec

import (
	"fmt"
	"math"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// mask gives class numbers: uint8 from values of up to 8 bits and from colours, and otherwise int32.
func (d *Decoder) mask(r raster, f *sample.Field) (sample.Plane, error) {
	if len(f.Colors) > len(palette{}) {
		return sample.Plane{}, fmt.Errorf("field %s has %d colors, but a colour mask has at most 256 classes", f.Name, len(f.Colors))
	}
	hasTable := len(f.Colors) > 0
	if hasTable {
		d.colors.use(f.Colors, f.Stray)
	}
	switch {
	case hasTable && r.palette != nil:
		return d.indexedMask(r)
	case hasTable && r.C >= 3:
		return d.colourMask(r)
	}
	if i := firstColourPixel(r.Plane); i >= 0 {
		return sample.Plane{}, sample.Badf("the mask is in colour at x=%d, y=%d, and has no table of colours: "+
			"list each class's colour under the field's `colors`, or save class numbers as grey or palette PNG", i%r.W, i/r.W)
	}
	return d.numberMask(r.Plane)
}

// numberMask takes the first channel as class numbers.
func (d *Decoder) numberMask(p sample.Plane) (sample.Plane, error) {
	if p.Type == sample.Uint8 || p.Type == sample.Bool {
		p.Type = sample.Uint8
		if p.C == 1 {
			return p, nil
		}
		out := d.converted.plane(p.H, p.W, 1, sample.Uint8)
		gather(out.Pix, p.Pix, 0, p.C, 1)
		return out, nil
	}
	out := d.converted.plane(p.H, p.W, 1, sample.Int32)
	return out, d.eachRow(p, 0, func(y int, values []float64) error {
		row := sample.View[int32](out.Row(y))
		for x, v := range values {
			if v != math.Trunc(v) || v < math.MinInt32 || v > math.MaxInt32 {
				return sample.Badf("the mask has the value %v at x=%d, y=%d, which is no class number: "+
					"save whole numbers of up to 32 bits, or give the field the kind matte or depth", v, x, y)
			}
			row[x] = int32(v)
		}
		return nil
	})
}

func (d *Decoder) colourMask(r raster) (sample.Plane, error) {
	rgb, err := d.aside(r, 3)
	if err != nil {
		return rgb, err
	}
	out := d.converted.plane(r.H, r.W, 1, sample.Uint8)
	if strays := d.colors.classify(out.Pix, rgb.Pix); strays && holdsClassNumbers(rgb, len(d.colors.colors)) {
		return d.numberMask(rgb)
	}
	return out, nil
}

// holdsClassNumbers recognises class numbers that were saved as RGB: all pixels are grey, with a class's value or 255.
func holdsClassNumbers(rgb sample.Plane, classes int) bool {
	for pix := rgb.Pix; len(pix) > 0; pix = pix[3:] {
		if !isGrey([3]uint8(pix)) || int(pix[0]) >= classes && pix[0] != 255 {
			return false
		}
	}
	return true
}

// indexedMask gives the indices as stored, unless the palette shows that an optimiser made them from colour labels:
// then every index in use has a colour of its own from the table.
func (d *Decoder) indexedMask(r raster) (sample.Plane, error) {
	var inUse, taken [256]bool
	for _, index := range r.Pix {
		inUse[index] = true
	}
	var classes [256]uint8
	used, known, moved := 0, 0, 0
	for index, colour := range r.palette {
		if !inUse[index] {
			continue
		}
		used++
		class, ok := d.colors.class(packColour(colour[:]))
		if classes[index] = class; ok && !taken[class] {
			taken[class] = true
			known++
			if int(class) != index {
				moved++
			}
		}
	}
	showsIndices := r.palette[1] == [3]uint8{1, 1, 1}
	switch {
	case moved == 0 || showsIndices || 2*known <= used:
		return r.Plane, nil
	case known < used:
		return sample.Plane{}, sample.Badf("the mask's palette has %d of its %d colours in the table, but under other numbers: "+
			"save it as RGB if the colours are the labels, or as grey if the indices are", known, used)
	}
	out := d.converted.plane(r.H, r.W, 1, sample.Uint8)
	for i, index := range r.Pix {
		out.Pix[i] = classes[index]
	}
	return out, nil
}
