package spec

import (
	"reflect"
	"slices"
	"strings"

	"github.com/shardfeed/shardfeed/ops"
	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/formats"
)

// DefaultFormat is the type of a source that names none.
const DefaultFormat = "folder"

// source decodes a path, or a mapping whose type picks the other keys.
func (d *decoder) source(v *value, dst reflect.Value, name string) error {
	if d.sources++; d.sources > MaxSources {
		return v.errorf("the spec has more than %d sources; list the samples in a manifest, or match the files with a pattern", MaxSources)
	}
	if v.kind == scalar {
		v = v.under("path")
	}
	if v.kind != mapping {
		return mismatch(v, SourceType, name, Rules{})
	}
	catalog := formats.Catalog()
	names := make([]string, len(catalog))
	for i, format := range catalog {
		names[i] = format.Name
	}
	chosen := DefaultFormat
	if given := v.get("type"); given != nil {
		if err := d.decode(given, reflect.ValueOf(&chosen).Elem(), name+".type", Rules{Enum: names}); err != nil {
			return err
		}
	}
	config := catalog[slices.Index(names, chosen)].New()
	if err := checkSourceKeys(v, config, chosen, name); err != nil {
		return err
	}
	dst.Set(reflect.ValueOf(config))
	return d.params(v.without(func(key string) bool { return key == "type" }), reflect.ValueOf(config).Elem(), name)
}

// checkSourceKeys names the type in its error, since a key of another type often means that the type was left out.
func checkSourceKeys(v *value, config dataset.Config, format, name string) error {
	known := []string{"type"}
	for _, p := range Params(reflect.TypeOf(config)) {
		known = append(known, p.Name)
	}
	for _, key := range v.keys {
		if !slices.Contains(known, key.text) {
			return key.errorf("%s, of type %s, has no key %s; %s", name, format, quote(key.text), sample.Suggest(key.text, known))
		}
	}
	return nil
}

func formatName(config dataset.Config) string {
	catalog := formats.Catalog()
	return catalog[slices.IndexFunc(catalog, func(f dataset.Format) bool {
		return reflect.TypeOf(f.New()) == reflect.TypeOf(config)
	})].Name
}

// step decodes name, {name: first parameter} or {name: {parameter: value}}.
func (d *decoder) step(v *value, dst reflect.Value, name string) error {
	if d.steps++; d.steps > MaxOps {
		return v.errorf("the spec has more than %d ops, with those of its views; repeat a view with its count", MaxOps)
	}
	key, given := v, &value{file: v.file, line: v.line}
	switch {
	case v.kind == mapping && len(v.keys) == 1:
		key, given = v.keys[0], v.items[0]
	case v.kind == mapping && len(v.keys) > 1:
		return v.errorf("%s is %s, but an entry holds one op; give each op an entry of its own, and nest its parameters "+
			"below its name, as in {resize: {size: [224, 224], filter: bicubic}}", name, v)
	case v.kind != scalar:
		return v.errorf("%s is %s; it must be an op's name, {name: value} or {name: {parameter: value}}", name, v)
	case strings.Contains(v.text, ":"):
		return v.errorf("%s is the text %s; to give an op a value write {name: value}, with a space after the colon", name, v)
	}
	catalog := ops.Catalog()
	names := make([]string, len(catalog))
	for i, entry := range catalog {
		names[i] = entry.Name
	}
	i := slices.Index(names, key.text)
	if i < 0 {
		return key.errorf("%s: there is no op %s; %s", name, quote(key.text), sample.Suggest(key.text, names))
	}
	op := catalog[i].New()
	dst.Set(reflect.ValueOf(ops.Step{Name: key.text, Op: op}))
	name = join(name, key.text)
	if given.kind == scalar || given.kind == list {
		params := Params(reflect.TypeOf(op))
		if len(params) == 0 {
			return given.errorf("%s is %s, but the op has no parameters; write its name alone", name, given)
		}
		given = given.under(params[0].Name)
	}
	return d.params(given, reflect.ValueOf(op).Elem(), name)
}
