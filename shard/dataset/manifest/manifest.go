// Package manifest lists the files that the rows of a CSV, TSV or JSON Lines file name.
package manifest

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/record"
)

// Config is the source type manifest.
type Config struct {
	Path   string          `json:"path" required:"true" path:"true" help:"A CSV or TSV file with a header row, or a JSON Lines file."`
	Root   string          `json:"root" path:"true" help:"The folder that the rows' paths start from. By default, the manifest's own."`
	Fields dataset.Mapping `json:"fields" help:"Each field's column. By default, those with usual names such as image, file, label and caption."`
	Exif   bool            `json:"exif" default:"true" help:"Whether to turn pictures upright by their EXIF orientation."`
}

// rows is a manifest in any of its forms.
type rows interface {
	names() []string
	choose(path string, fields []dataset.Mapped) error
	// next fills in the text of each chosen field, or returns io.EOF.
	next(values []string) (line int, err error)
}

// jsonStart looks past comments, so that they are reported as faults of JSON.
var jsonStart = regexp.MustCompile(`^(?:\s*(?://|\x60).*\n)*\s*(\[\s*)?\{\s*["}]`)

func open(r io.Reader, mapping dataset.Mapping) (rows, error) {
	buffered := bufio.NewReaderSize(r, headBytes)
	head, err := buffered.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if bytes.HasPrefix(head, []byte("PK\x03\x04")) || bytes.HasPrefix(head, []byte("\xd0\xcf\x11\xe0")) {
		return nil, errors.New(`it is a workbook or an archive; save the sheet as "CSV UTF-8"`)
	}
	if start := jsonStart.FindSubmatch(head); start != nil {
		return newObjects(buffered, len(start[1]) > 0)
	}
	comma, above := findHeader(head, mapping)
	t := newTable(buffered, comma)
	return t, t.begin(above)
}

// List implements dataset.Config.
func (c *Config) List(ctx context.Context, b *dataset.Builder) error {
	b.SetExif(c.Exif)
	text, err := b.OpenText(ctx, c.Path)
	if err != nil {
		return err
	}
	defer func() { _ = text.Close() }()
	switch err := c.list(text, b); {
	case errors.Is(err, io.EOF) && b.Len() > 0:
		return nil
	case errors.Is(err, io.EOF):
		return dataset.Configf("%s has no rows below a header; check the path", c.Path)
	case errors.As(err, new(*dataset.ConfigError)):
		return err
	default:
		return fmt.Errorf("%s: %w", c.Path, err)
	}
}

// list ends with io.EOF if all is well.
func (c *Config) list(text io.Reader, b *dataset.Builder) error {
	source, err := open(text, c.Fields)
	if err != nil {
		return err
	}
	mapping := c.Fields
	if len(mapping) == 0 {
		mapping = record.Usual(source.names(), nil)
		if err := record.NoPicture(mapping, c.Path, "header row with a column", source.names()); err != nil {
			return err
		}
	}
	fields, err := mapping.Resolve()
	if err != nil {
		return err
	}
	if err := source.choose(c.Path, fields); err != nil {
		return err
	}
	folder, _ := record.Split(c.Path)
	l := lister{b: b, root: cmp.Or(c.Root, folder), fields: fields}
	for values := make([]string, len(fields)); ; {
		line, err := source.next(values)
		if err != nil {
			return err
		}
		if b.Len() == 0 {
			l.declare(values)
		}
		if err := l.add(values, line); err != nil {
			return err
		}
	}
}

// lister turns rows into samples.
type lister struct {
	b      *dataset.Builder
	root   string
	fields []dataset.Mapped
	typed  []spellings // by field
	key    []byte
}

// declare adds the fields. The first row shows whether an array is in the cells or in files.
func (l *lister) declare(first []string) {
	for k := range l.fields {
		f := &l.fields[k].Field
		f.Listed = !f.Kind.Spatial() && (f.Kind != sample.Array || !dataset.HasExtension(strings.TrimSpace(first[k]), []string{".npy"}))
		l.b.AddField(*f)
		l.typed = append(l.typed, spellings{})
	}
}

func (l *lister) add(values []string, line int) error {
	begun := false
	for k := range l.fields {
		f, value := &l.fields[k].Field, strings.TrimSpace(values[k])
		names, err := fileNames(f, value)
		if err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
		for _, name := range names {
			if name, err = cleanPath(name); err != nil {
				return fmt.Errorf("line %d: %w", line, err)
			}
			file := l.b.Refer(l.root, name)
			if !begun {
				begun, l.key = true, append(l.key[:0], name...)
				if err := l.b.Sample(l.key); err != nil {
					return err
				}
			}
			l.b.Locate(k, dataset.Location{File: file, Length: dataset.Whole})
		}
		if !begun {
			begun, l.key = true, strconv.AppendInt(append(l.key[:0], "row "...), int64(l.b.Len()+1), 10)
			if err := l.b.Sample(l.key); err != nil {
				return err
			}
		}
		if err := l.hold(k, value); err != nil {
			return fmt.Errorf("line %d: %s: %w", line, l.fields[k].From, err)
		}
	}
	return nil
}

// hold gives a Listed field its value. Any field that gets nothing makes the sample bad.
func (l *lister) hold(field int, value string) error {
	switch f := &l.fields[field]; {
	case f.Kind == sample.Text:
		l.b.Text(field, []byte(value))
	case !f.Listed || value == "":
	case f.Kind == sample.Label && value[0] == '[' && json.Valid([]byte(value)):
		return fmt.Errorf("%.60s is a list, and a label is one value; set `fields`, and give it the kind array or text", value)
	case f.Kind == sample.Label:
		l.b.Label(field, value)
		return l.typed[field].check(value)
	default:
		tensor, err := record.Numbers(value)
		if err != nil {
			return err
		}
		l.b.Tensor(field, tensor)
	}
	return nil
}

// fileNames returns the file that a cell names, or those of its frames.
func fileNames(f *sample.Field, value string) (names []string, err error) {
	switch {
	case f.Listed || value == "":
	case !f.Time || !f.Kind.Spatial():
		return []string{value}, nil
	case json.Unmarshal([]byte(value), &names) != nil:
		return nil, fmt.Errorf(`%.60q is no list of frames; write it as ["0.jpg", "1.jpg"]`, value)
	}
	return names, nil
}

// cleanPath reads a path as Windows writes it too.
func cleanPath(name string) (string, error) {
	if strings.HasPrefix(name, `\\`) || len(name) > 2 && name[1] == ':' && (name[2] == '\\' || name[2] == '/') {
		return "", fmt.Errorf("%.200s is a path on a Windows drive; remove the part that `root` stands for", name)
	}
	return strings.TrimPrefix(strings.ReplaceAll(name, `\`, "/"), "./"), nil
}
