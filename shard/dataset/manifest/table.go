package manifest

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/record"
)

// The header is looked for in so many rows, within so many bytes.
const (
	headRows  = 100
	headBytes = 1 << 20
)

var paddedQuote = regexp.MustCompile(`" +([,;|\t\n])`)

// table reads CSV and its relatives.
type table struct {
	*lines
	parser  *csv.Reader
	header  []string
	columns []int // by field
}

func newTable(r io.Reader, comma rune) *table {
	t := &table{lines: newLines(r)}
	t.parser = newParser(t.lines, comma)
	return t
}

func newParser(r io.Reader, comma rune) *csv.Reader {
	parser := csv.NewReader(r)
	parser.Comma, parser.FieldsPerRecord, parser.ReuseRecord, parser.TrimLeadingSpace = comma, -1, true, comma != '\t'
	return parser
}

// read returns the next row that is not empty, without the empty cells at its end.
func (t *table) read() ([]string, error) {
	for {
		t.nextRow()
		cells, err := t.parser.Read()
		if fault, ok := errors.AsType[*csv.ParseError](err); ok {
			cells, err = t.readLoosely(fault)
		}
		for len(cells) > 0 && strings.TrimSpace(cells[len(cells)-1]) == "" {
			cells = cells[:len(cells)-1]
		}
		if err != nil || len(cells) > 0 {
			return cells, err
		}
	}
}

// readLoosely takes stray quotes as text, but only within one line, where they cannot swallow other rows.
func (t *table) readLoosely(fault *csv.ParseError) ([]string, error) {
	if fault.StartLine == t.number && fault.Line == t.number {
		parser := newParser(bytes.NewReader(paddedQuote.ReplaceAll(t.line, []byte(`"$1`))), t.parser.Comma)
		parser.LazyQuotes = errors.Is(fault, csv.ErrBareQuote)
		cells, err := parser.Read()
		if err == nil && !strings.HasSuffix(cells[len(cells)-1], "\n") {
			return cells, nil
		}
		if t.parser.Comma == '\t' { // Many writers of TSV know no quoting.
			return strings.Split(strings.TrimSuffix(string(t.line), "\n"), "\t"), nil
		}
	}
	return nil, fmt.Errorf(`the row at line %d has a quote that is not closed, or text after one; put the cell in quotes, and write "" for each quote in it`,
		fault.StartLine)
}

// findHeader returns the separator and the number of rows above the header. That is the row with the most of the wanted
// columns, and then the widest, since a title may happen to hold one.
func findHeader(head []byte, mapping dataset.Mapping) (comma rune, above int) {
	best := -1
	for _, candidate := range ",\t;|" {
		t := newTable(bytes.NewReader(head), candidate)
		for row := range headRows {
			cells, err := t.read()
			if err != nil {
				break
			}
			wanted := 0
			for _, f := range mapping {
				if column, _ := findColumn(cells, f.From); column >= 0 {
					wanted++
				}
			}
			if len(mapping) == 0 {
				if usual := record.Usual(cells, nil); record.NoPicture(usual, "", "", nil) == nil {
					wanted = len(usual)
				}
			}
			if score := wanted*headBytes + len(cells); score > best {
				best, comma, above = score, candidate, row
			}
		}
	}
	if best < 0 {
		comma = ','
	}
	return comma, above
}

// findColumn prefers the very name to one that differs in case or spaces. It returns -1 if there is neither.
func findColumn(names []string, name string) (column int, unique bool) {
	if column = slices.Index(names, name); column >= 0 {
		return column, !slices.Contains(names[column+1:], name)
	}
	folded := record.Fold(name)
	alike := func(other string) bool { return record.Fold(other) == folded }
	column = slices.IndexFunc(names, alike)
	return column, !slices.ContainsFunc(names[column+1:], alike)
}

func (t *table) begin(above int) error {
	for range above + 1 {
		cells, err := t.read()
		if err != nil {
			return err
		}
		t.header = slices.Clone(cells)
	}
	return nil
}

func (t *table) names() []string { return t.header }

func (t *table) choose(path string, fields []dataset.Mapped) error {
	for _, f := range fields {
		column, unique := findColumn(t.header, f.From)
		if column < 0 {
			return record.Unknown(f, path, "header row with the column", t.header)
		} else if !unique {
			return dataset.Configf("field %s: %s has two columns named %q; rename one", f.Name, path, f.From)
		}
		t.columns = append(t.columns, column)
	}
	return nil
}

func (t *table) next(values []string) (line int, err error) {
	cells, err := t.read()
	for err == nil && slices.Equal(cells, t.header) { // Files that were joined repeat it.
		cells, err = t.read()
	}
	if err != nil {
		return 0, err
	}
	if len(cells) > len(t.header) {
		return 0, fmt.Errorf("line %d has %d cells, and the header %d; put any cell that holds %q in quotes, and name every column",
			t.number, len(cells), len(t.header), t.parser.Comma)
	}
	for field, column := range t.columns {
		if values[field] = ""; column < len(cells) {
			values[field] = cells[column]
		}
	}
	return t.number, nil
}
