package camvid

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

const (
	maxClasses    = 256 // A mask holds bytes.
	maxTableBytes = 1 << 20
)

// classes is the class table, in the order of the class numbers.
type classes struct {
	names  []string
	colors [][3]uint8
}

// tables are the places where the class table may lie. The first that exists counts.
var tables = []struct {
	name  string
	parse func([]byte) (classes, error)
}{
	{"report/class_dict.json", parseJSON},
	{"class_dict.csv", parseCSV},
}

func readClasses(ctx context.Context, b *dataset.Builder, root string) (classes, error) {
	for _, table := range tables {
		path := storage.Join(root, table.name)
		file, err := b.OpenText(ctx, path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return classes{}, err
		}
		text, err := io.ReadAll(io.LimitReader(file, maxTableBytes+1))
		if err := errors.Join(err, file.Close()); err != nil {
			return classes{}, err
		}
		if len(text) > maxTableBytes {
			return classes{}, fmt.Errorf("%s is over the limit of %d bytes for a class table", path, maxTableBytes)
		}
		c, err := table.parse(text)
		if err == nil && len(c.names) == 0 {
			err = errors.New("it has no classes")
		}
		if err != nil {
			return c, fmt.Errorf("%s: %w", path, err)
		}
		return c, nil
	}
	return classes{}, dataset.Configf("%s has no class table; add %s or %s, or use the source type files", root, tables[0].name, tables[1].name)
}

func (c *classes) add(name string, values []string) error {
	var channels []int
	for _, text := range values {
		// Spreadsheets and data frames write 64 as 64.0.
		value, err := strconv.ParseFloat(strings.Trim(text, "\" \t\u00a0"), 64)
		if err != nil || value != math.Trunc(value) || math.Abs(value) > 255 {
			value = -1
		}
		channels = append(channels, int(value))
	}
	color, ok := dataset.Color(channels)
	switch other := slices.Index(c.colors, color); {
	case !utf8.ValidString(name):
		return fmt.Errorf("the name %.80q is not UTF-8; save the file as UTF-8", name)
	case !ok:
		return fmt.Errorf("the colour %.20q of %.80q is not red, green and blue from 0 to 255", values[:min(len(values), 4)], name)
	case other >= 0:
		return fmt.Errorf("%.80q and %.80q have the same colour; give each class its own", c.names[other], name)
	case len(c.names) == maxClasses:
		return fmt.Errorf("there are more than the %d classes that a mask can hold", maxClasses)
	}
	c.names, c.colors = append(c.names, strings.TrimSpace(name)), append(c.colors, color)
	return nil
}

func parseJSON(text []byte) (c classes, err error) {
	const form = `write {"0": ["Animal", [64, 128, 64]], "1": ...}`
	var entries map[string][2]jsontext.Value
	if err := json.Unmarshal(text, &entries); err != nil {
		return c, fmt.Errorf("%w; %s", err, form)
	}
	for number := range len(entries) {
		entry, found := entries[strconv.Itoa(number)]
		if !found {
			return c, fmt.Errorf("it has %d classes, but no class %d; number them from 0, without gaps", len(entries), number)
		}
		var name string
		var color []jsontext.Value
		if json.Unmarshal(entry[0], &name) != nil || json.Unmarshal(entry[1], &color) != nil {
			return c, fmt.Errorf("class %d is not a name and a colour; %s", number, form)
		}
		values := make([]string, len(color))
		for k, value := range color {
			values[k] = string(value)
		}
		if err := c.add(name, values); err != nil {
			return c, fmt.Errorf("class %d: %w", number, err)
		}
	}
	return c, nil
}

// parseCSV takes the separator under which some row is the header, and skips what lies above that.
func parseCSV(text []byte) (classes, error) {
	text = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)))
	for _, separator := range ",;\t|" {
		rows := csv.NewReader(bytes.NewReader(text))
		rows.Comma, rows.FieldsPerRecord, rows.LazyQuotes, rows.TrimLeadingSpace = separator, -1, true, separator != '\t'
		for row, err := rows.Read(); err == nil; row, err = rows.Read() {
			if columns := findColumns(row); !slices.Contains(columns, -1) {
				return readRows(rows, columns)
			}
		}
	}
	return classes{}, errors.New("no row is the header; begin the table with name,r,g,b")
}

func findColumns(row []string) (columns []int) {
	for _, spellings := range [][]string{{"name", "class"}, {"r", "red"}, {"g", "green"}, {"b", "blue"}} {
		column := -1
		for _, spelling := range spellings {
			if column < 0 {
				column = slices.IndexFunc(row, func(cell string) bool { return strings.EqualFold(strings.TrimSpace(cell), spelling) })
			}
		}
		columns = append(columns, column)
	}
	return columns
}

func readRows(rows *csv.Reader, columns []int) (c classes, err error) {
	for {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return c, nil
		} else if err != nil {
			return c, err
		}
		if strings.TrimSpace(strings.Join(row, "")) == "" {
			continue
		}
		cells := make([]string, len(columns))
		for k, column := range columns {
			if column < len(row) {
				cells[k] = row[column]
			}
		}
		if err := c.add(cells[0], cells[1:]); err != nil {
			line, _ := rows.FieldPos(0)
			return c, fmt.Errorf("line %d: %w", line, err)
		}
	}
}
