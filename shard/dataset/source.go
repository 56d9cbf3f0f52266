package dataset

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// maxStuck bounds the reads of one source that were given up but have not returned. Each holds a thread.
const maxStuck = 512

// source is a table in memory, with its reader. All listings of it share it.
type source struct {
	table     *Table
	id        string
	reader    Reader // nil if fields are plain ranges
	sequences SequenceReader
	stuck     atomic.Int32
}

func newSource(ctx context.Context, cfg Config, t *Table, id string) (*source, error) {
	s := &source{table: t, id: id}
	if cfg, ok := cfg.(ReaderConfig); ok {
		var err error
		if s.reader, err = cfg.NewReader(ctx, t); err != nil {
			return nil, err
		}
		s.sequences, _ = s.reader.(SequenceReader)
	}
	return s, nil
}

func (s *source) close() {
	if s.reader == nil {
		return
	}
	if err := s.reader.Close(); err != nil {
		s.table.env.Logger.Warn("cannot close a source", "error", err)
	}
}

func (s *source) listing(release func()) *Listing {
	h := &s.table.head
	l := &Listing{
		id: s.id, digest: h.Digest, fields: h.Fields, classes: h.classes, length: h.Samples,
		parts: []part{{source: s, length: h.Samples}}, release: release,
	}
	l.cacheID = hashOf(string(h.Config), describe(h.Fields), strconv.FormatBool(h.Exif), l.Decoder())
	return l
}

func (s *source) read(ctx context.Context, i, field, frame int, buf *[]byte) (sample.Data, error) {
	t := s.table
	if first, end := t.columns[field].span(i); frame < 0 || end-first > 1 && frame >= end-first {
		return sample.Data{}, fmt.Errorf("%s has no frame %d", t.path(i, field), frame)
	}
	at := t.Location(i, field, frame)
	if err := t.fault(at); err != nil {
		return sample.Data{}, err
	}
	if s.stuck.Load() >= maxStuck {
		return sample.Data{}, fmt.Errorf("cannot read %s: its storage has left %d earlier reads unanswered", t.path(i, field), maxStuck)
	}
	// A read that is given up may still write to its buffer, so the caller gets it back only with the result.
	type result struct {
		data sample.Data
		buf  []byte
	}
	lent := *buf
	r, err := Shield(ctx, func() (r result, err error) {
		r.buf = lent
		if s.reader != nil {
			r.data, err = s.reader.Read(ctx, i, field, frame, &r.buf)
		} else {
			r.data.Encoded, err = t.ReadRange(ctx, at, &r.buf)
		}
		return r, err
	}, func(wait func() (result, error)) {
		s.stuck.Add(1)
		_, _ = wait()
		s.stuck.Add(-1)
	})
	*buf = r.buf
	return r.data, err
}

// Shield runs call, which may block in the kernel, but returns as soon as ctx ends. It then runs abandon in the
// background, with a function that waits for call's result. A panic in call, such as a parser's, becomes an error.
func Shield[T any](ctx context.Context, call func() (T, error), abandon func(wait func() (T, error))) (T, error) {
	var (
		value, none T
		err         error
	)
	if ctx.Err() != nil {
		return none, context.Cause(ctx)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			if fault := recover(); fault != nil {
				err = fmt.Errorf("internal error in reading the source: %v", fault)
			}
		}()
		value, err = call()
	}()
	select {
	case <-done:
		return value, err
	case <-ctx.Done():
		go abandon(func() (T, error) {
			<-done
			return value, err
		})
		return none, context.Cause(ctx)
	}
}
