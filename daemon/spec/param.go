package spec

import (
	"reflect"
	"strconv"
	"strings"

	"github.com/shardfeed/shardfeed/ops"
	"github.com/shardfeed/shardfeed/shard/dataset"
)

// The types that are decoded through a catalog, not from their own tags.
var (
	SourceType = reflect.TypeFor[dataset.Config]()
	StepType   = reflect.TypeFor[ops.Step]()
)

// Param is a tagged field of a struct that a spec fills. The decoder, the JSON Schema, the Python helpers and the op
// reference all come from these.
type Param struct {
	Name     string       // tag json
	Help     string       // tag help
	Type     reflect.Type // a pointer is optional, and stays nil unless given
	Required bool         // tag required
	Default  string       // tag default: JSON text, or a bare word for a string
	Rules
	index []int
}

// Rules restrict the scalars in a parameter's value.
type Rules struct {
	Enum     []string // tag enum: matched in any letter case
	Min, Max *float64 // tags min and max
	Path     bool     // tag path: a string is made absolute, and left out of Settings
}

// Params lists the parameters of a struct type, or of a pointer to one, with those of its embedded structs.
func Params(t reflect.Type) []Param {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	var params []Param
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" || !field.IsExported() {
			continue
		}
		p := Param{
			Name: name, Help: field.Tag.Get("help"), Type: field.Type, index: field.Index,
			Required: field.Tag.Get("required") == "true", Default: field.Tag.Get("default"),
			Rules: Rules{Min: bound(field, "min"), Max: bound(field, "max"), Path: field.Tag.Get("path") == "true"},
		}
		if enum := field.Tag.Get("enum"); enum != "" {
			p.Enum = strings.Split(enum, ",")
		}
		params = append(params, p)
	}
	return params
}

// Keys lists the keys of a spec.
func Keys() []Param { return Params(reflect.TypeFor[document]()) }

// limits are the constants that a tag may name in place of a number.
var limits = map[string]float64{"MaxViewCount": ops.MaxViewCount}

func bound(field reflect.StructField, tag string) *float64 {
	if x, named := limits[field.Tag.Get(tag)]; named {
		return &x
	}
	x, err := strconv.ParseFloat(field.Tag.Get(tag), 64)
	if err != nil {
		return nil
	}
	return &x
}

// Forms returns the types that a spec may give for a type that unmarshals itself, or nil for any other type.
func Forms(t reflect.Type) []reflect.Type {
	several, ok := reflect.New(t).Interface().(interface{ Forms() []any })
	if !ok {
		return nil
	}
	var forms []reflect.Type
	for _, form := range several.Forms() {
		forms = append(forms, reflect.TypeOf(form))
	}
	return forms
}

// Short returns the parameter of a struct type that is set by a value which is not a mapping, if there is one.
func Short(t reflect.Type) (Param, bool) {
	if short, ok := reflect.New(t).Interface().(interface{ Short() string }); ok {
		for _, p := range Params(t) {
			if p.Name == short.Short() {
				return p, true
			}
		}
	}
	return Param{}, false
}
