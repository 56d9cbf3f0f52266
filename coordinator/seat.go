package coordinator

import (
	"slices"
	"sync"
	"time"
)

// entry is what other daemons know of a seat.
type entry struct {
	Worker    string `json:"w"`
	Rank      int    `json:"r"`
	WorldSize int    `json:"n"`
	// Digest covers the terms and the starting position.
	Digest string `json:"d"`
	// Party is the number of ranks that the seat started with, and zero while it waits.
	Party int `json:"p,omitempty"`
	// Roster is a hash of the numbering that the seat's daemon proposes for workers without a rank.
	Roster string `json:"o,omitempty"`
}

func (e entry) started() bool { return e.Party > 0 }

// seat is a local worker in a room. The coordinator's lock guards it.
type seat struct {
	entry
	terms, position string
	settings        []Setting

	inferred  bool
	localSize int
	arrived   time.Time
	timeout   time.Duration
	proposed  int // the rank that goes with Roster

	// loans has one for each Meet call and stream that holds the seat. Without any, it is kept until expires.
	loans   []*loan
	expires time.Time
	// between says that the seat has met and has no stream yet.
	between bool

	warnings []string
	err      error
	decided  chan struct{} // closed when it starts or fails
	failed   chan struct{}
}

// present reports whether the seat counts in meetings. One whose stream has closed is kept only to hear of failures.
func (s *seat) present() bool { return s.err == nil && (len(s.loans) > 0 || s.between) }

func (s *seat) waiting() bool { return s.present() && !s.started() }

func (s *seat) start(party int) {
	if s.Rank == AutoRank {
		s.Rank = s.proposed
	}
	s.Party = party
	close(s.decided)
}

func (s *seat) fail(err error) {
	if s.err != nil {
		return
	}
	s.err = err
	close(s.failed)
	if !s.started() {
		close(s.decided)
	}
}

func (s *seat) hold(rows Rows) *loan {
	l := &loan{rows: rows}
	s.loans = append(s.loans, l)
	return l
}

func (s *seat) drop(l *loan) {
	s.loans = slices.DeleteFunc(s.loans, func(other *loan) bool { return other == l })
}

// loan lends a listing for as long as its owner keeps it open.
type loan struct {
	mu   sync.RWMutex
	rows Rows
}

func (l *loan) use(read func(Rows)) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.rows != nil {
		read(l.rows)
	}
}

func (l *loan) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rows = nil
}
