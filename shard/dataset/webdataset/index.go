package webdataset

import (
	"archive/tar"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset/record"
)

// part is a member that a field may take.
type part struct {
	sample, field, order int32
	bad                  bool
	offset, length       int64
	text                 string // a Listed field's value, or why the part is bad
}

// index groups a tar's members by key, wherever they lie. Samples keep the order of their first members.
func index(w *record.Window, fields []field, rows *record.Rows) error {
	var (
		keys    []string
		numbers = map[string]int32{}
		parts   []part
		links   = map[int]string{} // from a part to the name that it shares its content with
	)
	err := eachMember(w, func(m member) error {
		for k := range fields {
			f := &fields[k]
			order, ok := f.match(m.extension)
			if !ok {
				continue
			}
			number, known := numbers[m.key]
			if !known {
				number, keys = int32(len(keys)), append(keys, m.key)
				numbers[m.key] = number
			}
			p := part{sample: number, field: int32(k), order: int32(order), offset: m.offset, length: m.Size}
			if !isWhole(m.Header) {
				p.bad, p.text = true, "its "+f.Name+" is a link or a sparse file; pack it with tar --dereference"
			} else if f.Listed {
				p.text, p.bad = f.value(w, m)
			}
			if m.Typeflag == tar.TypeLink {
				links[len(parts)] = m.Linkname
			}
			parts = append(parts, p)
		}
		return nil
	})
	if err != nil {
		return err
	}
	sorted := slices.SortedFunc(slices.Values(parts), compare)
	for k, name := range links {
		link := parts[k]
		key, extension, _ := splitName(name)
		number, known := numbers[key]
		order, ok := fields[link.field].match(extension)
		if from, found := slices.BinarySearchFunc(sorted, part{sample: number, field: link.field, order: int32(order)}, compare); known && ok && found {
			to, _ := slices.BinarySearchFunc(sorted, link, compare)
			sorted[to] = sorted[from]
			sorted[to].sample, sorted[to].order = link.sample, link.order
		}
	}
	return describe(sorted, keys, fields, rows)
}

func compare(a, b part) int {
	return cmp.Or(cmp.Compare(a.sample, b.sample), cmp.Compare(a.field, b.field), cmp.Compare(a.order, b.order))
}

// value returns the text of a Listed field, or why it has none.
func (f *field) value(w *record.Window, m member) (text string, bad bool) {
	if m.Size > record.MaxValue {
		return fmt.Sprintf("its %s has more than %d bytes", f.Name, record.MaxValue), true
	}
	text = strings.TrimPrefix(string(w.Peek(m.offset, int(m.Size))), "\ufeff")
	if f.member == "" {
		return text, false
	}
	var object map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &object) != nil {
		return "the member that holds its " + f.Name + " is no JSON object", true
	}
	if text, found := record.Member(object, f.member); found {
		return text, false
	}
	return "its JSON has no " + f.member, true
}

func describe(parts []part, keys []string, fields []field, rows *record.Rows) error {
	for k, p := range parts {
		f, number := &fields[p.field], int(p.field)
		switch {
		case k == 0 || parts[k-1].sample != p.sample:
			if err := rows.Sample(keys[p.sample]); err != nil {
				return err
			}
		case compare(parts[k-1], p) == 0:
			return fmt.Errorf("two members give the %s of %q; give each sample a name of its own, with no dot in it", f.Name, keys[p.sample])
		case parts[k-1].field == p.field && (!f.Time || !f.Kind.Spatial()):
			continue // An earlier choice of extension is there.
		}
		switch {
		case p.bad:
			rows.Bad(number, p.text)
		case !f.Listed:
			rows.Locate(number, p.offset, p.length)
		case f.Kind == sample.Label:
			rows.Label(number, p.text)
		case f.Kind == sample.Text:
			rows.Text(number, []byte(p.text))
		default:
			if tensor, err := record.Numbers(p.text); err == nil {
				rows.Tensor(number, tensor)
			} else {
				rows.Bad(number, "its "+f.Name+" is no number or even list of numbers")
			}
		}
	}
	return nil
}
