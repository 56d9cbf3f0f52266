package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go"

	"github.com/shardfeed/shardfeed/daemon/wire"
)

const (
	// Waits are counted in ticks, so that the time for which this process was suspended is not held against the daemon.
	tick = wire.BeatInterval / 4
	// lostAfter is the silence that a live daemon never keeps.
	lostAfter = 10 * wire.BeatInterval
)

// ErrNobody says that no daemon heard a request. Asking again may help while a cluster is forming.
var ErrNobody = wire.Errorf(wire.Gone, "no daemon heard the request")

// exchange is one request's reply subject.
type exchange struct {
	conn     *Conn
	subject  string
	sub      *nats.Subscription
	messages chan wire.Message // all but beats; has room for all that was asked for
	progress func(wire.Beat)
	stream   *Stream // sees batches and chunks first

	mu     sync.Mutex // held while a message is handled
	closed bool
	heard  int64
	beat   wire.Beat
	peer   string // a subject that the daemon listens to for as long as it works on the request
}

func newExchange(c *Conn, expected int, progress func(wire.Beat)) *exchange {
	return &exchange{conn: c, messages: make(chan wire.Message, expected+1), progress: progress}
}

func (x *exchange) request(ctx context.Context, verb string, request, reply any) error {
	data, err := json.Marshal(request)
	if err != nil {
		return err
	}
	// One subscription covers the subject and its chunks, and so keeps them in order.
	inbox := x.conn.nats.NewInbox()
	x.subject = inbox + ".s"
	if x.sub, err = x.conn.nats.Subscribe(inbox+".>", x.receive); err == nil {
		err = x.conn.nats.PublishRequest(x.conn.subject+"."+verb, x.subject, data)
	}
	if errors.Is(err, nats.ErrMaxPayload) {
		return wire.Errorf(wire.SpecError, "the spec takes %s, which is more than a request holds: is it the right file?", humanize.IBytes(uint64(len(data))))
	} else if err != nil {
		return x.gone("was lost")
	}
	m, err := x.next(ctx)
	if err != nil {
		return err
	}
	return json.Unmarshal(m.Reply, reply)
}

func (x *exchange) gone(how string) *wire.Error {
	return wire.Errorf(wire.Gone, "the daemon %q %s", x.conn.name, how)
}

// close returns once no message is being handled.
func (x *exchange) close() {
	x.mu.Lock()
	x.closed = true
	x.mu.Unlock()
	if x.sub != nil {
		_ = x.sub.Unsubscribe()
	}
}

func (x *exchange) receive(raw *nats.Msg) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.closed {
		return
	}
	x.heard++
	var m wire.Message
	switch {
	case wire.Unheard(raw):
		m.Error = ErrNobody
	case raw.Subject != x.subject:
		if x.stream != nil {
			m = x.stream.chunk(raw.Subject[len(x.subject):], raw.Data)
		}
	case json.Unmarshal(raw.Data, &m) != nil:
		m = wire.Message{Error: wire.Errorf(wire.DaemonError, "the daemon %q sent a message that version %s cannot read", x.conn.name, wire.Version)}
	case m.Beat != nil:
		x.beat, x.peer = *m.Beat, raw.Reply
		if x.progress != nil {
			x.progress(x.beat)
		}
	case m.Batch != nil && x.stream != nil:
		m = x.stream.announced(m.Batch)
	}
	if m.Reply == nil && m.Batch == nil && m.Error == nil {
		return
	}
	x.closed = m.Error != nil
	select {
	case x.messages <- m:
	default: // more than was asked for
		x.closed = true
	}
}

// next waits for a reply or a batch.
func (x *exchange) next(ctx context.Context) (m wire.Message, err error) {
	select {
	case m = <-x.messages:
	default:
		m, err = x.wait(ctx)
	}
	if m.Error != nil {
		return m, m.Error
	}
	return m, err
}

func (x *exchange) wait(ctx context.Context) (wire.Message, error) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var heard, done int64
	var silent, stalled time.Duration
	for {
		select {
		case m := <-x.messages:
			return m, nil
		case <-ctx.Done():
			return wire.Message{}, context.Cause(ctx)
		case <-x.conn.lost:
			return wire.Message{}, x.gone("was lost")
		case <-ticker.C:
		}
		silent, stalled = silent+tick, stalled+tick
		x.mu.Lock()
		if x.heard != heard {
			heard, silent = x.heard, 0
		}
		beat, peer := x.beat, x.peer
		x.mu.Unlock()
		if beat.Done != done {
			done, stalled = beat.Done, 0
		}
		if silent >= wire.BeatInterval && peer != "" {
			// Another member's death closes no connection here, but the server knows that nobody listens any more.
			_ = x.conn.nats.PublishRequest(peer, x.subject, []byte("{}"))
		}
		if silent > lostAfter {
			return wire.Message{}, x.gone("fell silent")
		}
		if limit := x.conn.Timeout; limit > 0 && stalled > limit+wire.BeatInterval {
			return wire.Message{}, wire.Errorf(wire.DaemonError, "the daemon %q made no progress for %v while %s: look at its log, or raise the timeout",
				x.conn.name, limit, cmp.Or(beat.Doing, "answering"))
		}
	}
}
