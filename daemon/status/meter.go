package status

import (
	"sync"
	"time"
)

// window matches the time over which ranks' waits are taken.
const window = 10

// Recent is a daemon's work in each second, over about the last ten.
type Recent struct {
	Samples float64 `json:"samples"`
	Misses  float64 `json:"misses"`
	// Dropped counts values that the cache did not keep.
	Dropped float64 `json:"dropped"`
	// Stages is the seconds spent in each, which is the mean number of samples that are in it.
	Stages map[string]float64 `json:"stages"`
}

// Meter turns a daemon's totals into rates. It is safe for concurrent use, and wants a report about once a second.
type Meter struct {
	mu      sync.Mutex
	history []reading
}

type reading struct {
	at                       time.Time
	samples, misses, dropped int64
	seconds                  map[string]float64
}

// Read takes note of a report, and returns the rates that lead up to it.
func (m *Meter) Read(at time.Time, r *Report) Recent {
	now := reading{at, r.Produce.Samples, r.Produce.Misses, r.Cache.Dropped, r.Produce.Seconds}
	m.mu.Lock()
	defer m.mu.Unlock()
	if n := len(m.history); n == 0 || at.Sub(m.history[n-1].at) > 900*time.Millisecond {
		m.history = append(m.history[max(0, n-window):], now)
	}
	first := m.history[0]
	elapsed := max(at.Sub(first.at).Seconds(), 1)
	recent := Recent{
		Samples: float64(now.samples-first.samples) / elapsed, Misses: float64(now.misses-first.misses) / elapsed,
		Dropped: float64(now.dropped-first.dropped) / elapsed, Stages: map[string]float64{},
	}
	for stage, seconds := range now.seconds {
		recent.Stages[stage] = (seconds - first.seconds[stage]) / elapsed
	}
	return recent
}
