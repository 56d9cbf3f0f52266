package folder

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

// Classes is a list of class names, or a folder whose folders they are. The zero value takes them from the source.
type Classes struct {
	Names  []string
	Folder string
}

// Forms returns the types that Classes is written as.
func (Classes) Forms() []any { return []any{"", []string{}} }

// UnmarshalJSON accepts a path or a list of names.
func (c *Classes) UnmarshalJSON(text []byte) error {
	if *c = (Classes{}); json.Unmarshal(text, &c.Folder) != nil && json.Unmarshal(text, &c.Names) != nil {
		return errors.New("give a folder or a list of names, with numbers in quotes")
	}
	return nil
}

// MarshalJSON is the inverse of UnmarshalJSON.
func (c Classes) MarshalJSON() ([]byte, error) {
	if c.Folder != "" {
		return json.Marshal(c.Folder)
	}
	return json.Marshal(c.Names)
}

// Tree labels samples by the top folder that they lie in, during a walk.
type Tree struct {
	b       *dataset.Builder
	root    string
	labels  bool
	names   []string
	numbers map[string]int
	given   bool // whether the spec fixed the names
	field   int  // the label's, or -1
	first   string
}

// NewTree prepares to label the samples below root, unless labels is false.
func NewTree(ctx context.Context, b *dataset.Builder, root string, classes Classes, labels bool) (*Tree, error) {
	t := &Tree{b: b, root: root, labels: labels, numbers: map[string]int{}, field: -1}
	given := classes.Folder != "" || len(classes.Names) > 0
	if given && !labels {
		return nil, dataset.Configf("the source has `classes`, but its `labels` is false; remove one of them")
	}
	if classes.Folder != "" {
		t.root = classes.Folder
		none := storage.Filter{Depth: 1, Keep: func(string) bool { return false }}
		if err := b.Walk(ctx, classes.Folder, none, t.Note); err != nil {
			return nil, fmt.Errorf("classes: %w", err)
		}
		if t.root = root; len(t.names) == 0 {
			return nil, dataset.Configf("classes: %s holds no folders; give the folder that holds one for each class", classes.Folder)
		}
	}
	for _, name := range classes.Names {
		if _, taken := t.numbers[name]; taken {
			return nil, dataset.Configf("classes has %q twice; name each class once", name)
		}
		t.add(name)
	}
	t.given = given
	return t, nil
}

func (t *Tree) add(name string) { t.numbers[name], t.names = len(t.names), append(t.names, name) }

// Note is told of everything that the walk visits, and finds the classes in it.
func (t *Tree) Note(rel []byte, info storage.Info) error {
	if !t.labels || info.Type == storage.Regular || bytes.IndexByte(rel, '/') >= 0 {
		return nil
	}
	name := string(rel)
	_, class := t.numbers[name]
	switch {
	case info.Type == storage.Folder && !t.given:
		t.add(name)
	case info.Type == storage.Dangling && (class || !t.given && path.Ext(name) == ""):
		// Passing over it would drop a class and shift the labels of those after it.
		return fmt.Errorf("%s is a link to nothing, and may stand for a class; mend or remove it", storage.Join(t.root, name))
	}
	return nil
}

// Skips reports whether a sample lies beside the classes that the spec gave, rather than in one.
func (t *Tree) Skips(key []byte) bool { return t.given && bytes.IndexByte(key, '/') < 0 }

// Sample begins a sample and gives it its label.
func (t *Tree) Sample(key []byte) error {
	class, _, nested := bytes.Cut(key, []byte("/"))
	nested = nested && t.labels
	if t.b.Len() == 0 {
		if t.first = string(key); nested {
			t.field = t.b.AddField(sample.Field{Name: "label", Kind: sample.Label, Listed: true})
		}
	}
	if nested != (t.field >= 0) {
		loose, filed := string(key), t.first
		if nested {
			loose, filed = filed, loose
		}
		return dataset.Configf("%s lies beside class folders (%s), so it has no label; move it, set `classes: %s` to leave such files out, "+
			"or set `labels: false` to read everything without labels", storage.Join(t.root, loose), filed, t.root)
	}
	if err := t.b.Sample(key); err != nil || !nested {
		return err
	}
	number, known := t.numbers[string(class)]
	if !known {
		return dataset.Configf("the folder %s is not among the %d classes; add it to `classes`, or move it",
			storage.Join(t.root, string(class)), len(t.names))
	}
	t.b.Number(t.field, int64(number))
	return nil
}

// End completes the listing. wanted describes the samples, in case there are none.
func (t *Tree) End(wanted string) error {
	if t.b.Len() == 0 {
		where := ""
		if t.given {
			where = " in class folders"
		}
		return dataset.Configf("%s holds no %s%s; check the path, or set the source's `type` if it is of another kind", t.root, wanted, where)
	}
	if t.field >= 0 {
		t.b.SetClasses(t.names)
	}
	return nil
}
