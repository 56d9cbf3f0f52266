package dataset

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// Fields that sources add of their own accord. They are of kind Label, but number no classes.
const (
	SourceID    = "source_id"
	SourceIndex = "source_index"
)

// reserved are the names that a batch uses for itself.
var reserved = []string{"index", "valid", "frame_index", "num_boxes", "original_size", "transform", SourceIndex}

// Mapping is a source's `fields`: from a field's name, which may be its kind, to where it comes from.
type Mapping map[string]FieldConfig

// FieldConfig is one entry of a Mapping.
type FieldConfig struct {
	From    string    `json:"from" required:"true" help:"The pattern, column, extension or feature that holds the field."`
	Kind    string    `json:"kind" enum:"image,mask,depth,matte,label,array,text" help:"What the field is; by default its name."`
	Colors  [][]int   `json:"colors" help:"For a mask stored in colour: the [red, green, blue] of each class, in order. Other colours become 255."`
	Scale   float64   `json:"scale" default:"1" help:"For depth: the factor from stored values to delivered ones."`
	Invalid []float64 `json:"invalid" help:"For depth: stored values that mean no reading and become 0."`
	Time    bool      `json:"time" help:"Whether the field's first axis is time, sampled with the frames."`
}

// Short names the setting that a bare string gives.
func (FieldConfig) Short() string { return "from" }

// Mapped is a field and where it comes from.
type Mapped struct {
	sample.Field
	From string
}

// Resolve checks the mapping and orders it by kind, then name. Errors are *ConfigError. No field is Listed yet.
func (m Mapping) Resolve() ([]Mapped, error) {
	var fields []Mapped
	for _, name := range slices.Sorted(maps.Keys(m)) {
		field, err := m[name].resolve(name)
		if err != nil {
			return nil, err
		}
		fields = append(fields, Mapped{field, m[name].From})
	}
	slices.SortStableFunc(fields, func(a, b Mapped) int { return cmp.Compare(a.Kind, b.Kind) })
	return fields, nil
}

func (c FieldConfig) resolve(name string) (sample.Field, error) {
	f := sample.Field{Name: name, Time: c.Time}
	for kind := sample.Image; kind <= sample.Text; kind++ {
		if strings.EqualFold(kind.String(), cmp.Or(c.Kind, name)) {
			f.Kind = kind
		}
	}
	switch {
	case name == "" || slices.Contains(reserved, name):
		return f, Configf("a field cannot be named %q, as batches use %s themselves; rename it", name, strings.Join(reserved, ", "))
	case f.Kind == 0:
		return f, Configf("field %s: %q is not a kind; write %s: {kind: KIND, from: %q} with image, mask, depth, matte, label, array or text",
			name, cmp.Or(c.Kind, name), name, c.From)
	case c.From == "":
		return f, Configf("field %s does not say where it comes from; set its `from`", name)
	case len(c.Colors) > 0 && f.Kind != sample.Mask:
		return f, Configf("field %s has `colors`, which only the kind mask takes", name)
	case len(c.Colors) > 256:
		return f, Configf("field %s has %d colors, and a mask holds at most 256 classes", name, len(c.Colors))
	case (len(c.Invalid) > 0 || cmp.Or(c.Scale, 1) != 1) && f.Kind != sample.Depth:
		return f, Configf("field %s has `scale` or `invalid`, which only the kind depth takes", name)
	case c.Time && (f.Kind == sample.Label || f.Kind == sample.Text):
		return f, Configf("field %s: the kind %s cannot have a time axis; use array", name, f.Kind)
	case f.Kind == sample.Depth:
		f.Scale, f.Invalid = cmp.Or(c.Scale, 1), c.Invalid
	case f.Kind == sample.Mask:
		f.Stray = 255
	}
	for _, values := range c.Colors {
		color, ok := Color(values)
		if !ok {
			return f, Configf("field %s: the colour %v is not [red, green, blue] from 0 to 255", name, values)
		}
		if slices.Contains(f.Colors, color) {
			return f, Configf("field %s has the colour %v twice; give each class its own", name, values)
		}
		f.Colors = append(f.Colors, color)
	}
	return f, nil
}

// Color converts red, green and blue, and reports whether values is that.
func Color(values []int) ([3]uint8, bool) {
	if len(values) != 3 || slices.Min(values) < 0 || slices.Max(values) > 255 {
		return [3]uint8{}, false
	}
	return [3]uint8{uint8(values[0]), uint8(values[1]), uint8(values[2])}, true
}
