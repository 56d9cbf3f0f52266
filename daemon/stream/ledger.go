package stream

import (
	"encoding/json"

	"github.com/shardfeed/shardfeed/daemon/wire"
)

// Stats says how far the worker has come, which is behind what the daemon has made.
type Stats struct {
	Epoch    int     `json:"epoch"` // with Step, the next batch that the worker will take
	Step     int     `json:"step"`
	Batches  int64   `json:"batches"` // taken
	Ready    int64   `json:"ready"`   // sent and not yet taken
	Waited   float64 `json:"waited"`  // seconds, as the worker reports them
	Prefetch int     `json:"prefetch"`
	Bytes    int     `json:"bytes"` // of all slots
}

// Stats may be called at any time.
func (s *Stream) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := &s.ledger
	return Stats{
		Epoch: l.at.epoch, Step: l.at.step, Batches: l.taken, Ready: int64(len(l.ahead)), Waited: l.waited,
		Prefetch: s.slots.prefetch, Bytes: s.slots.count * s.slots.stride,
	}
}

type position struct{ epoch, step int }

// ledger turns the worker's count of batches into a position.
type ledger struct {
	at     position
	ahead  []position // after each batch that was sent and not yet taken
	taken  int64
	waited float64
}

func newLedger(state json.RawMessage) ledger {
	var start struct{ Epoch int }
	_ = json.Unmarshal(state, &start) // the first batch corrects it
	return ledger{at: position{epoch: start.Epoch}}
}

func (l *ledger) sent(b *wire.Batch) {
	if b.Seq == 0 {
		l.at = position{b.Epoch, b.Step}
	}
	after := position{b.Epoch, b.Step + 1}
	if b.Last {
		after = position{b.Epoch + 1, 0}
	}
	l.ahead = append(l.ahead, after)
	// A client need not report what it takes.
	l.report(b.Seq-2*wire.MaxPrefetch, 0)
}

func (l *ledger) report(taken int64, waited float64) {
	l.waited = max(l.waited, waited)
	if taken <= l.taken {
		return
	}
	if n := min(taken-l.taken, int64(len(l.ahead))); n > 0 {
		l.at, l.ahead, l.taken = l.ahead[n-1], l.ahead[n:], l.taken+n
	}
}
