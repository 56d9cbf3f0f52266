// Package webdataset lists tars in which the members of a sample share a name, and reads them in place.
package webdataset

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/record"
)

// Config is the source type webdataset.
type Config struct {
	Path   string          `json:"path" required:"true" path:"true" help:"A tar, a folder of them, a glob, or a range such as train-{000..123}.tar."`
	Fields dataset.Mapping `json:"fields" help:"Each field's extension, or several such as jpg;png. By default: a picture, cls and txt."`
	Exif   bool            `json:"exif" default:"true" help:"Whether to turn pictures upright by their EXIF orientation."`
}

// List implements dataset.Config.
func (c *Config) List(ctx context.Context, b *dataset.Builder) error {
	b.SetExif(c.Exif)
	files, err := record.Find(ctx, b, c.Path, "tars", isTar)
	if err != nil {
		return err
	}
	x := record.NewIndexer(b, c.Path)
	defer x.Close()
	var (
		first      string
		extensions []string
	)
	for k := 0; k < len(files) && len(extensions) == 0; k++ {
		first = files[k].Path()
		if extensions, err = record.Survey(ctx, x, files[k], func(o record.Open) ([]string, error) { return survey(o.Window) }); err != nil {
			return err
		}
	}
	mapping := c.Fields
	if len(mapping) == 0 {
		mapping = usual(extensions)
		if err := record.NoPicture(mapping, first, "extension", extensions); err != nil {
			return err
		}
	}
	mapped, err := mapping.Resolve()
	if err != nil {
		return err
	}
	fields := make([]field, len(mapped))
	for k, m := range mapped {
		if fields[k], err = newField(m); err != nil {
			return err
		}
		if !slices.ContainsFunc(extensions, func(e string) bool { _, ok := fields[k].match(e); return ok }) {
			return record.Unknown(m, first, "extension", extensions)
		}
		b.AddField(fields[k].Field)
	}
	return x.Index(ctx, files, fields, func(o record.Open, rows *record.Rows) error { return index(o.Window, fields, rows) })
}

// NewReader implements dataset.ReaderConfig.
func (c *Config) NewReader(_ context.Context, t *dataset.Table) (dataset.Reader, error) {
	return record.NewReader(t, c.Path), nil
}

func isTar(name string) bool {
	return dataset.HasExtension(strings.TrimSuffix(strings.ToLower(name), ".gz"), []string{".tar", ".tgz"})
}

// survey returns a tar's extensions. A lone txt among pictures is a README, and no caption.
func survey(w *record.Window) ([]string, error) {
	const mostKeys, mostExtensions = 1 << 20, 1 << 12
	firsts, grouped, lone := map[string]string{}, map[string]bool{}, map[string]bool{}
	err := eachMember(w, func(m member) error {
		if len(grouped)+len(lone) >= mostExtensions {
			return nil
		}
		if other, known := firsts[m.key]; known {
			grouped[other], grouped[m.extension] = true, true
		} else if lone[m.extension] = true; len(firsts) < mostKeys {
			firsts[m.key] = m.extension
		}
		return nil
	})
	for extension := range lone {
		if extension != "txt" || len(lone) == 1 {
			grouped[extension] = true
		}
	}
	return slices.Sorted(maps.Keys(grouped)), err
}

func usual(extensions []string) dataset.Mapping {
	pictures := strings.ReplaceAll(strings.Join(dataset.ImageExtensions, ";"), ".", "")
	mapping := dataset.Mapping{}
	for name, from := range map[string]string{"image": pictures, "label": "cls;cls2;class", "text": "txt;text;caption"} {
		if slices.ContainsFunc(strings.Split(from, ";"), func(e string) bool { return slices.Contains(extensions, e) }) {
			mapping[name] = dataset.FieldConfig{From: from}
		}
	}
	return mapping
}

// field is a field and the members that may hold it.
type field struct {
	sample.Field
	extensions []string // the first that a sample has wins; {t} stands for a frame's number
	member     string   // within JSON
}

func newField(m dataset.Mapped) (field, error) {
	f := field{Field: m.Field}
	from, member, _ := strings.Cut(m.From, "/")
	for extension := range strings.SplitSeq(strings.ToLower(from), ";") {
		f.extensions = append(f.extensions, strings.TrimPrefix(strings.TrimSpace(extension), "."))
	}
	frames := strings.Contains(from, "{t}")
	f.member, f.Listed, f.Time = member, member != "" || f.Kind == sample.Label, f.Time || frames
	switch {
	case f.Kind.Spatial() && member != "":
		return f, dataset.Configf("field %s: a picture cannot lie inside JSON; give its member's extension", f.Name)
	case f.Kind.Spatial() && f.Time && !frames:
		return f, dataset.Configf("field %s has a time axis; number its members with {t}, as in {t}.jpg", f.Name)
	case !f.Kind.Spatial() && frames:
		return f, dataset.Configf("field %s: only pictures may have a member for each frame; store one array, and set `time: true`", f.Name)
	}
	return f, nil
}

// match returns a frame's number, or without a time axis the extension's place among the choices.
func (f *field) match(extension string) (order int, ok bool) {
	for rank, choice := range f.extensions {
		if choice == extension {
			return rank, true
		}
		before, after, frames := strings.Cut(choice, "{t}")
		if !frames {
			continue
		}
		rest, starts := strings.CutPrefix(extension, before)
		digits, ends := strings.CutSuffix(rest, after)
		if t, err := strconv.ParseUint(digits, 10, 31); starts && ends && err == nil {
			return int(t), true
		}
	}
	return 0, false
}
