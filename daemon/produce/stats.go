package produce

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardfeed/shardfeed/daemon/wire"
)

// Stats are an Engine's totals since it began.
type Stats struct {
	Threads int   `json:"threads"`
	Samples int64 `json:"samples"`
	Batches int64 `json:"batches"`
	// Hits and Misses count rows: those drawn from the cache alone, and those that needed the source.
	Hits   int64 `json:"hits"`
	Misses int64 `json:"misses"`
	// Decoded counts pictures, for rows and in the background.
	Decoded int64 `json:"decoded"`
	Bad     int64 `json:"bad"`
	// Seconds is the time spent in each of Stages. Reads overlap and hold no core; the others do.
	Seconds   map[string]float64 `json:"seconds"`
	RecentBad []wire.BadSample   `json:"recent_bad"`
}

type stage int

const (
	reading stage = iota
	decoding
	preparing
	drawing
)

// Stages names the steps from a file to a row: reading, decoding, the cached ops and the ops of every epoch.
var Stages = [...]string{reading: "read", decoding: "decode", preparing: "prepare", drawing: "draw"}

const maxRecentBad = 20

type counters struct {
	hits, misses, batches, decoded, bad atomic.Int64
	nanoseconds                         [len(Stages)]atomic.Int64

	mu        sync.Mutex
	recentBad []wire.BadSample
}

// spent charges the time since start to a stage, and returns the start of the next.
func (c *counters) spent(s stage, start time.Time) time.Time {
	now := time.Now()
	c.nanoseconds[s].Add(int64(now.Sub(start)))
	return now
}

// noteBad reports whether the sample is not among the recent ones.
func (c *counters) noteBad(bad wire.BadSample) bool {
	c.bad.Add(1)
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.Contains(c.recentBad, bad) {
		return false
	}
	c.recentBad = append(c.recentBad[max(0, len(c.recentBad)+1-maxRecentBad):], bad)
	return true
}

// Stats returns the totals so far.
func (e *Engine) Stats() Stats {
	c := &e.counters
	s := Stats{
		Threads: e.Threads, Hits: c.hits.Load(), Misses: c.misses.Load(), Batches: c.batches.Load(),
		Decoded: c.decoded.Load(), Bad: c.bad.Load(), Seconds: map[string]float64{},
	}
	s.Samples = s.Hits + s.Misses
	for stage, name := range Stages {
		s.Seconds[name] = time.Duration(c.nanoseconds[stage].Load()).Seconds()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	s.RecentBad = slices.Clone(c.recentBad)
	return s
}

// CursorStats describe one rank's stream.
type CursorStats struct {
	Hits   int64 `json:"hits"`
	Misses int64 `json:"misses"`
	// ShardSamples is how many samples the rank keeps reading, and ShardBytes about what caching them all takes.
	ShardSamples int   `json:"shard_samples"`
	ShardBytes   int64 `json:"shard_bytes"`
}
