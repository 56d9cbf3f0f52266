package spec

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// A decoder fills tagged structs from values. It is the only one, for the spec's own keys, sources and ops alike.
type decoder struct {
	dir, home      string // the worker's
	steps, sources int    // so far
}

// decode sets dst from v. name is where v lies, such as "ops[1].resize.size".
func (d *decoder) decode(v *value, dst reflect.Value, name string, rules Rules) error {
	t := dst.Type()
	switch {
	case t == SourceType:
		return d.source(v, dst, name)
	case t == StepType:
		return d.step(v, dst, name)
	case t.Kind() == reflect.Pointer:
		dst.Set(reflect.New(t.Elem()))
		return d.decode(v, dst.Elem(), name, rules)
	case Forms(t) != nil:
		return d.several(v, dst, name, rules)
	case !fits(v, t):
		return mismatch(v, t, name, rules)
	}
	switch t.Kind() {
	case reflect.Struct:
		if short, ok := Short(t); ok && v.kind != mapping {
			v = v.under(short.Name)
		}
		return d.params(v, dst, name)
	case reflect.Map:
		return d.entries(v, dst, name, rules)
	case reflect.Slice, reflect.Array:
		return d.items(v, dst, name, rules)
	case reflect.String:
		return d.text(v, dst, name, rules)
	}
	if !setScalar(v, dst, rules) {
		return mismatch(v, t, name, rules)
	}
	return nil
}

// fits reports whether v is the right kind of value for t, whatever it holds.
func fits(v *value, t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Struct:
		_, short := Short(t)
		return v.kind == mapping || short && v.kind != null
	case reflect.Map:
		return v.kind == mapping
	case reflect.Slice:
		return v.kind == list
	case reflect.Array:
		return v.kind == list && len(v.items) == t.Len()
	}
	return v.kind == scalar
}

func mismatch(v *value, t reflect.Type, name string, rules Rules) error {
	return v.errorf("%s is %s; it must be %s", name, v, Describe(t, rules))
}

// several decodes v as the first form that takes it, and hands the clean result to the type's own UnmarshalJSON.
func (d *decoder) several(v *value, dst reflect.Value, name string, rules Rules) error {
	forms := slices.DeleteFunc(Forms(dst.Type()), func(form reflect.Type) bool { return !fits(v, form) })
	// A string takes any scalar, so it goes last.
	if i := slices.IndexFunc(forms, func(form reflect.Type) bool { return form.Kind() == reflect.String }); i >= 0 {
		text := forms[i]
		forms = append(slices.Delete(forms, i, i+1), text)
	}
	if _, isNumber := v.number(); isNumber && len(forms) == 0 {
		forms = append(forms, reflect.TypeFor[float64]()) // The type can say why it refuses a bare number.
	}
	formRules := rules
	formRules.Path = rules.Path && v.kind == scalar
	for i, form := range forms {
		decoded := reflect.New(form)
		if err := d.decode(v, decoded.Elem(), name, formRules); err != nil {
			if i == len(forms)-1 && (v.kind != scalar || formRules.Path) {
				return err // It says more than a list of the forms would.
			}
			continue
		}
		text, err := json.Marshal(decoded.Interface())
		if err == nil {
			err = json.Unmarshal(text, dst.Addr().Interface())
		}
		if err != nil {
			return v.errorf("%s: %v", name, err)
		}
		return nil
	}
	return mismatch(v, dst.Type(), name, rules)
}

// params fills a struct from a mapping. An empty value counts as not given, like Python's None.
func (d *decoder) params(v *value, dst reflect.Value, name string) error {
	params := Params(dst.Type())
	names := make([]string, len(params))
	for i, p := range params {
		names[i] = p.Name
	}
	for _, key := range v.keys {
		if !slices.Contains(names, key.text) {
			return key.errorf("%s has no key %s; %s", subject(name), quote(key.text), sample.Suggest(key.text, names))
		}
	}
	for _, p := range params {
		given := v.get(p.Name)
		if given == nil || given.kind == null {
			if p.Required {
				return v.errorf("%s lacks %s, which must be %s", subject(name), p.Name, Describe(p.Type, p.Rules))
			}
			if given = p.defaultValue(); given == nil {
				continue
			}
		}
		if err := d.decode(given, dst.FieldByIndex(p.index), join(name, p.Name), p.Rules); err != nil {
			return err
		}
	}
	if checked, ok := dst.Addr().Interface().(interface{ Check() error }); ok {
		if err := checked.Check(); err != nil {
			return v.errorf("%s: %v", subject(name), err)
		}
	}
	return nil
}

func (p Param) defaultValue() *value {
	if p.Default == "" {
		return nil
	}
	if v, err := readOverrides([]byte(p.Default)); err == nil {
		return v
	}
	return &value{kind: scalar, text: p.Default}
}

func (d *decoder) entries(v *value, dst reflect.Value, name string, rules Rules) error {
	t := dst.Type()
	dst.Set(reflect.MakeMapWithSize(t, len(v.keys)))
	for i, k := range v.keys {
		key, item := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		if err := d.decode(k, key, "a key of "+name, Rules{}); err != nil {
			return err
		}
		if err := d.decode(v.items[i], item, join(name, strings.Trim(quote(k.text), `"`)), rules); err != nil {
			return err
		}
		dst.SetMapIndex(key, item)
	}
	return nil
}

func (d *decoder) items(v *value, dst reflect.Value, name string, rules Rules) error {
	if dst.Kind() == reflect.Slice {
		dst.Set(reflect.MakeSlice(dst.Type(), len(v.items), len(v.items)))
	}
	for i, item := range v.items {
		if err := d.decode(item, dst.Index(i), fmt.Sprintf("%s[%d]", name, i), rules); err != nil {
			return err
		}
	}
	return nil
}

func subject(name string) string {
	if name == "" {
		return "the spec"
	}
	return name
}

func join(name, key string) string {
	if name == "" {
		return key
	}
	return name + "." + key
}
