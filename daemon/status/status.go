// Package status is what a cluster says about itself, for the command line, metrics and the dashboard.
package status

import (
	"time"

	"github.com/shardfeed/shardfeed/cache"
	"github.com/shardfeed/shardfeed/coordinator"
	"github.com/shardfeed/shardfeed/daemon/bus"
	"github.com/shardfeed/shardfeed/daemon/produce"
	"github.com/shardfeed/shardfeed/daemon/stream"
)

// Status is the whole cluster as one daemon sees it.
type Status struct {
	Daemon  string            `json:"daemon"` // the one that was asked
	Members []Member          `json:"members"`
	Jobs    []coordinator.Job `json:"jobs"` // loaders that meet nobody are jobs without a name
	// Verdicts has one for each of Jobs, and Verdict is the one that matters most. Judge sets them.
	Verdicts []Verdict `json:"verdicts"`
	Verdict  Verdict   `json:"verdict"`
}

// Member is one daemon. Report is nil if it did not answer.
type Member struct {
	bus.Member
	*Report
}

// State is "ready", "silent" for a member that did not answer, or "lost" for one that gossip has given up.
func (m Member) State() string {
	switch {
	case m.Report != nil:
		return "ready"
	case m.Alive:
		return "silent"
	}
	return "lost"
}

// Report is what a daemon knows of itself. Its counters start with the daemon.
type Report struct {
	Version string    `json:"version"`
	PID     int       `json:"pid"`
	Started time.Time `json:"started"`
	Threads int       `json:"threads"`
	CPU     string    `json:"cpu"` // the kernels in use
	// Problems keep the daemon from other members.
	Problems []string `json:"problems,omitempty"`

	Batches int64   `json:"batches"` // that workers have taken from the streams which this daemon produced
	Waited  float64 `json:"waited"`  // seconds that they waited for them

	Recent  Recent        `json:"recent"`
	Cache   cache.Stats   `json:"cache"`
	Produce produce.Stats `json:"produce"`
	Streams []Stream      `json:"streams"`
}

// Stream is one open stream that the daemon produces.
type Stream struct {
	Job       string `json:"job,omitempty"`
	Name      string `json:"name,omitempty"`
	Rank      int    `json:"rank"`
	WorldSize int    `json:"world_size"`
	Transport string `json:"transport"`
	stream.Stats
	Shard produce.CursorStats `json:"shard"`
}

// CacheNeeded is about what caching the shards of all open streams takes.
func (r *Report) CacheNeeded() (bytes int64) {
	type shard struct {
		rank, worldSize, samples int
		job, name                string
	}
	// Workers that repeat a rank read the same values.
	largest := map[shard]int64{}
	for _, s := range r.Streams {
		key := shard{s.Rank, s.WorldSize, s.Shard.ShardSamples, s.Job, s.Name}
		largest[key] = max(largest[key], s.Shard.ShardBytes+entryBytes*int64(s.Shard.ShardSamples))
	}
	for _, n := range largest {
		bytes += n
	}
	return bytes
}
