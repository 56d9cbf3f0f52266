package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
)

// MaxValue is the most bytes in a value that a listing holds in memory, and in a row of a manifest.
const MaxValue = 16 << 20

// ErrOtherClasses refuses a file whose class numbers would be read under another file's names.
var ErrOtherClasses = errors.New("its labels number other classes than the first file's; give each set of files a source of its own in a mix")

// usualNames are the columns and features that need no mapping, the likeliest first, as Fold writes them.
var usualNames = map[string][]string{
	"image": {
		"image", "image/encoded", "img", "imagepath", "imgpath", "filepath", "filename", "file", "path", "imagefile", "imagename",
		"imageraw", "jpg", "png", "webp",
	},
	"mask":  {"mask", "maskpath", "segmentationmask", "image/segmentation/class/encoded"},
	"depth": {"depth", "depthpath", "depthmap"},
	"matte": {"matte"},
	"label": {"label", "image/class/label", "clip/label/index", "class", "classname", "labels", "finelabel", "category", "cls"},
	"text":  {"text", "caption", "txt"},
	"array": {"array"},
}

// Fold drops from a name what people vary: letter case, spaces, dashes and underscores.
func Fold(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool {
		return strings.ContainsRune(" \t\r\n_-\u00a0\ufeff\u200b", r)
	}), "")
}

// Usual maps the usual ones among the names. fits, unless it is nil, says whether one can hold a kind of field.
func Usual(names []string, fits func(kind, name string) bool) dataset.Mapping {
	mapping := dataset.Mapping{}
	for kind, candidates := range usualNames {
		best := len(candidates)
		for _, name := range names {
			if rank := slices.Index(candidates, Fold(name)); rank >= 0 && rank < best && (fits == nil || fits(kind, name)) {
				best, mapping[kind] = rank, dataset.FieldConfig{From: name}
			}
		}
	}
	return mapping
}

// NoPicture reports that the usual names do not say where the pictures are, unless they do.
func NoPicture(usual dataset.Mapping, path, what string, names []string) error {
	for _, kind := range []string{"image", "mask", "depth", "matte"} {
		if _, found := usual[kind]; found {
			return nil
		}
	}
	return dataset.Configf("%s has no %s that usually holds pictures; set the source's `fields`, as in {image: NAME}, with one of %.60q",
		path, what, names[:min(len(names), 40)])
}

// Unknown reports a field that comes from none of the names.
func Unknown(f dataset.Mapped, path, what string, names []string) error {
	return dataset.Configf("field %s: %s has no %s %q; %s", f.Name, path, what, f.From, sample.Suggest(f.From, names))
}

// Member returns the text of a JSON object's member: a string's content, "" for null, or else the JSON.
// A name with slashes that is not there as it stands leads into nested objects.
func Member(object map[string]json.RawMessage, name string) (text string, found bool) {
	value, found := object[name]
	if outer, inner, nested := strings.Cut(name, "/"); !found && nested {
		var within map[string]json.RawMessage
		if json.Unmarshal(object[outer], &within) != nil {
			return "", false
		}
		return Member(within, inner)
	}
	if !found || string(value) == "null" {
		return "", found
	} else if value[0] != '"' {
		return string(value), true
	} else if bytes.IndexByte(value, '\\') < 0 {
		return string(value[1 : len(value)-1]), true
	}
	err := json.Unmarshal(value, &text)
	return text, err == nil
}

// Numbers parses a number, or JSON lists of them, as float64.
func Numbers(text string) (sample.Tensor, error) {
	var (
		shape  sample.Shape
		values []float64
		tree   any
	)
	if one, err := strconv.ParseFloat(text, 64); err == nil {
		tree = one
	} else if json.Unmarshal([]byte(text), &tree) != nil {
		return sample.Tensor{}, fmt.Errorf("%.60q is no number or list of numbers; write it as 1.5 or [1.5, 2]", text)
	}
	for list, ok := tree.([]any); ok; list, ok = list[0].([]any) {
		if shape = append(shape, len(list)); len(list) == 0 {
			break
		}
	}
	if err := flatten(tree, shape, &values); err != nil {
		return sample.Tensor{}, fmt.Errorf("%.60q %w", text, err)
	}
	return sample.Tensor{Type: sample.Float64, Shape: shape, Bytes: sample.Bytes(values)}, nil
}

func flatten(tree any, shape sample.Shape, values *[]float64) error {
	list, isList := tree.([]any)
	if isList != (len(shape) > 0) || isList && len(list) != shape[0] {
		return errors.New("has lists of different lengths; pad them")
	}
	switch v := tree.(type) {
	case []any:
		for _, item := range v {
			if err := flatten(item, shape[1:], values); err != nil {
				return err
			}
		}
	case float64:
		*values = append(*values, v)
	case nil:
		*values = append(*values, math.NaN())
	case bool:
		if *values = append(*values, 0); v {
			(*values)[len(*values)-1] = 1
		}
	default:
		return errors.New("holds something other than numbers; give the field the kind text")
	}
	return nil
}
