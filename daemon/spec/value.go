package spec

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/shardfeed/shardfeed/daemon/wire"
)

type kind uint8

const (
	null kind = iota
	scalar
	list
	mapping
)

// A value is a piece of a spec as written, in YAML or JSON. A scalar stays text until its place says what it is, so
// the class 007 keeps its zeros and the folder "no" is not false.
type value struct {
	kind  kind
	text  string
	keys  []*value // of a mapping
	items []*value // of a list, or the values of a mapping

	file string // empty for an override
	line int
}

// get returns a mapping's value for a key, or nil.
func (v *value) get(key string) *value {
	for i, k := range v.keys {
		if k.text == key {
			return v.items[i]
		}
	}
	return nil
}

// without returns a mapping less the keys that drop selects.
func (v *value) without(drop func(key string) bool) *value {
	rest := &value{kind: mapping, file: v.file, line: v.line}
	for i, key := range v.keys {
		if !drop(key.text) {
			rest.add(key, v.items[i])
		}
	}
	return rest
}

func (v *value) add(key, item *value) { v.keys, v.items = append(v.keys, key), append(v.items, item) }

// under returns the mapping {key: v}.
func (v *value) under(key string) *value {
	wrapped := &value{kind: mapping, file: v.file, line: v.line}
	wrapped.add(&value{kind: scalar, text: key, file: v.file, line: v.line}, v)
	return wrapped
}

// errorf reports a fault at the place where v was written.
func (v *value) errorf(format string, args ...any) error {
	place := ""
	switch {
	case v.file != "" && v.line > 0:
		place = fmt.Sprintf("%s:%d: ", v.file, v.line)
	case v.file != "":
		place = v.file + ": "
	}
	return wire.Errorf(wire.SpecError, "%s%s", place, fmt.Sprintf(format, args...))
}

// String shows the value in a message, cut short if it is long.
func (v *value) String() string {
	const most = 6
	switch v.kind {
	case null:
		return "empty"
	case scalar:
		if _, isNumber := v.number(); isNumber || v.text == "true" || v.text == "false" {
			return v.text
		}
		return quote(v.text)
	}
	var parts []string
	for i, item := range v.items[:min(len(v.items), most)] {
		part := "..."
		if item.kind <= scalar {
			part = item.String()
		}
		if v.kind == mapping {
			part = v.keys[i].String() + ": " + part
		}
		parts = append(parts, part)
	}
	if len(v.items) > most {
		parts = append(parts, "...")
	}
	if v.kind == mapping {
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

func quote(text string) string {
	if quoted := fmt.Sprintf("%.80q", text); len(quoted) < len(strconv.Quote(text)) {
		return quoted + "..."
	}
	return strconv.Quote(text)
}

var decimal = regexp.MustCompile(`^[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d{1,3})?$`)

// number reads a decimal exactly, so that 224.0 and 1e3 are whole numbers and a 64-bit seed loses no digit.
// Quotes do not matter: a YAML 1.1 library hands over 1e-3 as a string.
func (v *value) number() (*big.Rat, bool) {
	text := strings.TrimSpace(v.text)
	if v.kind != scalar || len(text) > 64 || !decimal.MatchString(text) {
		return nil, false
	}
	return new(big.Rat).SetString(strings.ReplaceAll(text, "_", ""))
}

func (v *value) boolean() (b, ok bool) {
	switch strings.ToLower(strings.TrimSpace(v.text)) {
	case "true", "yes", "on", "1":
		return true, true
	case "false", "no", "off", "0":
		return false, true
	}
	return false, false
}
