package spec

import (
	"math"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// setScalar sets a boolean or a number, and reports whether v was one within the rules.
func setScalar(v *value, dst reflect.Value, rules Rules) bool {
	if dst.Kind() == reflect.Bool {
		b, ok := v.boolean()
		dst.SetBool(b)
		return ok
	}
	exact, ok := v.number()
	if !ok {
		return false
	}
	x, _ := exact.Float64()
	if math.IsInf(x, 0) || rules.Min != nil && x < *rules.Min || rules.Max != nil && x > *rules.Max {
		return false
	}
	switch whole := exact.Num(); {
	case dst.CanFloat() && !dst.OverflowFloat(x):
		dst.SetFloat(x)
	case dst.CanInt() && exact.IsInt() && whole.IsInt64() && !dst.OverflowInt(whole.Int64()):
		dst.SetInt(whole.Int64())
	case dst.CanUint() && exact.IsInt() && whole.IsUint64() && !dst.OverflowUint(whole.Uint64()):
		dst.SetUint(whole.Uint64())
	default:
		return false
	}
	return true
}

func (d *decoder) text(v *value, dst reflect.Value, name string, rules Rules) (err error) {
	text := v.text
	switch {
	case rules.Enum != nil:
		var ok bool
		if text, ok = choose(text, rules.Enum); !ok {
			return v.errorf("%s cannot be %s; %s", name, v, sample.Suggest(v.text, rules.Enum))
		}
	case rules.Path:
		text, err = d.path(v, name)
	}
	dst.SetString(text)
	return err
}

// choose finds a word among choices, in any letter case.
func choose(word string, choices []string) (string, bool) {
	for _, choice := range choices {
		if strings.EqualFold(strings.TrimSpace(word), choice) {
			return choice, true
		}
	}
	return "", false
}

var (
	urlScheme    = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+://`)
	windowsDrive = regexp.MustCompile(`^[A-Za-z]:[\\/]`)
)

// path gives a path the meaning that it has to the worker.
func (d *decoder) path(v *value, name string) (string, error) {
	path := v.text
	switch {
	case strings.TrimSpace(path) == "":
		return "", v.errorf(`%s is empty; give a path, or "." for the working folder`, name)
	case urlScheme.MatchString(path):
		return path, nil
	case filepath.IsAbs(path):
		return filepath.Clean(path), nil
	case windowsDrive.MatchString(path):
		return "", v.errorf("%s is %s, a Windows path; give the path as this host sees it", name, v)
	case path == "~" || strings.HasPrefix(path, "~/"):
		if !filepath.IsAbs(d.home) {
			return "", v.errorf("%s is %s, but the worker's home folder is not known; give the full path", name, v)
		}
		return filepath.Join(d.home, path[1:]), nil
	case !filepath.IsAbs(d.dir):
		return "", v.errorf("%s is %s, but the worker's working folder is not known; give the full path", name, v)
	}
	return filepath.Join(d.dir, path), nil
}
