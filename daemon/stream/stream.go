// Package stream is the daemon's end of requests and of batch delivery. It knows slots of bytes and nothing of images.
package stream

import (
	"context"
	"encoding/json"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/shardfeed/shardfeed/daemon/shm"
	"github.com/shardfeed/shardfeed/daemon/wire"
)

// Producer makes one rank's batches in order, without end.
type Producer interface {
	// State is the position of the first batch.
	State() json.RawMessage
	// Done grows with any progress.
	Done() int64
	// Fill starts the next batch and returns at once. The waits are called in order, from another goroutine.
	Fill(slot []byte) (wait func() (wire.Batch, error))
	// Close makes a blocked wait return. Afterwards nothing writes to any slot.
	Close()
}

// Config shapes a stream.
type Config struct {
	Transport string
	Prefetch  int // 0: chosen from SlotBytes
	SlotBytes int
	Socket    *shm.Server // nil if the client cannot share memory with this daemon
}

// Stream delivers a Producer's batches over a Link.
//
// A slot goes round from free, through the producer, to the client. With shm it returns as credit. With nats it returns
// as soon as its bytes are sent, so the daemon works ahead whatever the credit is.
type Stream struct {
	link     *Link
	cfg      Config
	slots    *slots
	producer Producer
	free     chan int      // has room for every slot
	credited chan struct{} // wakes a sender that waits for credit

	asked, received atomic.Int64 // totals of the nats transport's credit
	sentBytes       int64

	mu     sync.Mutex
	lent   []bool
	ledger ledger
}

type filling struct {
	slot int
	wait func() (wire.Batch, error)
}

// New reserves a stream's memory, or says why it cannot. Waiting for memory instead could deadlock an allreduce.
// The stream owns p from here on, also if New fails.
func New(link *Link, cfg Config, p Producer) (*Stream, error) {
	slots, err := reserve(cfg)
	if err != nil {
		p.Close()
		return nil, err
	}
	return &Stream{
		link: link, cfg: cfg, slots: slots, producer: p,
		free: make(chan int, slots.count), credited: make(chan struct{}, 1),
		lent: make([]bool, slots.count), ledger: newLedger(p.State()),
	}, nil
}

// Run delivers batches until the client leaves or something fails, frees everything, and returns the cause.
func (s *Stream) Run() error {
	defer s.slots.region.Close()
	opened := wire.Opened{Control: s.link.inbox.Subject, Prefetch: s.slots.prefetch, State: s.producer.State()}
	if s.cfg.Transport == wire.Shm {
		offer := s.cfg.Socket.Offer(s.slots.region, func() { s.link.cancel(ErrLeft) })
		defer offer.Withdraw()
		opened.Ticket, opened.Slots, opened.SlotStride = offer.Ticket, s.slots.count, s.slots.stride
	} else {
		for slot := range s.slots.count {
			s.free <- slot
		}
	}
	s.link.stream.Store(s)
	defer s.link.stream.Store(nil)
	if err := s.link.Reply(opened); err != nil {
		s.link.cancel(err)
	}

	started := make(chan filling, s.slots.count)
	var sender sync.WaitGroup
	sender.Go(func() { s.link.cancel(s.deliver(started)) })
	for ctx := s.link.ctx; ctx.Err() == nil; {
		select {
		case slot := <-s.free:
			started <- filling{slot, s.producer.Fill(s.slots.bytes(slot))}
		case <-ctx.Done():
		}
	}
	close(started)
	s.producer.Close()
	sender.Wait()
	return context.Cause(s.link.ctx)
}

func (s *Stream) done() int64 { return s.producer.Done() + s.received.Load() }

func (s *Stream) deliver(started <-chan filling) error {
	var seq int64
	for f := range started {
		batch, err := f.wait()
		if s.link.ctx.Err() != nil {
			break
		}
		// An error waits for credit too: a client that never asks for the batch never needs to hear of it.
		if s.cfg.Transport == wire.Nats && !s.await(func() bool { return s.asked.Load() > seq }) {
			break
		}
		if err != nil {
			return err
		}
		batch.Seq, batch.Slot = seq, f.slot
		s.mu.Lock()
		s.lent[f.slot] = false
		s.ledger.sent(&batch)
		s.mu.Unlock()
		if err := s.link.send(wire.Message{Batch: &batch}, ""); err != nil {
			return err
		}
		if s.cfg.Transport == wire.Nats {
			if err := s.sendChunks(seq, s.slots.bytes(f.slot)); err != nil {
				return err
			}
			s.free <- f.slot
		}
		seq++
	}
	return nil
}

func (s *Stream) sendChunks(seq int64, slot []byte) error {
	prefix := s.link.subject + "." + strconv.FormatInt(seq, 10) + "."
	size := min(wire.ChunkBytes, int(s.link.conn.MaxPayload())/2)
	for offset := 0; offset < len(slot); offset += size {
		chunk := slot[offset:min(offset+size, len(slot))]
		s.sentBytes += int64(len(chunk))
		if !s.await(func() bool { return s.sentBytes-s.received.Load() <= wire.WindowBytes }) {
			return context.Cause(s.link.ctx)
		}
		if err := s.link.conn.Publish(prefix+strconv.Itoa(offset), chunk); err != nil {
			return lost(err)
		}
	}
	return nil
}

// await waits for credit that makes ready true. It returns false if the stream ends first.
func (s *Stream) await(ready func() bool) bool {
	for !ready() {
		select {
		case <-s.credited:
		case <-s.link.ctx.Done():
			return false
		}
	}
	return true
}

// credit takes a client's Credit. It never blocks, whatever the message says.
func (s *Stream) credit(data []byte) error {
	var c wire.Credit
	if err := json.Unmarshal(data, &c); err != nil {
		return wire.Errorf(wire.DaemonError, "the client sent credit that cannot be read: %v", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ledger.report(c.Taken, c.Waited)
	if c.Close {
		return ErrLeft
	}
	for _, slot := range c.Slots {
		if s.cfg.Transport != wire.Shm || slot < 0 || slot >= len(s.lent) || s.lent[slot] {
			return wire.Errorf(wire.DaemonError, "the client lent slot %d, which it does not hold", slot)
		}
		s.lent[slot] = true
		s.free <- slot
	}
	if c.Batches < 0 || c.Batches > maxAsk {
		return wire.Errorf(wire.DaemonError, "the client asked for %d batches: ask for 0 to %d at a time", c.Batches, maxAsk)
	}
	s.asked.Add(int64(c.Batches))
	s.received.Store(max(s.received.Load(), c.Received))
	select {
	case s.credited <- struct{}{}:
	default:
	}
	return nil
}

// maxAsk keeps the total of a stream's credit from overflowing.
const maxAsk = 1 << 30
