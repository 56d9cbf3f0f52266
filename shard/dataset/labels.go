package dataset

import (
	"encoding/binary"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// Label gives a Listed Label field a class name, or a number as text; an empty one makes the sample bad.
// When all are known, names are numbered in sorted order, unless all are numbers, which keep their values.
func (b *Builder) Label(field int, name string) {
	if name = strings.TrimSpace(name); name == "" {
		b.Bad(field, "its "+b.table.head.Fields[field].Name+" is empty")
		return
	}
	// An accent may be encoded in two ways that look alike, and must not make two classes.
	labels := &b.fields[field].labels
	if b.Number(field, int64(labels.intern(norm.NFC.String(name)))); len(labels.list) > MaxClasses {
		b.fail(Configf("field %s has more than %d different labels; give it the kind text or array", b.table.head.Fields[field].Name, MaxClasses))
	}
}

// numberLabels replaces the provisional numbers of Label. The first Label field gives the source its classes.
func (b *Builder) numberLabels() error {
	h := &b.table.head
	first := slices.IndexFunc(h.Fields, func(f sample.Field) bool { return f.Kind == sample.Label })
	if first >= 0 && h.classes != nil && len(b.fields[first].labels.list) == 0 && h.Fields[first].Name != SourceID {
		h.Names[first] = hashOf(h.classes...)
	}
	for field := range b.fields {
		names := b.fields[field].labels.list
		if len(names) == 0 {
			continue
		}
		numbers, classes, err := numberNames(names)
		if err != nil {
			return Configf("field %s: %w", h.Fields[field].Name, err)
		}
		for i := range h.Samples {
			if value := b.table.columns[field].values.at(i); len(value) > 0 {
				binary.LittleEndian.PutUint64(value, uint64(numbers[binary.LittleEndian.Uint64(value)]))
			}
		}
		if classes != nil {
			h.Names[field] = hashOf(classes...)
		} else if field == first && h.Fields[field].Name != SourceID {
			classes = numerals(slices.Max(numbers))
		}
		if field == first && h.classes == nil {
			h.classes = classes
		}
	}
	return nil
}

// spoiltNumber is what programs write for a missing number, or a number with separators or other digits.
var spoiltNumber = regexp.MustCompile(`(?i)^(?:[-+]?(?:nan|inf|infinity)|n/?a|<na>|null|none|[-?]|#[a-z/0]+[!?]?|[-+−]?\p{Nd}[\p{Nd}\p{Zs},.'’]*)$`)

// numberNames returns each name's number, and the sorted names unless they all are numbers.
func numberNames(names []string) (numbers []int64, sorted []string, err error) {
	numbers = make([]int64, len(names))
	fraction, spoilt, plain := "", "", false
	for k, name := range names {
		if numbers[k], err = strconv.ParseInt(name, 10, 64); err == nil {
			plain = true
			continue
		}
		// Spreadsheets and data frames write 3 as 3.0.
		switch value, err := strconv.ParseFloat(name, 64); {
		case err == nil && strings.Trim(name, "+-.0123456789eE") == "":
			if numbers[k], plain = int64(value), true; value != math.Trunc(value) || math.Abs(value) > 1<<53 {
				fraction = name
			}
		case spoiltNumber.MatchString(name):
			spoilt = name
		default:
			numbers, sorted = rank(names)
			return numbers, sorted, nil
		}
	}
	if spoilt != "" && !plain {
		numbers, sorted = rank(names)
		return numbers, sorted, nil
	} else if spoilt != "" { // Taken for a name, it would renumber every class.
		return nil, nil, fmt.Errorf("the label %.60q is among numbers, but is no plain number; write it in digits alone, or leave it empty if it is unknown", spoilt)
	}
	if fraction != "" {
		return nil, nil, fmt.Errorf("the label %s is not a whole number that fits 64 bits; give the field the kind array or text", fraction)
	}
	return numbers, nil, nil
}

// rank numbers names in sorted order.
func rank(names []string) (numbers []int64, sorted []string) {
	numbers, sorted = make([]int64, len(names)), slices.Sorted(slices.Values(names))
	for k, name := range names {
		at, _ := slices.BinarySearch(sorted, name)
		numbers[k] = int64(at)
	}
	return numbers, sorted
}

// numerals names the classes of numeric labels, so that their count suits a model's last layer.
// Values beyond a million are ids rather than classes.
func numerals(largest int64) []string {
	if largest < 0 || largest >= 1<<20 {
		return nil
	}
	names := make([]string, largest+1)
	for k := range names {
		names[k] = strconv.Itoa(k)
	}
	return names
}
