package coordinator

import (
	"fmt"
	"sync"
)

// maxFailure bounds the text of a relayed error.
const maxFailure = 8 << 10

// Attachment ties a stream to its job. It keeps the worker's seat, reports its progress and hears of fatal errors.
type Attachment struct {
	c     *Coordinator
	place Seat
	room  *room // nil for a loader that meets nobody
	seat  *seat
	rows  *loan

	// mu keeps Close from returning while progress is being called.
	mu       sync.Mutex
	progress func() Progress
	history  []reading
}

// Attach seats a stream without a meeting. digest is Met.Digest, or empty for a loader that meets nobody.
// progress is called about once a second until Close.
func (c *Coordinator) Attach(place Seat, terms Terms, digest string, progress func() Progress) (*Attachment, error) {
	a := &Attachment{c: c, place: place, progress: progress}
	meets := place.Job != "" && digest != ""
	var t ticket
	if meets {
		var err error
		if t, err = parseTicket(digest); err != nil {
			return nil, err
		}
		if t.terms != terms.digest(place.WorldSize) {
			return nil, fmt.Errorf("daemon %s no longer has the data, settings or versions that the ranks of %s agreed on; "+
				"restart the job", c.cfg.Daemon, place.title())
		}
	}
	t.party = max(t.party, 1)
	a.seat = newSeat(place, terms.Settings, t)
	close(a.seat.decided)

	c.mu.Lock()
	defer c.mu.Unlock()
	if meets {
		var err error
		if a.room, err = c.enter(place); err != nil {
			return nil, err
		}
		if a.seat = a.room.admit(a.seat); a.seat.err != nil {
			return nil, a.seat.err
		}
		a.rows = a.seat.hold(terms.Rows)
	}
	c.attached[a] = struct{}{}
	return a, nil
}

// Failed is closed when the job has failed. Err then says why.
func (a *Attachment) Failed() <-chan struct{} { return a.seat.failed }

// Err is nil until Failed is closed.
func (a *Attachment) Err() error {
	a.c.mu.Lock()
	defer a.c.mu.Unlock()
	return a.seat.err
}

// Fail tells the other ranks of this one's fatal error. It does not close this Attachment's own Failed.
func (a *Attachment) Fail(cause error) {
	a.c.mu.Lock()
	defer a.c.mu.Unlock()
	if a.room == nil || a.seat.err != nil || a.room.seats[a.seat.Worker] != a.seat {
		return
	}
	delete(a.room.seats, a.seat.Worker)
	a.room.fail(failure{
		Digests: []string{a.seat.Digest},
		Message: fmt.Sprintf("rank %d of %s failed on %s: %s",
			a.place.Rank, a.place.title(), a.c.cfg.Daemon, clip(cause.Error(), maxFailure)),
	})
}

// Close gives the seat up. Afterwards neither the rows nor progress are used.
func (a *Attachment) Close() {
	a.mu.Lock()
	open := a.progress != nil
	a.progress = nil
	a.mu.Unlock()
	if !open {
		return
	}
	if a.room != nil {
		a.room.release(a.seat, a.rows, false)
	}
	a.c.mu.Lock()
	defer a.c.mu.Unlock()
	delete(a.c.attached, a)
}
