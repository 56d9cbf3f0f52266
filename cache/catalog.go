package cache

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"
)

// Stats describes a Store. Hits and misses are for callers to count, each on its own core.
type Stats struct {
	Dir       string `json:"dir"`
	Budget    int64  `json:"budget"`
	Bytes     int64  `json:"bytes"`
	Pending   int64  `json:"pending"` // Bytes not yet written.
	Databases int    `json:"databases"`
	Dropped   int64  `json:"dropped"` // Values that were put but not kept.
	Evicted   int64  `json:"evicted"` // Databases deleted to make room.
	Damaged   int64  `json:"damaged"` // Databases started afresh after damage.
}

// Stats returns the current sizes, and the counts since Open.
func (s *Store) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Stats{
		Dir: s.root.path, Budget: s.budget, Bytes: s.used.Load(), Pending: s.pending.Load(), Databases: len(s.dbs),
		Dropped: s.dropped.Load(), Evicted: s.evicted.Load(), Damaged: s.damaged.Load(),
	}
}

// Info describes a database.
type Info struct {
	ID       string    `json:"id"` // A short name for Remove, derived from the id given to Acquire.
	About    string    `json:"about"`
	Bytes    int64     `json:"bytes"`
	Entries  int64     `json:"entries"`
	InUse    bool      `json:"in_use"`
	LastUsed time.Time `json:"last_used"`
}

func shortID(id string) string { return fmt.Sprintf("%012x", xxh3.HashString(id)>>16) }

// List returns the databases, the most recently used first.
func (s *Store) List() []Info {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := make([]Info, 0, len(s.dbs))
	for _, db := range s.dbs {
		v := db.current.Load()
		list = append(list, Info{
			ID: shortID(db.id), About: db.about, Bytes: v.bytes.Load(), Entries: v.entries.Load(),
			InUse: db.refs > 0, LastUsed: db.lastUsed,
		})
	}
	slices.SortFunc(list, func(a, b Info) int { return cmp.Or(b.LastUsed.Compare(a.LastUsed), cmp.Compare(a.ID, b.ID)) })
	return list
}

// ErrNotFound is what Remove wraps for an id that List does not show.
var ErrNotFound = errors.New("no such cache")

// Remove deletes the database that List calls id. One in use keeps serving its jobs, and goes
// when the last of them ends.
func (s *Store) Remove(id string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, db := range s.dbs {
		if shortID(db.id) != id {
			continue
		}
		if db.refs == 0 {
			s.delete(db)
		} else {
			db.doomed = true
		}
		return nil
	}
	return fmt.Errorf("%w: %q; `shardfeed cache ls` lists them", ErrNotFound, id)
}
