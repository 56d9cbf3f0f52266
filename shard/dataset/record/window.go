package record

import (
	"errors"
	"io"
	"slices"
)

// Window shows a parser any small part of a file, and reads only around what is asked for.
type Window struct {
	from   io.ReaderAt
	stride int // the least that is read at once
	start  int64
	held   []byte
	ended  bool // whether the file ends where held does
	err    error
}

// NewWindow reads at least stride bytes at a time.
func NewWindow(from io.ReaderAt, stride int) *Window { return &Window{from: from, stride: stride} }

// Over is a Window on bytes in memory.
func Over(data []byte) *Window { return &Window{held: data, ended: true} }

// Peek returns n bytes from offset, valid until the next call. It returns fewer at the end, or after a fault.
func (w *Window) Peek(offset int64, n int) []byte {
	end := w.start + int64(len(w.held))
	if offset < w.start || offset+int64(n) > end && !w.ended {
		w.refill(offset, max(n, w.stride))
	}
	rest := w.held[min(offset-w.start, int64(len(w.held))):]
	return rest[:min(n, len(rest))]
}

// Expect says that a range will be looked at in no order, so that a short one is read only once.
func (w *Window) Expect(offset, length int64) {
	if length <= int64(w.stride) {
		w.Peek(offset, int(length))
	}
}

func (w *Window) refill(offset int64, n int) {
	w.start, w.held, w.ended = offset, w.held[:0], false
	// The buffer grows only as bytes come, so a false length costs no memory.
	for step := max(w.stride, cap(w.held), 1<<20); len(w.held) < n && w.err == nil && !w.ended; step *= 2 {
		have, want := len(w.held), min(step, n-len(w.held))
		w.held = slices.Grow(w.held, want)
		got, err := w.from.ReadAt(w.held[have:have+want], offset+int64(have))
		if w.held, w.ended = w.held[:have+got], errors.Is(err, io.EOF); !w.ended {
			w.err = err
		}
	}
}

// Err returns the fault, if any, that cut a Peek short. It outranks whatever a parser made of that.
func (w *Window) Err() error { return w.err }

// ReadAt implements io.ReaderAt.
func (w *Window) ReadAt(dst []byte, offset int64) (int, error) {
	n := copy(dst, w.Peek(offset, len(dst)))
	switch {
	case n == len(dst):
		return n, nil
	case w.err != nil:
		return n, w.err
	}
	return n, io.EOF
}
