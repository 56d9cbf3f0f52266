package dataset

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// Mix joins sources that have the same fields. It has no table of its own: its listing is a view of theirs.
type Mix struct {
	Sources []MixPart `json:"sources" required:"true" help:"The sources, in the order of their source_index."`
}

// MixPart is one source of a Mix.
type MixPart struct {
	Source Config   `json:"source" required:"true" help:"A path, or a mapping with a type."`
	Weight *float64 `json:"weight" help:"Its share of the rows, whatever its size. Give every source one, or none."`
	Name   string   `json:"name" help:"The prefix of its keys; by default its number."`
}

// Short names the setting that a bare path gives.
func (MixPart) Short() string { return "source" }

// List implements Config. A Library lists only a mix's sources, so this is reached only by a mix among them.
func (*Mix) List(context.Context, *Builder) error {
	return Configf("a mix cannot hold another mix; put all the sources in one")
}

func (m *Mix) name(k int) string { return cmp.Or(m.Sources[k].Name, strconv.Itoa(k)) }

// Check validates the names and weights.
func (m *Mix) Check() error {
	if len(m.Sources) == 0 {
		return Configf("a mix needs at least one source")
	}
	taken := map[string]bool{}
	for k, s := range m.Sources {
		switch name := m.name(k); {
		case taken[name] || strings.Contains(name, "/"):
			return Configf("the name %q of a source in the mix is taken or has a slash; choose another", name)
		case (s.Weight == nil) != (m.Sources[0].Weight == nil):
			return Configf("only one of the sources %s and %s in the mix has a weight; give every source one, or none", m.name(0), name)
		case s.Weight != nil && *s.Weight <= 0:
			return Configf("source %s in the mix has the weight %g; make it positive, or remove the source", name, *s.Weight)
		default:
			taken[name] = true
		}
	}
	return nil
}

func (l *Library) openMix(ctx context.Context, m *Mix, id string, progress func(string, int64)) (mixed *Listing, err error) {
	if err := m.Check(); err != nil {
		return nil, err
	}
	ids := make([]string, len(m.Sources))
	copy(ids, strings.Split(id, "-"))
	var members []*Listing
	release := func() {
		for _, member := range members {
			member.Close()
		}
	}
	defer func() {
		if err != nil {
			release()
		}
	}()
	for k, s := range m.Sources {
		member, err := l.open(ctx, s.Source, ids[k], progress)
		if err != nil {
			return nil, fmt.Errorf("source %s of the mix: %w", m.name(k), err)
		}
		members, ids[k] = append(members, member), member.id
	}
	mixed = &Listing{id: strings.Join(ids, "-"), fields: slices.Clone(members[0].fields), release: release}
	var cacheIDs, digests []string
	for k, member := range members {
		p := member.parts[0]
		p.start, p.prefix, p.number, p.salt = mixed.length, m.name(k)+"/", []int64{int64(k)}, xxh3.HashString(member.cacheID)
		if weight := m.Sources[k].Weight; weight != nil {
			p.weight = *weight
		}
		if p.fieldOf, err = matchFields(mixed.fields, member); err == nil && member.Exif() != members[0].Exif() {
			err = fmt.Errorf("its `exif` is %t", member.Exif())
		}
		if err != nil {
			return nil, Configf("source %s of the mix is unlike source %s: %w; give them the same fields and settings", m.name(k), m.name(0), err)
		}
		mixed.parts, mixed.length = append(mixed.parts, p), mixed.length+p.length
		cacheIDs, digests = append(cacheIDs, member.cacheID), append(digests, p.prefix, member.digest)
	}
	if mixed.length > MaxSamples {
		return nil, Configf("the mix has %d samples, and the limit is %d", mixed.length, MaxSamples)
	}
	mixed.cacheID, mixed.digest = hashOf(cacheIDs...), hashOf(digests...)
	if err := mixed.uniteClasses(); err != nil {
		return nil, err
	}
	mixed.fields = append(mixed.fields, sample.Field{Name: SourceIndex, Kind: sample.Label, Listed: true})
	return mixed, nil
}

// matchFields returns the member's number for each field, then -1 for SourceIndex.
// A field stays Listed only if it is in every member.
func matchFields(fields []sample.Field, member *Listing) ([]int, error) {
	var numbers []int
	for k, f := range fields {
		n := slices.IndexFunc(member.fields, func(g sample.Field) bool { return g.Name == f.Name })
		if n < 0 {
			return nil, fmt.Errorf("it has no field %s", f.Name)
		}
		if describe(fields[k:k+1]) != describe(member.fields[n:n+1]) || f.Type != member.fields[n].Type {
			return nil, fmt.Errorf("its field %s differs in kind, type, time axis, colours or scale", f.Name)
		}
		fields[k].Listed = f.Listed && member.fields[n].Listed
		numbers = append(numbers, n)
	}
	for n, g := range member.fields {
		if !slices.Contains(numbers, n) {
			return nil, fmt.Errorf("only it has the field %s", g.Name)
		}
	}
	return append(numbers, -1), nil
}

// uniteClasses gives a mix its classes. Named labels are numbered afresh if the sources' names differ. Masks, boxes and
// numeric labels keep their numbers, so there the sources must not disagree on what a number means.
func (l *Listing) uniteClasses() error {
	label := slices.IndexFunc(l.fields, func(f sample.Field) bool { return f.Kind == sample.Label })
	first := &l.parts[0]
	same := true
	for k := range l.parts {
		p := &l.parts[k]
		same = same && slices.Equal(p.table.head.classes, first.table.head.classes)
		for field, f := range l.fields {
			names, others := p.names(field), first.names(field)
			if (names == "") != (others == "") {
				return Configf("field %s holds class names in only one of the sources %s and %s of the mix; use names in all, or numbers",
					f.Name, first.name(), p.name())
			}
			if field != label && names != others {
				return Configf("field %s has different names in the sources %s and %s of the mix, and only %s is renumbered; use numbers",
					f.Name, first.name(), p.name(), l.fields[label].Name)
			}
		}
	}
	if same || label < 0 || first.names(label) == "" {
		return l.overlayClasses()
	}
	for k := range l.parts {
		l.classes = append(l.classes, l.parts[k].table.head.classes...)
	}
	slices.Sort(l.classes)
	l.classes = slices.Compact(l.classes)
	for k := range l.parts {
		p := &l.parts[k]
		p.labeled = p.fieldOf[label]
		for _, name := range p.table.head.classes {
			number, _ := slices.BinarySearch(l.classes, name)
			p.relabel = append(p.relabel, int64(number))
		}
	}
	return nil
}

func (l *Listing) overlayClasses() error {
	for k := range l.parts {
		for number, name := range l.parts[k].table.head.classes {
			if number == len(l.classes) {
				l.classes = append(l.classes, name)
			}
			if known := l.classes[number]; known != "" && name != "" && known != name {
				return Configf("class %d is %q in source %s of the mix, but %q in an earlier one; number the classes alike",
					number, name, l.parts[k].name(), known)
			}
			l.classes[number] = cmp.Or(name, l.classes[number])
		}
	}
	return nil
}

func (p *part) name() string { return strings.TrimSuffix(p.prefix, "/") }

func (p *part) names(field int) string { return p.table.head.Names[p.fieldOf[field]] }
