package stream

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/nats-io/nats.go"

	"github.com/shardfeed/shardfeed/daemon/wire"
)

// ErrLeft ends a request or a stream whose client has gone.
var ErrLeft = wire.Errorf(wire.Gone, "the client has left")

// Link is the daemon's end of one request: it sends beats until it is closed, and notices when nobody hears them.
// Clients send no heartbeats of their own, so a worker may pause for as long as it likes.
type Link struct {
	conn    *nats.Conn
	subject string
	inbox   *nats.Subscription // credit, and the server's notices of unheard beats
	ctx     context.Context
	cancel  context.CancelCauseFunc
	beating sync.WaitGroup

	unheard atomic.Int32
	stream  atomic.Pointer[Stream]

	mu   sync.Mutex
	beat wire.Beat
	// waiting makes each beat count as progress.
	waiting bool
}

// Attend starts to answer a request whose reply subject is given.
func Attend(ctx context.Context, conn *nats.Conn, subject string) (*Link, error) {
	l := &Link{conn: conn, subject: subject}
	l.ctx, l.cancel = context.WithCancelCause(ctx)
	var err error
	if l.inbox, err = conn.Subscribe(conn.NewInbox(), l.receive); err != nil {
		l.cancel(err)
		return nil, err
	}
	l.beating.Go(l.keepBeating)
	return l, nil
}

// Context ends when the client leaves or the link is aborted.
func (l *Link) Context() context.Context { return l.ctx }

// Abort ends the link's work, with cause as its error.
func (l *Link) Abort(cause error) { l.cancel(cause) }

// Progress sets what the next beats say.
func (l *Link) Progress(beat wire.Beat) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.beat, l.waiting = beat, false
}

// Waiting announces a wait that the daemon itself bounds. It holds off the client's timeout, whose error would say less.
func (l *Link) Waiting(doing string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.beat.Doing, l.beat.Total, l.waiting = doing, 0, true
}

// Reply sends the request's result.
func (l *Link) Reply(result any) error {
	data, err := json.Marshal(result)
	if err != nil {
		return err
	}
	return l.send(wire.Message{Reply: data}, "")
}

// Close sends err, if there is one, as the last message.
func (l *Link) Close(err error) {
	l.cancel(nil)
	l.beating.Wait()
	if err != nil {
		_ = l.send(wire.Message{Error: wire.AsError(err)}, "") // a client that misses it notices the silence
	}
	_ = l.inbox.Unsubscribe()
}

func (l *Link) send(m wire.Message, reply string) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	err = l.conn.PublishMsg(&nats.Msg{Subject: l.subject, Reply: reply, Data: data})
	if errors.Is(err, nats.ErrMaxPayload) {
		return wire.Errorf(wire.SpecError, "a batch's text takes %s, and a message holds %s: lower batch_size, or leave the text out of fields",
			humanize.IBytes(uint64(len(data))), humanize.IBytes(uint64(l.conn.MaxPayload())))
	}
	return lost(err)
}

func lost(err error) error {
	if err != nil {
		return wire.Errorf(wire.Gone, "the daemon lost its NATS connection: %v", err)
	}
	return nil
}

func (l *Link) keepBeating() {
	ticker := time.NewTicker(wire.BeatInterval / 2)
	defer ticker.Stop()
	for {
		select {
		case <-l.ctx.Done():
			return
		case <-ticker.C:
		}
		l.mu.Lock()
		if l.waiting {
			l.beat.Done++
		}
		beat := l.beat
		l.mu.Unlock()
		if s := l.stream.Load(); s != nil {
			beat = wire.Beat{Doing: "making a batch", Done: beat.Done + s.done()}
		}
		_ = l.send(wire.Message{Beat: &beat}, l.inbox.Subject)
	}
}

func (l *Link) receive(m *nats.Msg) {
	if wire.Unheard(m) {
		// One notice may only mean that the client's subscription has not crossed the mesh yet.
		if l.unheard.Add(1) > 1 {
			l.cancel(ErrLeft)
		}
	} else if s := l.stream.Load(); s != nil {
		if err := s.credit(m.Data); err != nil {
			l.cancel(err)
		}
	}
}
