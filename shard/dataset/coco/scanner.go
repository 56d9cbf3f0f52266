package coco

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// maxValue is the most bytes in one string or number. It allows for a picture embedded as text.
const maxValue = 64 << 20

// scanner walks JSON without holding more of it than one value. After the first error its methods do nothing.
type scanner struct {
	dec      *jsontext.Decoder
	from     io.Reader
	read     int64
	progress func(bytes int64)
	err      error
	text     []byte
}

func newScanner(from io.Reader, progress func(bytes int64)) *scanner {
	s := &scanner{from: from, progress: progress}
	s.dec = jsontext.NewDecoder(s, jsontext.AllowDuplicateNames(true))
	return s
}

// Read feeds the decoder.
func (s *scanner) Read(dst []byte) (int, error) {
	if s.read-s.dec.InputOffset() > maxValue {
		return 0, fmt.Errorf("one value is over the limit of %d bytes", maxValue)
	}
	n, err := s.from.Read(dst)
	if s.read += int64(n); s.read>>20 != (s.read-int64(n))>>20 {
		s.progress(s.read)
	}
	return n, err
}

func (s *scanner) fail(err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("it ends early, after %d bytes; copy it again", s.read)
	}
	s.err = cmp.Or(s.err, err)
}

// failf reports a fault in the value that was read last.
func (s *scanner) failf(format string, args ...any) {
	s.fail(fmt.Errorf("%.200s %s", cmp.Or(s.dec.StackPointer(), "the content"), fmt.Sprintf(format, args...)))
}

func (s *scanner) token() jsontext.Kind {
	if s.err != nil {
		return 0
	}
	token, err := s.dec.ReadToken()
	s.fail(err)
	return token.Kind()
}

func (s *scanner) skip() {
	if s.err == nil {
		s.fail(s.dec.SkipValue())
	}
}

// each calls visit for every item of a list or object, which it must read or skip. Null has none.
func (s *scanner) each(open, end jsontext.Kind, what string, visit func()) {
	if kind := s.token(); kind == 'n' || s.err != nil {
		return
	} else if kind != open {
		s.failf("must be %s", what)
	}
	for s.err == nil && s.dec.PeekKind() != end {
		visit()
	}
	s.token()
}

func (s *scanner) list(visit func()) { s.each('[', ']', "a list", visit) }

// object gives visit each key, which lasts until it reads the value.
func (s *scanner) object(visit func(key []byte)) {
	s.each('{', '}', "an object", func() {
		if key, _ := s.scalar(); s.err == nil {
			visit(key)
		}
	})
}

// scalar returns the text of a string, number or boolean, which lasts until the next read. Null is empty.
func (s *scanner) scalar() (text []byte, kind jsontext.Kind) {
	if s.err != nil {
		return nil, 0
	}
	if kind = s.dec.PeekKind(); kind == '[' || kind == '{' {
		s.token()
		s.failf("must be a single value")
		return nil, 0
	}
	text, err := s.dec.ReadValue()
	switch {
	case err != nil || kind == 'n':
		text = nil
	case kind == '"':
		s.text, err = jsontext.AppendUnquote(s.text[:0], text)
		text = s.text
	}
	s.fail(err)
	return text, kind
}

// number is a number, also one in quotes, or a boolean.
type number struct {
	value float64
	whole int64 // exact, if integral is set
	// given is false for null and "". fraction is true for 3.0 as well, which is integral.
	given, integral, fraction bool
}

func (s *scanner) number() (n number) {
	text, _ := s.scalar()
	switch text = bytes.TrimSpace(text); string(text) {
	case "":
		return n
	case "true", "True":
		return number{value: 1, whole: 1, given: true, integral: true}
	case "false", "False":
		return number{given: true, integral: true}
	}
	n, ok := parseNumber(text)
	if !ok {
		s.failf("is %.80q; it must be a number", text)
	}
	return n
}

func parseNumber(text []byte) (number, bool) {
	if bytes.IndexByte(text, '.') < 0 {
		if whole, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			return number{value: float64(whole), whole: whole, given: true, integral: true}, true
		}
	}
	value, err := strconv.ParseFloat(string(text), 64)
	if err != nil || !(math.Abs(value) <= math.MaxFloat32) {
		return number{}, false
	}
	integral := value == math.Trunc(value) && math.Abs(value) <= 1<<53
	return number{value: value, whole: int64(value), given: true, integral: integral, fraction: true}, true
}

func (s *scanner) integer() (value int64, given bool) {
	n := s.number()
	if n.given && !n.integral {
		s.failf("is %g; it must be a whole number", n.value)
	}
	return n.whole, n.given
}

// id is the name of an image. Two are equal if they are the same number, or else the same text.
type id struct {
	number int64
	text   string
}

// noID is an id that is empty or absent. Its text can be no other's.
var noID = id{-1, "\xff"}

// id also returns the id as written, which lasts until the next read.
func (s *scanner) id() (id, []byte) {
	text, kind := s.scalar()
	if len(text) == 0 {
		return noID, nil
	}
	if n, ok := parseNumber(text); ok && n.integral && (!n.fraction || kind != '"') {
		if n.fraction {
			text = strconv.AppendInt(nil, n.whole, 10)
		}
		return id{number: n.whole}, text
	}
	return id{text: string(text)}, text
}
