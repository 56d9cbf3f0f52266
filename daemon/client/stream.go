package client

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/shardfeed/shardfeed/daemon/wire"
)

// Stream is one run of batches from one daemon. It ends at the first fault.
type Stream struct {
	wire.Opened
	x       *exchange
	chunked bool

	// The rest is guarded by x.mu.
	seq      int64
	buffers  [][]byte    // for the batches that were asked for
	arriving *wire.Batch // whose chunks are coming
	offset   int

	received, acknowledged int64
}

// Open starts a stream, which sends nothing until it gets credit. progress, if not nil, is told of each beat.
func (c *Conn) Open(ctx context.Context, open wire.Open, progress func(wire.Beat)) (*Stream, error) {
	s := &Stream{x: newExchange(c, 2*wire.MaxPrefetch, progress), chunked: open.Transport == wire.Nats}
	s.x.stream = s
	if err := s.x.request(ctx, wire.VerbOpen, open, &s.Opened); err != nil {
		s.x.close()
		return nil, err
	}
	s.x.mu.Lock()
	defer s.x.mu.Unlock()
	s.x.peer = s.Control
	return s, nil
}

// Credit sends credit. With the nats transport it asks for one batch into each of buffers, which are Info.SlotBytes long.
func (s *Stream) Credit(c wire.Credit, buffers ...[]byte) {
	s.x.mu.Lock()
	defer s.x.mu.Unlock()
	s.buffers = append(s.buffers, buffers...)
	c.Batches = len(buffers)
	s.send(c)
}

// send ignores a lost connection, which Next reports.
func (s *Stream) send(c wire.Credit) {
	c.Received, s.acknowledged = s.received, s.received
	if data, err := json.Marshal(c); err == nil {
		_ = s.x.conn.nats.Publish(s.Control, data)
	}
}

// Next returns the next batch once all its bytes are in place.
func (s *Stream) Next(ctx context.Context) (wire.Batch, error) {
	m, err := s.x.next(ctx)
	if err != nil {
		return wire.Batch{}, err
	}
	if m.Batch == nil {
		return wire.Batch{}, s.gap().Error
	}
	return *m.Batch, nil
}

// Close ends the stream. Afterwards nothing writes to the buffers.
func (s *Stream) Close() {
	s.x.close()
	s.Credit(wire.Credit{Close: true})
}

func (s *Stream) gap() wire.Message {
	return wire.Message{Error: s.x.gone("sent a stream with a gap")}
}

// announced returns the batch if it is complete.
func (s *Stream) announced(b *wire.Batch) wire.Message {
	if b.Seq != s.seq || s.arriving != nil || s.chunked && len(s.buffers) == 0 {
		return s.gap()
	}
	s.seq++
	if s.chunked {
		s.arriving, s.offset = b, 0
		return wire.Message{}
	}
	return wire.Message{Batch: b}
}

// chunk returns the batch that it completes, if any.
func (s *Stream) chunk(suffix string, data []byte) wire.Message {
	b := s.arriving
	if b == nil || suffix != "."+strconv.FormatInt(b.Seq, 10)+"."+strconv.Itoa(s.offset) || len(data) > len(s.buffers[0])-s.offset {
		return s.gap()
	}
	s.offset += copy(s.buffers[0][s.offset:], data)
	if s.received += int64(len(data)); s.received-s.acknowledged >= wire.WindowBytes/4 {
		s.send(wire.Credit{})
	}
	if s.offset < len(s.buffers[0]) {
		return wire.Message{}
	}
	s.buffers[0], s.buffers, s.arriving = nil, s.buffers[1:], nil
	return wire.Message{Batch: b}
}
