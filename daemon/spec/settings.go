package spec

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/shardfeed/shardfeed/ops"
	"github.com/shardfeed/shardfeed/shard/dataset"
)

// maxSettingBytes keeps a long list of classes out of the messages between ranks.
const maxSettingBytes = 2000

// Setting is one key of a spec in canonical form.
type Setting struct{ Name, Value string }

// Settings lists what the ranks of a job must agree on. Specs that mean the same give the same list, however they are
// written. Paths are left out, since hosts may keep the same data in different places.
func (s *Spec) Settings() []Setting {
	var fields []string
	if s.Fields != nil {
		fields = append([]string{}, slices.Compact(slices.Sorted(slices.Values(s.Fields)))...)
	}
	views := map[string]view{}
	for _, v := range s.Views {
		views[v.Name] = view{v.Count, append([]ops.Step{}, v.Ops...)}
	}
	return []Setting{
		{"source", canonical(&s.Source)},
		{"ops", canonical(append([]ops.Step{}, s.Ops...))},
		{"views", canonical(views)},
		{"batch_size", canonical(s.BatchSize)},
		{"shuffle", s.Shuffle.String()},
		{"seed", canonical(s.Seed)},
		{"drop_last", canonical(s.DropLast)},
		{"pad_last", canonical(s.PadLast)},
		{"layout", s.Layout.String()},
		{"channels", canonical(s.Channels)},
		{"fields", canonical(fields)},
		{"subset", canonical(s.Subset)},
		{"max_bad", canonical(s.MaxBad)},
		{"sampling", canonical(s.Sampling)},
	}
}

func canonical(x any) string {
	text, _ := json.Marshal(plain(reflect.ValueOf(x))) // Everything here was decoded from JSON's own kinds of value.
	if len(text) > maxSettingBytes {
		return fmt.Sprintf("%.200s... (hash %016x)", text, xxh3.Hash(text))
	}
	return string(text)
}

// plain turns a decoded value back into maps and lists, without its paths.
func plain(v reflect.Value) any {
	t := v.Type()
	switch kind := t.Kind(); {
	case (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) && v.IsNil():
		return nil
	case t == SourceType:
		source := map[string]any{"type": formatName(v.Interface().(dataset.Config))}
		maps.Copy(source, plainParams(v.Elem().Elem()))
		return source
	case t == StepType:
		step := v.Interface().(ops.Step)
		return map[string]any{step.Name: plain(reflect.ValueOf(step.Op))}
	case kind == reflect.Pointer:
		return plain(v.Elem())
	case Forms(t) != nil:
		return marshaler(v)
	case kind == reflect.Struct:
		return plainParams(v)
	case kind == reflect.Map:
		entries := map[string]any{}
		for key, item := range v.Seq2() {
			entries[fmt.Sprint(key)] = plain(item)
		}
		return entries
	case kind == reflect.Slice:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = plain(v.Index(i))
		}
		return items
	}
	return v.Interface()
}

// marshaler returns a pointer to a copy of v, so that MarshalJSON is found on either kind of receiver.
func marshaler(v reflect.Value) any {
	pointer := reflect.New(v.Type())
	pointer.Elem().Set(v)
	return pointer.Interface()
}

func plainParams(v reflect.Value) map[string]any {
	params := map[string]any{}
	for _, p := range Params(v.Type()) {
		// A parameter that is a path or a list, such as classes, reaches the listing's digest either way.
		if item := plain(v.FieldByIndex(p.index)); item != nil && !p.Path {
			params[p.Name] = item
		}
	}
	return params
}
