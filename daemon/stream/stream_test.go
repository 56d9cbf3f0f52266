package stream_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/goleak"

	"github.com/shardfeed/shardfeed/daemon/bus"
	"github.com/shardfeed/shardfeed/daemon/shm"
	"github.com/shardfeed/shardfeed/daemon/stream"
	"github.com/shardfeed/shardfeed/daemon/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	patience = time.Minute
	steps    = 3
)

// counter fills the slot of batch n with n+1.
type counter struct {
	n, failAt int
	closed    bool
}

func (*counter) State() json.RawMessage { return json.RawMessage(`{"epoch":0}`) }
func (*counter) Done() int64            { return 0 }
func (c *counter) Close()               { c.closed = true }

func (c *counter) Fill(slot []byte) func() (wire.Batch, error) {
	n := c.n
	c.n++
	copy(slot, bytes.Repeat([]byte{byte(n + 1)}, len(slot)))
	return func() (wire.Batch, error) {
		if n+1 == c.failAt {
			return wire.Batch{}, wire.Errorf(wire.DataError, "a bad file")
		}
		return wire.Batch{Epoch: n / steps, Step: n % steps, Last: n%steps == steps-1}, nil
	}
}

// rig is a running stream, and a client that speaks the bare protocol to it.
type rig struct {
	*testing.T
	wire.Opened
	stream *stream.Stream
	conn   *nats.Conn
	sub    *nats.Subscription
	socket string
	ended  chan struct{}
	cause  error
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T, cfg stream.Config, p *counter) *rig {
	t.Parallel()
	b := must(bus.Start(bus.Config{Name: "test", Token: "token"}))
	t.Cleanup(b.Close)
	r := &rig{T: t, conn: must(nats.Connect(b.URL(), nats.Token("token"))), ended: make(chan struct{}), socket: t.TempDir() + "/s"}
	t.Cleanup(r.conn.Close)
	if cfg.Transport == wire.Shm {
		if !shm.Supported {
			t.Skip("needs Linux")
		}
		cfg.Socket = must(shm.Listen(r.socket))
		t.Cleanup(cfg.Socket.Close)
	}
	r.sub = must(r.conn.SubscribeSync("reply.>"))
	must(0, r.conn.Flush())
	link := must(stream.Attend(t.Context(), b.Local(), "reply.s"))
	r.stream = must(stream.New(link, cfg, p))
	go func() {
		defer close(r.ended)
		r.cause = r.stream.Run()
		link.Close(r.cause)
	}()
	t.Cleanup(func() {
		if <-r.ended; !p.closed {
			t.Error("the producer was left open")
		}
	})
	must(0, json.Unmarshal(r.message().Reply, &r.Opened))
	return r
}

func (r *rig) credit(text string) { must(0, r.conn.Publish(r.Control, []byte(text))) }

func isBeat(m *nats.Msg) bool { return bytes.HasPrefix(m.Data, []byte(`{"beat"`)) }

// next passes over beats.
func (r *rig) next() *nats.Msg {
	for end := time.Now().Add(patience); ; {
		if m := must(r.sub.NextMsg(time.Until(end))); !isBeat(m) {
			return m
		}
	}
}

func (r *rig) message() (m wire.Message) {
	must(0, json.Unmarshal(r.next().Data, &m))
	return m
}

// expectOnlyBeats lets a full interval between two beats pass.
func (r *rig) expectOnlyBeats() {
	r.Helper()
	for range 2 {
		if m := must(r.sub.NextMsg(patience)); !isBeat(m) {
			r.Fatalf("%s came without credit", m.Subject)
		}
	}
}

func (r *rig) expectEnd(text string) {
	r.Helper()
	select {
	case <-r.ended:
	case <-time.After(patience):
		r.Fatal("the stream goes on")
	}
	if !strings.Contains(r.cause.Error(), text) {
		r.Errorf("the stream ended with %q, want %q", r.cause, text)
	}
}

func TestChunksWaitForCreditAndKeepToTheWindow(t *testing.T) {
	const chunks = wire.WindowBytes / wire.ChunkBytes
	r := start(t, stream.Config{Transport: wire.Nats, Prefetch: 1, SlotBytes: wire.WindowBytes + 5}, &counter{})
	r.expectOnlyBeats()
	r.credit(`{"batches":1}`)
	if b := r.message().Batch; b == nil || b.Seq != 0 {
		t.Fatalf("got %+v", b)
	}
	for range chunks {
		if m := r.next(); !bytes.Equal(m.Data, bytes.Repeat([]byte{1}, wire.ChunkBytes)) {
			t.Fatalf("%s has other bytes", m.Subject)
		}
	}
	r.expectOnlyBeats()
	r.credit(`{"received":5}`)
	if m := r.next(); m.Subject != "reply.s.0.8388608" || len(m.Data) != 5 {
		t.Fatalf("the last chunk is %s, with %d bytes", m.Subject, len(m.Data))
	}
	r.expectOnlyBeats()
	r.credit(`{"close":true}`)
	r.expectEnd("has left")
}

func TestOnlyLentSlotsAreFilledInTheOrderOfLending(t *testing.T) {
	r := start(t, stream.Config{Transport: wire.Shm, Prefetch: 4, SlotBytes: 100}, &counter{})
	region, socket, err := shm.Claim(r.socket, r.Ticket)
	must(0, err)
	defer region.Close()
	r.credit(`{"slots":[5,0,3,1]}`)
	for seq, slot := range []int{5, 0, 3, 1} {
		if b := r.message().Batch; b.Seq != int64(seq) || b.Slot != slot {
			t.Fatalf("got %+v, want slot %d", b, slot)
		}
	}
	r.credit(`{"taken":3,"waited":1.5}`)
	for end := time.Now().Add(patience); r.stream.Stats().Batches == 0 && time.Now().Before(end); {
		time.Sleep(time.Millisecond)
	}
	if s := r.stream.Stats(); s.Epoch != 1 || s.Step != 0 || s.Ready != 1 || s.Waited != 1.5 {
		t.Errorf("after one epoch was taken, the stats are %+v", s)
	}
	must(0, socket.Close())
	r.expectEnd("has left")
	for slot, want := range []byte{2, 4, 0, 3, 0, 1, 0} {
		if got := region.Bytes[slot*r.SlotStride+99]; got != want {
			t.Errorf("slot %d holds %d, want %d", slot, got, want)
		}
	}
}

func TestAnErrorComesInItsTurn(t *testing.T) {
	r := start(t, stream.Config{Transport: wire.Nats, SlotBytes: 1}, &counter{failAt: 2})
	r.credit(`{"batches":1}`)
	r.next()
	r.next()
	r.expectOnlyBeats()
	r.credit(`{"batches":1}`)
	if e := r.message().Error; e == nil || e.Kind != wire.DataError {
		t.Fatalf("got %+v", e)
	}
}

func TestAStreamEndsWhenNobodyListens(t *testing.T) {
	r := start(t, stream.Config{Transport: wire.Nats, SlotBytes: 1}, &counter{})
	r.conn.Close()
	r.expectEnd("has left")
}

func TestBadCreditEndsTheStreamWithItsCause(t *testing.T) {
	for _, c := range []struct{ transport, credit, want string }{
		{wire.Shm, `{"slots":[1,1]}`, "slot 1, which it does not hold"},
		{wire.Shm, `{"slots":[-1]}`, "slot -1"},
		{wire.Shm, `{"slots":[4]}`, "slot 4"},
		{wire.Nats, `{"slots":[0]}`, "slot 0"},
		{wire.Nats, `{"batches":-1}`, "asked for -1"},
		{wire.Nats, `more`, "cannot be read"},
	} {
		t.Run(c.want, func(t *testing.T) {
			r := start(t, stream.Config{Transport: c.transport, Prefetch: 1, SlotBytes: 1}, &counter{})
			r.credit(c.credit)
			r.expectEnd(c.want)
		})
	}
}

func TestRefusals(t *testing.T) {
	for text, cfg := range map[string]stream.Config{
		`no transport "tcp"`:  {Transport: "tcp", SlotBytes: 1},
		"own Linux host":      {Transport: wire.Shm, SlotBytes: 1},
		"prefetch is 1025":    {Transport: wire.Nats, SlotBytes: 1, Prefetch: wire.MaxPrefetch + 1},
		"a stream holds 2":    {Transport: wire.Nats, SlotBytes: 1 << 50},
		"a stream holds 1025": {Transport: wire.Nats, SlotBytes: 1 << 62, Prefetch: wire.MaxPrefetch},
	} {
		p := &counter{}
		_, err := stream.New(nil, cfg, p)
		if e, ok := errors.AsType[*wire.Error](err); !ok || e.Kind != wire.SpecError || !strings.Contains(e.Message, text) || !p.closed {
			t.Errorf("got %v, want %q and a closed producer", err, text)
		}
	}
}
