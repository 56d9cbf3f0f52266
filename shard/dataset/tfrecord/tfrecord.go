// Package tfrecord reads TensorFlow's Examples and SequenceExamples in place, and writes the ones that export makes.
package tfrecord

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/record"
)

// Config is the source type tfrecord.
type Config struct {
	Path   string          `json:"path" required:"true" path:"true" help:"A TFRecord file, a folder of them, a glob, or a range such as train-{00000..01023}-of-01024."`
	Fields dataset.Mapping `json:"fields" help:"Each field's feature. By default, those that export, ImageNet and object-detection records have."`
	Exif   bool            `json:"exif" default:"true" help:"Whether to turn pictures upright by their EXIF orientation."`
}

var usualName = regexp.MustCompile(`(?i)(\.(tf)?rec(ords?)?|-\d+-of-\d+)(\.gz|\.gzip)?$`)

// IsUsualName reports whether a folder's listing takes a file for TFRecords.
func IsUsualName(name string) bool { return usualName.MatchString(name) }

// sketch is what the first record shows.
type sketch struct {
	Features map[string]outline
	About    *About
}

type outline struct {
	Strings, List, Frames, Single bool
	// Planes is a tensor of three axes whose last is too long for channels.
	Planes bool
}

// layout is how records become samples.
type layout struct {
	Fields []dataset.Mapped
	// Objects is the first of objectFields, or 0 if the records have none.
	Objects int
	// Classes, if there are any, are what the labels number.
	Classes []string
}

// List implements dataset.Config.
func (c *Config) List(ctx context.Context, b *dataset.Builder) error {
	b.SetExif(c.Exif)
	files, err := record.Find(ctx, b, c.Path, "TFRecord files", IsUsualName)
	if err != nil {
		return err
	}
	x := record.NewIndexer(b, c.Path)
	defer x.Close()
	x.Plain = isHeader
	var first sketch
	path := c.Path
	for k := 0; k < len(files) && first.Features == nil; k++ {
		path = files[k].Path()
		if first, err = record.Survey(ctx, x, files[k], func(o record.Open) (sketch, error) { return survey(o.Window) }); err != nil {
			return err
		}
	}
	if first.Features == nil {
		return dataset.Configf("%s holds no records; check the path", c.Path)
	}
	l, err := first.layout(path, c.Fields)
	if err != nil {
		return err
	}
	var features []string
	for _, f := range l.Fields {
		b.AddField(f.Field)
		features = append(features, f.From)
	}
	extra, err := json.Marshal(features)
	if err != nil {
		return err
	}
	if b.SetExtra(extra); len(l.Classes) > 0 {
		b.SetClasses(l.Classes)
	}
	return x.Index(ctx, files, l, func(o record.Open, rows *record.Rows) error { return index(o.Window, l, rows) })
}

func survey(w *record.Window) (s sketch, err error) {
	const mostFeatures = 1 << 12
	err = eachRecord(w, func(data span) error {
		if stored := w.Peek(data.offset, int(data.length+sumSize)); int64(len(stored)) < data.length+sumSize {
			return nil // eachRecord says that it is cut short.
		}
		found := map[string]feature{}
		if err := eachFeature(w, data, func(name []byte, f feature) {
			if len(found) < mostFeatures {
				found[string(name)] = f
			}
		}); err != nil {
			return fmt.Errorf("record 0: %s; check the source's type", err.Error())
		}
		var v values
		s.Features = map[string]outline{}
		for name, f := range found {
			_ = v.read(w, f) // Reading the sample reports what is wrong with it.
			t, _ := unwrap(w, &v)
			s.Features[name] = outline{
				Strings: len(v.strings) > 0, List: f.list, Single: !f.list && len(v.strings)+v.count() == 1,
				Frames: f.list || len(t.strings) > 1 || len(t.shape) == 4 || t.dtype == 0 && len(t.shape) == 1,
				Planes: len(t.shape) == 3 && t.shape[0] > 1 && t.shape[2] > 4,
			}
		}
		if f := found[aboutFeature]; f.found {
			if text, err := v.data(w, f); err != nil || json.Unmarshal(text.Encoded, &s.About) != nil {
				return errors.New("its feature " + aboutFeature + " is damaged; export it again")
			}
		}
		return errEnough
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return s, err
}

func (s sketch) layout(path string, mapping dataset.Mapping) (l layout, err error) {
	names := slices.Sorted(maps.Keys(s.Features))
	if s.About != nil && len(mapping) == 0 {
		l.Fields, err = s.About.fields()
		l.Classes = s.About.Classes
		return l, err
	}
	usual := len(mapping) == 0
	if usual {
		mapping = record.Usual(names, func(kind, name string) bool {
			if kind == "label" {
				return s.Features[name].Single
			}
			return kind == "array" || s.Features[name].Strings && record.Fold(name) != "filename"
		})
		if err := record.NoPicture(mapping, path, "feature", names); err != nil {
			return l, err
		}
	}
	if l.Fields, err = mapping.Resolve(); err != nil {
		return l, err
	}
	for k := range l.Fields {
		f := &l.Fields[k]
		stored, found := s.Features[f.From]
		if !found {
			return l, record.Unknown(*f, path, "feature", names)
		}
		f.Listed = f.Kind == sample.Label
		f.Time = f.Time || f.Kind.Spatial() && (stored.Frames || stored.Planes && f.Kind != sample.Image) || f.Kind == sample.Array && stored.List
	}
	// ImageNet's records have boxes too, but only for some pictures, and not these classes.
	if _, found := s.Features[objectFeatures[classes]]; found && usual && !l.Fields[0].Time {
		l.Objects = len(l.Fields)
		l.Fields = append(l.Fields, objectFields...)
	}
	return l, nil
}
