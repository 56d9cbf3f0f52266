package coordinator

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Request is a loader's arrival at its job's meeting.
type Request struct {
	Seat
	Terms
	// Position is where the loader starts, in canonical form.
	Position string
	// Inferred makes missing ranks a warning, and the wait for them short.
	Inferred bool
	// LocalSize, if known, is the number of ranks on this host: all that an unclustered daemon can expect.
	LocalSize int
	Timeout   time.Duration
	// Waiting, if set, is told now and then what the meeting waits for, and how many workers have arrived.
	Waiting func(doing string, arrived int)
}

// Met is an agreement.
type Met struct {
	Rank int
	// Digest lets a stream attach, on this daemon or after its restart, without meeting again.
	Digest   string
	Warnings []string
}

// Meet waits for the other ranks and compares terms with them. Cancel ctx as soon as the worker has gone.
func (c *Coordinator) Meet(ctx context.Context, req Request) (Met, error) {
	if req.WorldSize < 1 || req.Rank < AutoRank || req.Rank >= req.WorldSize {
		return Met{}, fmt.Errorf("rank %d does not fit a world size of %d", req.Rank, req.WorldSize)
	}
	s := newSeat(req.Seat, req.Settings, ticket{terms: req.digest(req.WorldSize), position: req.Position})
	s.inferred, s.localSize = req.Inferred && req.Rank != AutoRank, req.LocalSize
	s.timeout, s.arrived = req.Timeout, time.Now()

	c.mu.Lock()
	r, err := c.enter(req.Seat)
	if err != nil {
		c.mu.Unlock()
		return Met{}, err
	}
	s = r.admit(s)
	rows := s.hold(req.Rows)
	c.mu.Unlock()
	defer r.release(s, rows, true)

	tick := time.NewTicker(c.pace.report / 2)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return Met{}, ctx.Err()
		case <-c.ctx.Done():
			return Met{}, c.ctx.Err()
		case <-s.decided:
			c.mu.Lock()
			defer c.mu.Unlock()
			if s.err != nil {
				return Met{}, s.err
			}
			return Met{s.Rank, ticket{s.terms, s.Party, s.position}.String(), s.warnings}, nil
		case <-tick.C:
			if req.Waiting != nil {
				req.Waiting(r.waitingFor())
			}
		}
	}
}

func (t Terms) digest(worldSize int) string {
	texts := []string{strconv.Itoa(worldSize), t.Rows.Digest()}
	for _, s := range t.Settings {
		texts = append(texts, s.Name, s.Value)
	}
	return hash(texts...)
}

// ticket is Met.Digest: all that a restarted daemon needs to put a worker back in its seat.
type ticket struct {
	terms    string
	party    int
	position string
}

func (t ticket) String() string { return fmt.Sprintf("%s/%d/%s", t.terms, t.party, t.position) }

func parseTicket(text string) (t ticket, err error) {
	parts := strings.SplitN(text, "/", 3)
	if len(parts) == 3 {
		t.terms, t.position = parts[0], parts[2]
		if t.party, err = strconv.Atoi(parts[1]); err == nil {
			return t, nil
		}
	}
	return t, errors.New("the stream's digest did not come from a meeting")
}

func newSeat(place Seat, settings []Setting, t ticket) *seat {
	return &seat{
		entry: entry{
			Worker: hash(cmp.Or(place.Worker, rand.Text())), Rank: place.Rank, WorldSize: place.WorldSize,
			Digest: hash(t.terms, t.position), Party: t.party,
		},
		terms: t.terms, position: t.position, settings: settings,
		decided: make(chan struct{}), failed: make(chan struct{}),
	}
}

// title names a meeting in messages.
func (s Seat) title() string { return fmt.Sprintf("job %q, loader %q", s.Job, s.Name) }
