// Package files lists samples whose fields are files that patterns name.
package files

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

// maxLabel is the most bytes in a label's file.
const maxLabel = 1024

// Config is the source type files.
type Config struct {
	Path   string          `json:"path" required:"true" path:"true" help:"The folder that the patterns start from."`
	Fields dataset.Mapping `json:"fields" required:"true" help:"Each field's pattern, with {id} for the sample's name and {t} for a frame's number."`
	Exif   bool            `json:"exif" default:"true" help:"Whether to turn pictures upright by their EXIF orientation."`
}

// field is a field, its pattern and the files that match it.
type field struct {
	sample.Field
	*pattern
	found  []match        // sorted by id and frame
	labels map[int]string // by file
}

type match struct {
	id    string
	frame uint64
	file  int
}

// Check validates the fields.
func (c *Config) Check() error {
	_, err := c.resolve()
	return err
}

func (c *Config) resolve() ([]*field, error) {
	mapped, err := c.Fields.Resolve()
	if err != nil {
		return nil, err
	}
	if len(mapped) == 0 {
		return nil, dataset.Configf("fields is empty; give at least one, as in {image: \"rgb/{id}.jpg\"}")
	}
	var fields []*field
	for _, m := range mapped {
		p, err := parsePattern(m.From)
		switch {
		case err != nil:
			return nil, dataset.Configf("field %s: the pattern %q %w", m.Name, m.From, err)
		case p.timed && !m.Kind.Spatial() && m.Kind != sample.Array:
			return nil, dataset.Configf("field %s has {t}, but the kind %s cannot have a time axis; use array", m.Name, m.Kind)
		case m.Time && !p.timed && m.Kind.Spatial():
			return nil, dataset.Configf("field %s has `time`, and the kind %s needs a file for each frame; put {t} in its pattern", m.Name, m.Kind)
		}
		m.Time, m.Listed = m.Time || p.timed, m.Kind == sample.Label
		fields = append(fields, &field{Field: m.Field, pattern: p, labels: map[int]string{}})
	}
	return fields, nil
}

// List implements dataset.Config. The first field's files are the samples, so others may serve several splits.
func (c *Config) List(ctx context.Context, b *dataset.Builder) error {
	fields, err := c.resolve()
	if err != nil {
		return err
	}
	if _, err := b.Find(ctx, c.Path, storage.Folder); err != nil {
		return err
	}
	b.SetExif(c.Exif)
	for k, f := range fields {
		b.AddField(f.Field)
		if slices.IndexFunc(fields, func(g *field) bool { return g.folder == f.folder }) == k {
			if err := c.search(ctx, b, f.folder, fields); err != nil {
				return fmt.Errorf("field %s: %w", f.Name, err)
			}
		}
		if err := c.order(b, f); err != nil {
			return err
		}
	}
	return c.pair(b, fields)
}

// search walks a folder for all the fields that start from it.
func (c *Config) search(ctx context.Context, b *dataset.Builder, folder string, fields []*field) error {
	keep := func(name string) bool {
		return slices.ContainsFunc(fields, func(f *field) bool {
			return f.folder == folder && (f.ending == "" || dataset.HasExtension(name, []string{f.ending}))
		})
	}
	name := []byte(folder)
	root := storage.Join(c.Path, strings.TrimSuffix(folder, "/"))
	return b.Walk(ctx, root, storage.Filter{Keep: keep}, func(rel []byte, info storage.Info) (err error) {
		name = append(name[:len(folder)], rel...)
		file := -1
		for _, f := range fields {
			id, frame, ok := f.match(name)
			if !ok || info.Type == storage.Folder || f.folder != folder || f.outbid(name, fields) {
				continue
			}
			if file < 0 {
				file = b.File(c.Path, name, info)
			}
			m := match{frame: frame, file: file}
			if n := len(f.found); n > 0 && f.found[n-1].id == string(id) {
				m.id = f.found[n-1].id
			} else {
				m.id = string(id)
			}
			if f.found = append(f.found, m); f.Listed && info.Type == storage.Regular {
				if f.labels[file], err = readLabel(ctx, b, storage.Join(root, string(rel)), info); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// outbid reports whether a more exact pattern takes the file, as {id}_mask.png does from {id}.png.
func (f *field) outbid(name []byte, fields []*field) bool {
	return slices.ContainsFunc(fields, func(g *field) bool {
		if g.fixed <= f.fixed {
			return false
		}
		_, _, ok := g.match(name)
		return ok
	})
}

func readLabel(ctx context.Context, b *dataset.Builder, path string, info storage.Info) (string, error) {
	content := make([]byte, min(info.Size, maxLabel))
	if err := b.ReadAt(ctx, path, info, content, 0); err != nil {
		return "", fmt.Errorf("the label %s: %w", path, err)
	}
	b.Advance("reading labels")
	label, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(content))
	if label = strings.TrimSpace(label); err != nil || info.Size > maxLabel || strings.ContainsAny(label, "\n\r\x00") {
		return "", fmt.Errorf("%s is not one line with a class name or number; give the field the kind text or array", path)
	}
	return label, nil
}

// order sorts a field's files, and refuses two for one place.
func (c *Config) order(b *dataset.Builder, f *field) error {
	if len(f.found) == 0 {
		return dataset.Configf("field %s: no file matches %s; check the pattern", f.Name, storage.Join(c.Path, f.text))
	}
	slices.SortFunc(f.found, func(x, y match) int { return cmp.Or(storage.Compare(x.id, y.id), cmp.Compare(x.frame, y.frame)) })
	for k, m := range f.found[1:] {
		if before := f.found[k]; m.id == before.id && m.frame == before.frame {
			return fmt.Errorf("field %s: %s and %s stand for the same file; remove one", f.Name, b.Path(before.file), b.Path(m.file))
		}
	}
	return nil
}

// take removes and returns the files of an id, and drops those of earlier ones.
func (f *field) take(id string) []match {
	for len(f.found) > 0 && storage.Compare(f.found[0].id, id) < 0 {
		f.found = f.found[1:]
	}
	n := 0
	for n < len(f.found) && f.found[n].id == id {
		n++
	}
	own := f.found[:n]
	f.found = f.found[n:]
	return own
}

// pair gives each id its files. One that lacks a file is a bad sample.
func (c *Config) pair(b *dataset.Builder, fields []*field) error {
	paired := make([]bool, len(fields))
	firstID := fields[0].found[0].id
	for len(fields[0].found) > 0 {
		id := fields[0].found[0].id
		if err := b.Sample([]byte(id)); err != nil {
			return err
		}
		var clip []match // the frames of the first field that has some
		var clipName string
		for k, f := range fields {
			own := f.take(id)
			if paired[k] = paired[k] || len(own) > 0; f.timed && len(clip) == 0 {
				clip, clipName = own, f.Name
			}
			switch {
			case len(own) == 0 && (f.timed || f.Listed):
				b.Bad(k, "it has no "+storage.Join(c.Path, f.text))
			case len(own) == 0:
				missing := b.File(c.Path, []byte(f.name(id, 0)), storage.Info{Type: storage.Missing})
				b.Locate(k, dataset.Location{File: missing, Length: dataset.Whole})
			case f.Listed:
				b.Label(k, f.labels[own[0].file])
			case f.timed && !slices.EqualFunc(own, clip, func(x, y match) bool { return x.frame == y.frame }):
				b.Bad(k, fmt.Sprintf("only one of its fields %s and %s has the frame %d", clipName, f.Name, oddFrame(clip, own)))
			default:
				for _, m := range own {
					b.Locate(k, dataset.Location{File: m.file, Length: dataset.Whole})
				}
			}
		}
	}
	if k := slices.Index(paired, false); k >= 0 {
		return dataset.Configf("field %s shares no id with field %s: there is no %s, for example; check the patterns",
			fields[k].Name, fields[0].Name, storage.Join(c.Path, strings.ReplaceAll(fields[k].text, idMark, firstID)))
	}
	return nil
}

// oddFrame returns the first frame that only one of two different clips has.
func oddFrame(x, y []match) uint64 {
	if len(x) < len(y) {
		x, y = y, x
	}
	for k := range y {
		if x[k].frame != y[k].frame {
			return min(x[k].frame, y[k].frame)
		}
	}
	return x[len(y)].frame
}
