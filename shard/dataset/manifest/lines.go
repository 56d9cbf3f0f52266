package manifest

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/shardfeed/shardfeed/shard/dataset/record"
)

// lines hands a parser one line at a time, whatever ends it. So it knows where the parser is, and can bound a row.
type lines struct {
	scanner *bufio.Scanner
	number  int
	line    []byte // the latest, with a line feed
	unread  []byte
	start   int // the line at which the row began
	row     int // bytes since then
}

func newLines(r io.Reader) *lines {
	l := &lines{scanner: bufio.NewScanner(r), start: 1}
	l.scanner.Buffer(make([]byte, 1<<16), record.MaxValue)
	l.scanner.Split(splitLines)
	return l
}

// splitLines is bufio.ScanLines that also ends a line at a lone carriage return, as Excel for Mac does.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n")
	switch {
	case end < 0:
		return bufio.ScanLines(data, atEOF)
	case data[end] == '\r' && end+1 == len(data) && !atEOF:
		return 0, nil, nil
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		return end + 2, data[:end], nil
	}
	return end + 1, data[:end], nil
}

// nextRow is called between rows.
func (l *lines) nextRow() { l.start, l.row = l.number+1, 0 }

func (l *lines) Read(dst []byte) (int, error) {
	if len(l.unread) == 0 {
		more := l.scanner.Scan()
		line := bytes.TrimSuffix(bytes.TrimPrefix(l.scanner.Bytes(), []byte("\ufeff")), []byte("\x1a"))
		switch l.row += len(line) + 1; {
		case l.row > record.MaxValue || errors.Is(l.scanner.Err(), bufio.ErrTooLong):
			return 0, fmt.Errorf("the row at line %d has more than %d bytes; look for a quote that is not closed, and give each row a line",
				l.start, record.MaxValue)
		case !more:
			return 0, cmp.Or(l.scanner.Err(), io.EOF)
		}
		if l.number++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return 0, fmt.Errorf(`line %d is not UTF-8 text (%.60q); save the file as "CSV UTF-8"`, l.number, line)
		}
		l.line = append(append(l.line[:0], line...), '\n')
		l.unread = l.line
	}
	n := copy(dst, l.unread)
	l.unread = l.unread[n:]
	return n, nil
}
