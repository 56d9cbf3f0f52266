package files

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

const (
	idMark    = "{id}"
	frameMark = "{t}"
	maxDigits = 19 // enough for nanoseconds since 1970
)

var marks = regexp.MustCompile(`\{[^{}]*\}`)

// pattern is a relative path with {id} in it at least once, and {t} at most once.
type pattern struct {
	text   string
	parts  []string // marks, and the literal text between them
	ending string   // the extension, which matches in any letter case and is no part
	folder string   // the deepest one that holds every match
	ids    int
	timed  bool
	fixed  int // literal bytes
}

func parsePattern(text string) (*pattern, error) {
	p := &pattern{text: strings.TrimPrefix(strings.ReplaceAll(text, `\`, "/"), "./")}
	rest := p.text
	if ending := path.Ext(rest); !strings.ContainsAny(ending, "{}") {
		p.ending, rest = ending, strings.TrimSuffix(rest, ending)
	}
	p.fixed = len(p.text)
	done := 0
	for _, at := range marks.FindAllStringIndex(rest, -1) {
		switch mark := rest[at[0]:at[1]]; {
		case mark == idMark:
			p.ids++
		case mark == frameMark && !p.timed:
			p.timed = true
		default:
			return nil, fmt.Errorf("has %s; write {id} for a sample's name and, once, {t} for a frame's number of any width", mark)
		}
		p.parts, p.fixed, done = append(p.parts, rest[done:at[0]], rest[at[0]:at[1]]), p.fixed-(at[1]-at[0]), at[1]
	}
	p.parts = append(p.parts, rest[done:])
	switch {
	case p.ids == 0:
		return nil, errors.New("has no {id}; put that where the samples' files differ, as in rgb/{id}.jpg")
	case strings.HasPrefix(p.text, "/") || storage.IsURL(p.text):
		return nil, errors.New("is absolute; make it relative to the source's `path`")
	}
	p.folder = p.parts[0][:strings.LastIndexByte(p.parts[0], '/')+1]
	return p, nil
}

// match finds the id and the frame in a path. Where an id's digits touch the frame's, the frame takes them all.
func (p *pattern) match(name []byte) (id []byte, frame uint64, ok bool) {
	free := len(name) - p.fixed
	if free < p.ids || !bytes.EqualFold(name[len(name)-len(p.ending):], []byte(p.ending)) {
		return nil, 0, false
	}
	if !p.timed {
		return p.fit(name, free, 0)
	}
	for digits := min(maxDigits, free-p.ids); digits > 0 && !ok; digits-- {
		id, frame, ok = p.fit(name, free, digits)
	}
	return id, frame, ok
}

// fit matches with a given width of the frame's number, which fixes that of the id.
func (p *pattern) fit(name []byte, free, digits int) (id []byte, frame uint64, ok bool) {
	width := (free - digits) / p.ids
	if width*p.ids+digits != free {
		return nil, 0, false
	}
	for _, part := range p.parts {
		switch part {
		case idMark:
			ok, id, name = id == nil || bytes.Equal(id, name[:width]), name[:width], name[width:]
		case frameMark:
			for _, digit := range name[:digits] {
				if digit-'0' > 9 {
					return nil, 0, false
				}
				frame = 10*frame + uint64(digit-'0')
			}
			name = name[digits:]
		default:
			name, ok = bytes.CutPrefix(name, []byte(part))
		}
		if !ok {
			return nil, 0, false
		}
	}
	return id, frame, true
}

// name is the inverse of match.
func (p *pattern) name(id string, frame uint64) string {
	return strings.NewReplacer(idMark, id, frameMark, strconv.FormatUint(frame, 10)).Replace(p.text)
}
