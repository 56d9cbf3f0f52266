package spec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/shardfeed/shardfeed/daemon/wire"
)

// The limits of a spec file, and of the overrides.
const (
	MaxBytes = wire.MaxSpecBytes
	MaxDepth = 32
)

// A reader turns one text into values, within the limits.
type reader struct {
	file string
	// spent counts text as if every alias were written out.
	spent int
}

// readFile reads JSON if the name ends in .json, and otherwise YAML.
func readFile(file *wire.File) (*value, error) {
	r := &reader{file: file.Name}
	if r.file == "" {
		r.file = "spec file"
	}
	if err := r.checkSize(file.Content); err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file.Content)
	if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return nil, r.at(0).errorf("this is not UTF-8 text; save the file as UTF-8")
	}
	if strings.EqualFold(filepath.Ext(file.Name), ".json") {
		return r.readJSON(text)
	}
	return r.readYAML(text)
}

func readOverrides(text []byte) (*value, error) {
	r := new(reader)
	if err := r.checkSize(text); err != nil {
		return nil, err
	}
	return r.readJSON(text)
}

func (r *reader) at(line int) *value { return &value{file: r.file, line: line} }

func (r *reader) checkSize(text []byte) error {
	if len(text) > MaxBytes {
		return r.at(0).errorf("the spec is too long, as the limit is %d bytes; list samples in a manifest, not in the spec", MaxBytes)
	}
	return nil
}

func checkDepth(v *value, depth int) error {
	if depth > MaxDepth {
		return v.errorf("the spec is nested more than %d levels deep; look for brackets left open, or an alias inside its own anchor", MaxDepth)
	}
	return nil
}

// checkKeys refuses a key that is written twice, since either could be the one that was meant.
func checkKeys(v *value) error {
	seen := make(map[string]bool, len(v.keys))
	for _, key := range v.keys {
		if key.kind != scalar {
			return key.errorf("a key is %s; keys must be names", key)
		}
		if seen[key.text] {
			return key.errorf("the key %s is written twice; keep one", quote(key.text))
		}
		seen[key.text] = true
	}
	return nil
}

func (r *reader) readYAML(text []byte) (*value, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	root := r.at(0)
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return root, nil
		}
		if err != nil {
			return nil, r.syntaxError(err, text)
		}
		v, err := r.fromYAML(document.Content[0], 0)
		switch {
		case err != nil:
			return nil, err
		case v.kind != null && root.kind != null:
			return nil, v.errorf("a second YAML document starts here; keep one spec in a file")
		case v.kind != null:
			root = v
		}
	}
}

func (r *reader) syntaxError(err error, text []byte) error {
	fault, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return r.at(0).errorf("this is not valid YAML: %.200s", err)
	}
	context := ""
	if fault.ContextMsg != "" && fault.ContextMark.Line > 0 && fault.ContextMark.Line != fault.Mark.Line {
		context = fmt.Sprintf(" %s that starts on line %d", fault.ContextMsg, fault.ContextMark.Line)
	}
	// Quoting the line shows a tab or a no-break space, which an editor does not.
	if lines := bytes.Split(text, []byte("\n")); fault.Mark.Line >= 1 && fault.Mark.Line <= len(lines) {
		context += ", at " + quote(string(bytes.TrimSuffix(lines[fault.Mark.Line-1], []byte("\r"))))
	}
	return r.at(fault.Mark.Line).errorf("this is not valid YAML: %.200s%s; use plain spaces, not tabs or no-break spaces, close every bracket, "+
		`and put 'single quotes' around text that holds any of : # { [ * \`, fault.Message, context)
}

func (r *reader) fromYAML(node *yaml.Node, depth int) (*value, error) {
	v := r.at(node.Line)
	if err := checkDepth(v, depth); err != nil {
		return nil, err
	}
	if r.spent += 1 + len(node.Value); r.spent > 2*MaxBytes {
		return nil, v.errorf("the aliases expand the spec beyond %d bytes; use fewer of them", 2*MaxBytes)
	}
	if node.Kind == yaml.AliasNode {
		return r.fromYAML(node.Alias, depth)
	}
	if tag := node.ShortTag(); node.Style&yaml.TaggedStyle != 0 && !plainTags[tag] {
		return nil, v.errorf("the YAML tag %s means nothing in a spec; write the plain value", quote(tag))
	}
	if node.Kind == yaml.ScalarNode {
		if node.ShortTag() != "!!null" {
			v.kind, v.text = scalar, node.Value
		}
		return v, nil
	}
	v.kind = list
	for _, child := range node.Content {
		item, err := r.fromYAML(child, depth+1)
		if err != nil {
			return nil, err
		}
		v.items = append(v.items, item)
	}
	if node.Kind == yaml.SequenceNode {
		return v, nil
	}
	return pairUp(v)
}

// plainTags change no meaning. PyYAML writes the last one for a tuple.
var plainTags = map[string]bool{
	"!!str": true, "!!int": true, "!!float": true, "!!bool": true, "!!null": true, "!!seq": true, "!!map": true,
	"!!python/tuple": true,
}

// pairUp makes a mapping from a list of keys and values in turn, and applies YAML's merge key.
func pairUp(flat *value) (*value, error) {
	v := &value{kind: mapping, file: flat.file, line: flat.line}
	for i := 0; i < len(flat.items); i += 2 {
		v.add(flat.items[i], flat.items[i+1])
	}
	if err := checkKeys(v); err != nil {
		return nil, err
	}
	merged := v.get("<<")
	if merged == nil {
		return v, nil
	}
	layers := []*value{v.without(func(key string) bool { return key == "<<" }), merged}
	if merged.kind == list {
		layers = append(layers[:1], merged.items...)
	}
	for _, layer := range layers {
		if layer.kind != mapping {
			return nil, layer.errorf("<< is %s; it must be a mapping or a list of mappings", layer)
		}
	}
	return overlay(layers...), nil
}

// overlay joins mappings. The first one that has a key wins.
func overlay(layers ...*value) *value {
	joined := &value{kind: mapping, file: layers[0].file, line: layers[0].line}
	seen := map[string]bool{}
	for _, layer := range layers {
		for i, key := range layer.keys {
			if !seen[key.text] {
				seen[key.text] = true
				joined.add(key, layer.items[i])
			}
		}
	}
	return joined
}

// jsonReader counts lines as its decoder advances.
type jsonReader struct {
	*reader
	decoder *json.Decoder
	text    []byte
	counted int64
	line    int
}

// readJSON exists beside readYAML because YAML parsers refuse JSON's escapes for characters beyond 16 bits.
func (r *reader) readJSON(text []byte) (*value, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return r.at(0), nil
	}
	j := &jsonReader{reader: r, decoder: json.NewDecoder(bytes.NewReader(text)), text: text, line: 1}
	if fault, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		return nil, j.upTo(max(fault.Offset-1, 0)).errorf("this is not valid JSON: %v; JSON wants double quotes, "+
			"and has no comments and no comma before a closing bracket (a .yaml file allows these)", fault)
	}
	j.decoder.UseNumber()
	return j.next(0)
}

func (j *jsonReader) upTo(offset int64) *value {
	j.line += bytes.Count(j.text[j.counted:offset], []byte("\n"))
	j.counted = offset
	return j.at(j.line)
}

func (j *jsonReader) next(depth int) (*value, error) {
	token, _ := j.decoder.Token() // The text is known to be valid.
	v := j.upTo(j.decoder.InputOffset())
	if err := checkDepth(v, depth); err != nil {
		return nil, err
	}
	if _, opens := token.(json.Delim); !opens {
		if token != nil {
			v.kind, v.text = scalar, fmt.Sprint(token)
		}
		return v, nil
	}
	v.kind = list
	for j.decoder.More() {
		item, err := j.next(depth + 1)
		if err != nil {
			return nil, err
		}
		v.items = append(v.items, item)
	}
	if closing, _ := j.decoder.Token(); closing == json.Delim(']') {
		return v, nil
	}
	return pairUp(v)
}
