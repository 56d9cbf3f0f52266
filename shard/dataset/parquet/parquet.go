// Package parquet reads Parquet files. Listing reads their footers and small columns, and pictures are read in place.
package parquet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/record"
)

// Config is the source type parquet.
type Config struct {
	Path   string          `json:"path" required:"true" path:"true" help:"A Parquet file, a folder of them, a glob, or a range such as train-{00000..00013}-of-00014.parquet."`
	Fields dataset.Mapping `json:"fields" help:"Each field's column; a/b is b within a. By default, those with usual names such as image, label and text."`
	Exif   bool            `json:"exif" default:"true" help:"Whether to turn pictures upright by their EXIF orientation."`
}

// outline is what the first file shows of a column.
type outline struct {
	Bytes, Text, List bool
	Classes           []string
}

// field is a field and how its column is read.
type field struct {
	dataset.Mapped
	// Paths says that the column names files.
	Paths bool
	// Classes, if there are any, are what the column's labels number.
	Classes []string
}

// List implements dataset.Config.
func (c *Config) List(ctx context.Context, b *dataset.Builder) error {
	b.SetExif(c.Exif)
	files, err := record.Find(ctx, b, c.Path, "Parquet files", func(name string) bool {
		return dataset.HasExtension(name, []string{".parquet", ".parq", ".pq"})
	})
	if err != nil {
		return err
	}
	x := record.NewIndexer(b, c.Path)
	defer x.Close()
	x.Plain = func([]byte) bool { return true }
	columns, err := record.Survey(ctx, x, files[0], survey)
	if err != nil {
		return err
	}
	fields, err := c.fields(files[0].Path(), columns)
	if err != nil {
		return err
	}
	var names []string
	for k, f := range fields {
		if b.AddField(f.Field); len(f.Classes) > 0 && slices.IndexFunc(fields, func(f field) bool { return f.Kind == sample.Label }) == k {
			b.SetClasses(f.Classes)
		}
		names = append(names, f.From)
	}
	extra, err := json.Marshal(names)
	if err != nil {
		return err
	}
	b.SetExtra(extra)
	return x.Index(ctx, files, fields, func(o record.Open, rows *record.Rows) error {
		file, err := open(o.Direct, o.Info.Size)
		if err != nil {
			return err
		}
		return index(file, o.Direct, fields, rows)
	})
}

func (c *Config) fields(path string, columns map[string]outline) ([]field, error) {
	names, mapping := slices.Sorted(maps.Keys(columns)), c.Fields
	if len(mapping) == 0 {
		mapping = record.Usual(names, func(kind, name string) bool {
			o := columns[name]
			return kind == "array" || !o.List && (kind == "label" || o.Bytes || o.Text)
		})
		// Pictures in the file outrank names of files, whatever their column is called.
		if image, found := mapping["image"]; found && columns[image.From].Text {
			if stored, found := record.Usual(names, func(_, name string) bool { return columns[name].Bytes })["image"]; found {
				mapping["image"] = stored
			}
		}
		// In data sets for segmentation, label is a picture.
		if label, found := mapping["label"]; found && columns[label.From].Bytes {
			if delete(mapping, "label"); mapping["mask"].From == "" {
				mapping["mask"] = label
			}
		}
		if err := record.NoPicture(mapping, path, "column", names); err != nil {
			return nil, err
		}
	}
	mapped, err := mapping.Resolve()
	fields := make([]field, len(mapped))
	for k, m := range mapped {
		o, found := columns[m.From]
		switch {
		case !found:
			return nil, record.Unknown(m, path, "column", names)
		case m.Kind.Spatial() && (o.List || m.Time || !o.Bytes && !o.Text):
			return nil, dataset.Configf("field %s: the column %s of %s does not hold one picture or path in each row; give it the kind array", m.Name, m.From, path)
		case o.List && m.Kind != sample.Array:
			return nil, dataset.Configf("field %s: the column %s of %s holds lists; give it the kind array", m.Name, m.From, path)
		}
		m.Listed = !m.Kind.Spatial() && (m.Kind != sample.Array || o.List || !o.Bytes && !o.Text)
		if fields[k] = (field{Mapped: m, Paths: !m.Listed && o.Text}); m.Kind == sample.Label {
			fields[k].Classes = o.Classes
		}
	}
	return fields, err
}

func open(from io.ReaderAt, size int64) (file *pq.File, err error) {
	defer func() {
		if cause := recover(); cause != nil { // The library panics on some damaged footers.
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			file, err = nil, fmt.Errorf("it is no Parquet file, or is cut short (%w); check the source's type, or copy it again", err)
		}
	}()
	from = record.NewWindow(from, 0) // It keeps the footer for the second look.
	if err := checkFooter(from, size); err != nil {
		return nil, err
	}
	return pq.OpenFile(from, size, pq.SkipPageIndex(true), pq.SkipBloomFilters(true), pq.SkipMagicBytes(true))
}

// leaves names the columns that hold values. A picture of Hugging Face's is the bytes in it, and a list is its elements.
func leaves(group *pq.Column, prefix string, found map[string]*pq.Column) map[string]*pq.Column {
	for _, column := range group.Columns() {
		name := prefix + column.Name()
		for wrapsList(column) {
			column = column.Columns()[0]
		}
		if column.Leaf() {
			found[name] = column
			continue
		}
		if leaves(column, name+"/", found); found[name+"/bytes"] != nil {
			found[name] = found[name+"/bytes"]
		}
	}
	return found
}

func wrapsList(c *pq.Column) bool {
	return len(c.Columns()) == 1 && (c.Repeated() || c.Columns()[0].Repeated())
}

func survey(o record.Open) (map[string]outline, error) {
	file, err := open(o.Direct, o.Info.Size)
	if err != nil {
		return nil, err
	}
	return outlines(file), nil
}

func outlines(file *pq.File) map[string]outline {
	var hub struct {
		Info struct{ Features map[string]json.RawMessage }
	}
	text, _ := file.Lookup("huggingface")
	_ = json.Unmarshal([]byte(text), &hub) // Without it, classes are named by their numbers.
	columns := map[string]outline{}
	for name, column := range leaves(file.Root(), "", map[string]*pq.Column{}) {
		var label struct{ Names []string }
		_ = json.Unmarshal(hub.Info.Features[name], &label)
		bytes := column.Type().Kind() == pq.ByteArray
		_, text := logical(column).(*format.StringType)
		columns[name] = outline{Bytes: bytes && !text, Text: text, List: column.MaxRepetitionLevel() > 0, Classes: label.Names}
	}
	return columns
}

func logical(column *pq.Column) format.LogicalTypeValue {
	if t := column.Type().LogicalType(); t != nil {
		return t.Value
	}
	return nil
}

// index locates a picture by its row. Its length is that of its column chunk, which is equal in a copy of the file.
func index(file *pq.File, from io.ReaderAt, fields []field, rows *record.Rows) error {
	found, own := leaves(file.Root(), "", map[string]*pq.Column{}), outlines(file)
	for _, f := range fields {
		o := own[f.From]
		if len(f.Classes) > 0 && len(o.Classes) > 0 && !slices.Equal(o.Classes, f.Classes) {
			return record.ErrOtherClasses
		}
		if found[f.From] == nil || o.List && (!f.Listed || f.Kind != sample.Array) || !f.Listed && !o.Bytes && !o.Text {
			return fmt.Errorf("it lacks the column %s as the first file has it; its columns are %.200s", f.From, strings.Join(slices.Sorted(maps.Keys(found)), ", "))
		}
	}
	room := int64(dataset.MaxSamples)
	for _, group := range file.Metadata().RowGroups {
		if room -= max(0, group.NumRows); room < 0 {
			return fmt.Errorf("it has more than %d rows; split it", dataset.MaxSamples)
		}
	}
	for _, group := range file.Metadata().RowGroups {
		if group.NumRows <= 0 {
			continue
		}
		cursors, lengths := make([]*cursor, len(fields)), make([]int64, len(fields))
		for k, f := range fields {
			column := found[f.From]
			if group.Columns[column.Index()].MetaData.NumValues < group.NumRows {
				return errors.New("its footer is damaged; copy it again")
			}
			c := newChunk(column, &group, file.Size())
			if lengths[k] = c.length; f.Listed || f.Paths {
				var err error
				if cursors[k], err = newCursor(dtypeOf(file, column), from, c); err != nil {
					return fmt.Errorf("column %s: %w", f.From, err)
				}
			}
		}
		for range group.NumRows {
			if err := rows.Sample(""); err != nil {
				return err
			}
			for k, c := range cursors {
				if c == nil {
					rows.Locate(k, int64(rows.Len()-1), lengths[k])
				} else if err := c.describe(&fields[k], k, rows); err != nil {
					return fmt.Errorf("column %s, row %d: %w", fields[k].From, rows.Len()-1, err)
				}
			}
		}
	}
	return nil
}
