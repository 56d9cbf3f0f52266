package coordinator

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
)

// epitaphLife is how long the cause of a failed meeting is kept for ranks that come after it.
const epitaphLife = 10 * time.Minute

// note is all that a daemon has in a room. Each replaces the last, so a lost one costs only time.
type note struct {
	From  string  `json:"from"`
	Seats []entry `json:"seats,omitempty"`
	// Hello says that the sender knows of nobody yet.
	Hello   bool     `json:"hello,omitempty"`
	Failure *failure `json:"failure,omitempty"`
	Epitaph string   `json:"epitaph,omitempty"`
}

// failure is told once, to those who are there. Being kept nowhere, it cannot haunt the job's next run.
type failure struct {
	Message string `json:"message"`
	// Waiting ends the meeting, and Digests ends the runs that have started with them.
	Waiting bool     `json:"waiting,omitempty"`
	Digests []string `json:"digests,omitempty"`
}

type peer struct {
	note
	heard time.Time
}

// room is this daemon's side of the meeting of one (job, name). The coordinator's lock guards it.
type room struct {
	c       *Coordinator
	id      string
	place   Seat // Job and Name
	subject string
	inbox   string
	subs    []*nats.Subscription
	wake    chan struct{}
	seats   map[string]*seat

	// peers is kept only while a local seat waits, so that each meeting starts from fresh answers.
	peers map[string]peer
	// wanted is when another daemon last said that it waits. While nobody does, a room is silent.
	wanted time.Time
	sent   time.Time
	dirty  bool
	hello  bool

	arrivals    int
	lastArrival time.Time
	differs     time.Time // since when, or zero
	explaining  bool

	epitaph  string
	buriedAt time.Time
}

func (c *Coordinator) enter(place Seat) (*room, error) {
	if err := c.ctx.Err(); err != nil {
		return nil, err
	}
	id := hash(place.Job, place.Name)
	if r := c.rooms[id]; r != nil {
		return r, nil
	}
	r := &room{c: c, id: id, place: place, wake: make(chan struct{}, 1), seats: map[string]*seat{}}
	r.subject = c.cfg.Prefix + ".meet." + id
	r.inbox = r.subject + "." + hash(c.cfg.Daemon)
	// One channel keeps a daemon's answers and announcements in the order in which it sent them.
	notes := make(chan *nats.Msg, noteBacklog)
	for _, subject := range []string{r.inbox, r.subject} {
		sub, err := c.cfg.Conn.ChanSubscribe(subject, notes)
		if err != nil {
			r.leave()
			return nil, fmt.Errorf("%s cannot meet: %w", place.title(), err)
		}
		r.subs = append(r.subs, sub)
	}
	c.rooms[id] = r
	c.running.Go(func() { r.run(notes) })
	return r, nil
}

// noteBacklog holds a few notes from each of several thousand daemons.
const noteBacklog = 1 << 14

func (r *room) leave() {
	delete(r.c.rooms, r.id)
	for _, sub := range r.subs {
		_ = sub.Unsubscribe()
	}
}

// admit seats a worker, or returns the seat that it already has.
func (r *room) admit(s *seat) *seat {
	defer r.changed()
	if old := r.seats[s.Worker]; old != nil {
		if old.Digest == s.Digest && (old.started() || !s.started()) {
			return old
		}
		if !old.started() {
			old.fail(errors.New("the loader has asked again with other settings"))
		}
	}
	if !s.started() {
		if !r.waiting() {
			r.peers, r.hello, r.arrivals, r.differs = map[string]peer{}, true, 0, time.Time{}
		}
		r.lastArrival = time.Now()
	}
	r.seats[s.Worker] = s
	return s
}

// release ends a Meet call's or a stream's hold on a seat.
func (r *room) release(s *seat, l *loan, meeting bool) {
	l.end()
	r.c.mu.Lock()
	defer r.c.mu.Unlock()
	s.drop(l)
	s.between, s.expires = meeting && s.started(), time.Now().Add(r.c.pace.linger)
	if len(s.loans) == 0 && !s.started() && r.seats[s.Worker] == s {
		delete(r.seats, s.Worker)
	}
	r.changed()
}

func (r *room) changed() {
	r.dirty = true
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (r *room) waiting() bool {
	for _, s := range r.seats {
		if s.waiting() {
			return true
		}
	}
	return false
}

func (r *room) run(notes <-chan *nats.Msg) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for open := true; open; {
		var m *nats.Msg
		select {
		case m = <-notes:
		case <-r.wake:
		case <-timer.C:
		case <-r.c.ctx.Done():
		}
		r.c.mu.Lock()
		if m != nil {
			r.hear(m)
		}
		for range len(notes) { // Judging once for a burst keeps a large meeting's work linear.
			r.hear(<-notes)
		}
		next := r.step(time.Now())
		if open = r.c.ctx.Err() == nil && (len(r.seats) > 0 || r.epitaph != ""); !open {
			r.leave()
		}
		r.c.mu.Unlock()
		timer.Reset(next)
	}
}

// interval stretches with the meeting, so that a daemon hears a bounded number of repeats a second.
func (r *room) interval() time.Duration {
	return max(r.c.pace.resend, time.Duration(len(r.peers))*5*time.Millisecond)
}

// step does what is due, and returns how soon more may be.
func (r *room) step(now time.Time) time.Duration {
	for worker, s := range r.seats {
		if len(s.loans) == 0 && now.After(s.expires) {
			r.dirty = r.dirty || s.present()
			delete(r.seats, worker)
		}
	}
	if now.Sub(r.buriedAt) > epitaphLife {
		r.epitaph = ""
	}
	interval := r.interval()
	if r.waiting() {
		maps.DeleteFunc(r.peers, func(_ string, p peer) bool { return now.Sub(p.heard) > 3*interval+r.c.pace.forget })
		r.judge(now)
	}
	waiting, gap := r.waiting(), interval/10
	r.dirty = r.dirty && (waiting || now.Sub(r.wanted) < time.Minute)
	if since := now.Sub(r.sent); r.dirty && (since >= gap || len(r.seats) == 0) || waiting && since >= interval {
		r.announce(nil)
	}
	switch {
	case r.dirty:
		return gap
	case waiting:
		return r.c.pace.resend / 4
	}
	r.peers = nil
	return r.c.pace.linger / 4
}

func (r *room) note() note {
	n := note{From: r.c.cfg.Daemon, Epitaph: r.epitaph}
	for _, s := range r.seats {
		if s.present() {
			n.Seats = append(n.Seats, s.entry)
		}
	}
	return n
}

// announce tells every daemon in the room. While a seat waits here, it also asks them to answer.
func (r *room) announce(f *failure) {
	n, reply := r.note(), ""
	n.Failure = f
	if r.waiting() {
		n.Hello, reply = r.hello, r.inbox
	}
	r.c.send(r.subject, reply, n)
	r.sent, r.dirty, r.hello = time.Now(), false, false
}

func (r *room) hear(m *nats.Msg) {
	var n note
	if json.Unmarshal(m.Data, &n) != nil || n.From == r.c.cfg.Daemon {
		return
	}
	if n.Failure != nil {
		r.apply(*n.Failure)
	}
	waiting := r.waiting()
	if m.Reply != "" {
		r.wanted = time.Now()
		// A daemon that waits repeats itself anyway, and answers only those that may not have heard it.
		if _, known := r.peers[n.From]; !waiting || !known || n.Hello {
			r.c.send(m.Reply, "", r.note())
		}
	}
	if waiting {
		r.peers[n.From] = peer{n, time.Now()}
		// Not left to judge, because a short run may be over by the sender's next note.
		r.follow(n.Seats)
	}
}

// fail ends a meeting or a run on every daemon.
func (r *room) fail(f failure) {
	r.apply(f)
	r.announce(&f)
}

func (r *room) apply(f failure) {
	err := errors.New(f.Message)
	for _, s := range r.seats {
		if !s.started() && f.Waiting || s.started() && slices.Contains(f.Digests, s.Digest) {
			s.fail(err)
		}
	}
}
