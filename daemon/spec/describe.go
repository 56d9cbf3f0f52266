package spec

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Describe says in words what a spec may give for a type, such as "an integer from 1 to 100".
func Describe(t reflect.Type, rules Rules) string {
	if forms := Forms(t); forms != nil {
		var each []string
		for _, form := range forms {
			each = append(each, Describe(form, rules))
		}
		return strings.Join(slices.Compact(each), ", or ")
	}
	switch t.Kind() {
	case reflect.Pointer:
		return Describe(t.Elem(), rules)
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return describeText(rules)
	case reflect.Array:
		return fmt.Sprintf("a list of %d %s", t.Len(), plural(t.Elem(), rules))
	case reflect.Slice:
		return "a list of " + plural(t.Elem(), rules)
	case reflect.Interface:
		return "a path, or a mapping with a type"
	case reflect.Struct:
		if short, ok := Short(t); ok {
			return Describe(short.Type, short.Rules) + ", or a mapping"
		}
		return "a mapping"
	case reflect.Map:
		return "a mapping"
	case reflect.Float32, reflect.Float64:
		return "a number" + describeRange(rules)
	}
	return "an integer" + describeRange(rules)
}

func describeText(rules Rules) string {
	switch {
	case len(rules.Enum) == 1:
		return strconv.Quote(rules.Enum[0])
	case rules.Enum != nil:
		return "one of " + strings.Join(rules.Enum, ", ")
	case rules.Path:
		return "a path"
	}
	return "a name"
}

func plural(t reflect.Type, rules Rules) string {
	switch zero := reflect.Zero(t); {
	case t == StepType:
		return "ops"
	case t.Kind() == reflect.String:
		return "names"
	case zero.CanFloat():
		return "numbers" + describeRange(rules)
	case zero.CanInt() || zero.CanUint():
		return "integers" + describeRange(rules)
	}
	return "entries, each " + Describe(t, rules)
}

func describeRange(rules Rules) string {
	text := func(x *float64) string { return strconv.FormatFloat(*x, 'f', -1, 64) }
	switch {
	case rules.Min != nil && rules.Max != nil:
		return " from " + text(rules.Min) + " to " + text(rules.Max)
	case rules.Min != nil:
		return " of at least " + text(rules.Min)
	case rules.Max != nil:
		return " of at most " + text(rules.Max)
	}
	return ""
}
