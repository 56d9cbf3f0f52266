package coordinator

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// In reports, of which a daemon sends one a second.
const (
	windowReports = 10 // over which waits and rates are taken
	staleReports  = 15 // after which a silent daemon's ranks are dropped
	watchReports  = 60 // after which a daemon that nobody asks stops listening
)

// Progress is where a stream is.
type Progress struct {
	Epoch, Step, Steps int
	// Shard is the number of samples in the rank's shard.
	Shard int
	// Taken and Waited are totals for the stream: batches handed to the caller, and seconds that it waited for them.
	Taken  int64
	Waited float64
}

// Rank is one worker of a Job.
type Rank struct {
	Rank   int    `json:"rank"`
	Daemon string `json:"daemon"`
	// Meeting says that the worker still waits for the others.
	Meeting bool `json:"meeting,omitempty"`
	Epoch   int  `json:"epoch"`
	Step    int  `json:"step"`
	Steps   int  `json:"steps"`
	Shard   int  `json:"shard"`
	// Wait is the share of recent time that the worker spent waiting for batches, and Rate its batches a second.
	Wait float64 `json:"wait"`
	Rate float64 `json:"rate"`
	// Age is the seconds since its daemon reported.
	Age float64 `json:"age"`
}

// Job is the ranks of one loader. A loader that meets nobody is a Job of its own, with no name.
type Job struct {
	Job       string `json:"job"`
	Name      string `json:"name"`
	WorldSize int    `json:"world_size"`
	Ranks     []Rank `json:"ranks"`
	Straggler *Rank  `json:"straggler,omitempty"`
}

type reading struct {
	at time.Time
	Progress
}

// read adds to the stream's history, at most once in an interval, and sums it up.
func (a *Attachment) read(now time.Time) (Rank, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.progress == nil {
		return Rank{}, false
	}
	p, interval := a.progress(), a.c.pace.report
	if n := len(a.history); n == 0 || now.Sub(a.history[n-1].at) > interval*9/10 {
		a.history = append(a.history[max(0, n-windowReports):], reading{now, p})
	}
	rank := Rank{Rank: a.place.Rank, Daemon: a.c.cfg.Daemon, Epoch: p.Epoch, Step: p.Step, Steps: p.Steps, Shard: p.Shard}
	if first := a.history[0]; now.Sub(first.at) > interval/2 {
		seconds := now.Sub(first.at).Seconds()
		rank.Wait, rank.Rate = min(max((p.Waited-first.Waited)/seconds, 0), 1), float64(p.Taken-first.Taken)/seconds
	}
	return rank, true
}

// Local lists this daemon's own ranks. It sends nothing.
func (c *Coordinator) Local() []Job {
	var jobs []Job
	c.mu.Lock()
	attached := slices.Collect(maps.Keys(c.attached))
	for _, r := range c.rooms {
		for _, s := range r.seats {
			if s.waiting() {
				rank := Rank{Rank: s.Rank, Daemon: c.cfg.Daemon, Meeting: true}
				jobs = append(jobs, Job{Job: r.place.Job, Name: r.place.Name, WorldSize: s.WorldSize, Ranks: []Rank{rank}})
			}
		}
	}
	c.mu.Unlock()
	now := time.Now()
	for _, a := range attached {
		if rank, ok := a.read(now); ok {
			jobs = append(jobs, Job{Job: a.place.Job, Name: a.place.Name, WorldSize: a.place.WorldSize, Ranks: []Rank{rank}})
		}
	}
	return merge(jobs)
}

// merge joins the parts of each job, which it may reorder, and names the stragglers.
func merge(parts []Job) []Job {
	byJob := func(a, b Job) int {
		return cmp.Or(strings.Compare(a.Job, b.Job), strings.Compare(a.Name, b.Name), cmp.Compare(a.WorldSize, b.WorldSize))
	}
	byRank := func(a, b Rank) int { return cmp.Or(cmp.Compare(a.Rank, b.Rank), strings.Compare(a.Daemon, b.Daemon)) }
	slices.SortFunc(parts, func(a, b Job) int { return cmp.Or(byJob(a, b), byRank(a.Ranks[0], b.Ranks[0])) })
	jobs := []Job{}
	for _, part := range parts {
		if last := len(jobs) - 1; last >= 0 && part.Job != "" && byJob(jobs[last], part) == 0 {
			jobs[last].Ranks = append(jobs[last].Ranks, part.Ranks...)
		} else {
			jobs = append(jobs, part)
		}
	}
	for i := range jobs {
		slices.SortFunc(jobs[i].Ranks, byRank)
		jobs[i].Straggler = Straggler(jobs[i].Ranks)
	}
	return jobs
}

type report struct {
	From string `json:"from"`
	Jobs []Job  `json:"jobs"`
	at   time.Time
}

func (c *Coordinator) progressSubject() string { return c.cfg.Prefix + ".progress" }
func (c *Coordinator) pollSubject() string     { return c.cfg.Prefix + ".poll" }

// report publishes this daemon's ranks, if it has any or always is set, and reports whether it has.
// NATS carries that only to the daemons that are being watched.
func (c *Coordinator) report(always bool) bool {
	jobs := c.Local()
	if c.cfg.Clustered && (always || len(jobs) > 0) {
		c.send(c.progressSubject(), "", report{From: c.cfg.Daemon, Jobs: jobs})
	}
	return len(jobs) > 0
}

func (c *Coordinator) keepReporting() {
	tick := time.NewTicker(c.pace.report)
	defer tick.Stop()
	for busy := false; ; {
		select {
		case <-c.ctx.Done():
			return
		case <-tick.C:
		}
		busy = c.report(busy) // One empty report follows the last rank.
		c.board.unwatch(watchReports * c.pace.report)
	}
}

// board collects the other daemons' reports while someone asks for them.
type board struct {
	mu      sync.Mutex
	sub     *nats.Subscription
	filled  time.Time // when the answers to the first poll should be in
	asked   time.Time
	reports map[string]report
}

func (b *board) hear(m *nats.Msg) {
	r := report{at: time.Now()}
	if json.Unmarshal(m.Data, &r) == nil {
		r.Jobs = slices.DeleteFunc(r.Jobs, func(j Job) bool { return len(j.Ranks) == 0 })
		b.mu.Lock()
		defer b.mu.Unlock()
		b.reports[r.From] = r
	}
}

func (b *board) unwatch(idle time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sub != nil && time.Since(b.asked) >= idle {
		_ = b.sub.Unsubscribe()
		b.sub = nil
		clear(b.reports)
	}
}

// Jobs lists the ranks of every daemon. A call after a long pause takes a moment, to let them answer.
func (c *Coordinator) Jobs(ctx context.Context) []Job {
	if !c.cfg.Clustered {
		return c.Local()
	}
	b := &c.board
	b.mu.Lock()
	if b.asked = time.Now(); b.sub == nil {
		b.reports, b.filled = map[string]report{}, b.asked.Add(c.pace.resend)
		b.sub, _ = c.cfg.Conn.Subscribe(c.progressSubject(), b.hear) // Failing that, the next call tries again.
		c.send(c.pollSubject(), "", nil)
	}
	wait := time.Until(b.filled)
	b.mu.Unlock()
	select {
	case <-ctx.Done():
	case <-time.After(wait):
	}

	jobs := c.Local()
	b.mu.Lock()
	defer b.mu.Unlock()
	for daemon, r := range b.reports {
		age := time.Since(r.at)
		if daemon == c.cfg.Daemon || age > staleReports*c.pace.report {
			delete(b.reports, daemon)
			continue
		}
		for _, job := range r.Jobs {
			job.Ranks = slices.Clone(job.Ranks)
			for i := range job.Ranks {
				job.Ranks[i].Age = age.Seconds()
			}
			jobs = append(jobs, job)
		}
	}
	return merge(jobs)
}
