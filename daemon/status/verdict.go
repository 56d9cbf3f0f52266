package status

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/shardfeed/shardfeed/coordinator"
	"github.com/shardfeed/shardfeed/daemon/wire"
)

// Cause says in a word what holds a job up, if anything does.
type Cause string

// The causes.
const (
	Idle         Cause = "idle"          // there is no job
	Fed          Cause = "fed"           // no rank waits for data
	Meeting      Cause = "meeting"       // some ranks have not come
	Silent       Cause = "silent"        // a daemon does not answer
	Stalled      Cause = "stalled"       // a daemon produces nothing
	CacheSmall   Cause = "cache_small"   // the shards do not fit
	CacheFailing Cause = "cache_failing" // they fit, and the cache drops values
	CacheFilling Cause = "cache_filling" // they fit, and are not all cached yet
	Ops          Cause = "ops"           // the ops of every epoch take all threads
	Delivery     Cause = "delivery"      // threads are idle, and workers still wait
)

const (
	// notableWait is the share of its time that a rank must lose for its job to count as waiting.
	notableWait = 0.05
	// saturated is the share of the threads' time above which more threads would help.
	saturated = 0.7
	// silentAge is the seconds without a report after which a rank's daemon is missed.
	silentAge = 3
	// cacheMargin and entryBytes cover the error in a shard's estimated size, and what each entry adds to it.
	cacheMargin = 1.05
	entryBytes  = 200
)

// Verdict says whether a job waits for data, where, why and what to do. Its texts are safe for a terminal.
type Verdict struct {
	Job  string `json:"job"`
	Name string `json:"name"`
	// Waiting says that the job loses time to its loader.
	Waiting bool  `json:"waiting"`
	Cause   Cause `json:"cause"`
	// Host is the daemon that the verdict is about, and Wait the largest share of time that a rank waits.
	Host string  `json:"host,omitempty"`
	Wait float64 `json:"wait"`

	Summary string `json:"summary"`
	Reason  string `json:"reason,omitempty"`
	Remedy  string `json:"remedy,omitempty"`
	// CacheSize is the --cache-size that the remedy names, in bytes.
	CacheSize int64 `json:"cache_size,omitempty"`
}

// Judge completes a status with a verdict on each job. It depends on nothing but s, which it does not change.
func Judge(s Status) Status {
	reports := make(map[string]*Report, len(s.Members))
	for _, m := range s.Members {
		reports[m.Name] = m.Report
	}
	s.Jobs, s.Verdicts = slices.Clone(s.Jobs), make([]Verdict, len(s.Jobs))
	for i := range s.Jobs {
		job := &s.Jobs[i]
		job.Ranks = slices.Clone(job.Ranks)
		for k, rank := range job.Ranks {
			if starved(job, rank, reports[rank.Daemon]) {
				job.Ranks[k].Wait = 1
			}
		}
		job.Straggler = coordinator.Straggler(job.Ranks)
		s.Verdicts[i] = judgeJob(job, reports)
		s.Verdicts[i].Job, s.Verdicts[i].Name = job.Job, job.Name
	}
	s.Verdict = Verdict{Cause: Idle, Summary: "No loaders are open."}
	if len(s.Verdicts) > 0 {
		s.Verdict = slices.MaxFunc(s.Verdicts, func(a, b Verdict) int { return cmp.Compare(a.gravity(), b.gravity()) })
	}
	return s
}

func (v Verdict) gravity() float64 {
	switch {
	case v.Cause == Silent:
		return 3
	case v.Waiting:
		return 1 + v.Wait
	case v.Cause == Meeting:
		return 1
	}
	return v.Wait
}

// starved tells a rank that has had no batch lately and has none ready. A worker reports a wait only once it is over.
func starved(job *coordinator.Job, rank coordinator.Rank, r *Report) bool {
	if r == nil || rank.Meeting || rank.Rate > 0 {
		return false
	}
	streams := r.streamsOf(job, rank)
	return len(streams) > 0 && !slices.ContainsFunc(streams, func(s Stream) bool { return s.Ready > 0 })
}

func (r *Report) streamsOf(job *coordinator.Job, rank coordinator.Rank) (streams []Stream) {
	for i := range r.Streams {
		if s := &r.Streams[i]; s.Rank == rank.Rank && s.WorldSize == job.WorldSize && s.Job == job.Job && (s.Job == "" || s.Name == job.Name) {
			streams = append(streams, *s)
		}
	}
	return streams
}

func judgeJob(job *coordinator.Job, reports map[string]*Report) Verdict {
	if i := slices.IndexFunc(job.Ranks, func(r coordinator.Rank) bool { return r.Age > silentAge }); i >= 0 {
		return silent(job.Ranks[i])
	}
	if !slices.ContainsFunc(job.Ranks, func(r coordinator.Rank) bool { return !r.Meeting }) {
		return Verdict{
			Cause: Meeting, Summary: fmt.Sprintf("The ranks are meeting: %d of %d have come.", min(len(job.Ranks), job.WorldSize), job.WorldSize),
			Remedy: "If this lasts, see that the other workers have started and that their daemons are members.",
		}
	}
	worst := slices.MaxFunc(job.Ranks, func(a, b coordinator.Rank) int { return cmp.Compare(a.Wait, b.Wait) })
	if worst.Wait < notableWait {
		v := Verdict{Cause: Fed, Wait: worst.Wait, Summary: "Training is not waiting for data."}
		if r := job.Straggler; r != nil {
			v.Host = r.Daemon
			v.Reason = fmt.Sprintf("Rank %d on %s is behind, but its batches are ready: look at its training step.", r.Rank, Plain(r.Daemon))
		}
		return v
	}
	report := reports[worst.Daemon]
	if report == nil {
		return silent(worst)
	}
	v := report.diagnose(report.streamsOf(job, worst))
	v.Waiting, v.Host, v.Wait = true, worst.Daemon, worst.Wait
	v.Summary = fmt.Sprintf("Training is waiting for data on %s%s: rank %d waits %.0f%% of the time.",
		Plain(worst.Daemon), otherHosts(job, worst.Daemon), worst.Rank, 100*worst.Wait)
	return v
}

func silent(r coordinator.Rank) Verdict {
	return Verdict{
		Cause: Silent, Host: r.Daemon, Wait: r.Wait,
		Summary: fmt.Sprintf("The daemon on %s, which feeds rank %d, does not answer.", Plain(r.Daemon), r.Rank),
		Reason:  "It is frozen, dead or cut off. If it is only cut off, it still feeds its ranks.",
		Remedy:  "Run `shardfeed doctor` there.",
	}
}

func otherHosts(job *coordinator.Job, host string) string {
	others := map[string]bool{}
	for _, r := range job.Ranks {
		if r.Wait >= notableWait && r.Daemon != host {
			others[r.Daemon] = true
		}
	}
	switch len(others) {
	case 0:
		return ""
	case 1:
		return " and 1 other host"
	}
	return fmt.Sprintf(" and %d other hosts", len(others))
}

// diagnose finds out why the daemon cannot keep up with the given streams, from where its time goes.
func (r *Report) diagnose(streams []Stream) Verdict {
	stages := r.Recent.Stages
	read, decode, draw := stages["read"], stages["decode"]+stages["prepare"], stages["draw"]
	busy := (decode + draw) / float64(max(r.Threads, 1))
	switch {
	case r.Recent.Samples == 0:
		return Verdict{
			Cause: Stalled, Reason: "The daemon has produced nothing in the last seconds.",
			Remedy: "If this lasts, see that the source's storage answers.",
		}
	case r.Recent.Misses > 0 && read > decode && read > draw && busy < saturated:
		return r.diagnoseCache("reading the source")
	case r.Recent.Misses > 0 && decode > draw:
		return r.diagnoseCache("decoding")
	case busy >= saturated:
		return Verdict{
			Cause: Ops, Reason: fmt.Sprintf("The ops that run every epoch keep its threads %.0f%% busy.", 100*min(busy, 1)),
			Remedy: fmt.Sprintf("Give it more cores than %d, shrink images before the first random op, or normalize on the accelerator.", r.Threads),
		}
	}
	v := Verdict{
		Cause: Delivery, Reason: fmt.Sprintf("Its threads are only %.0f%% busy, so the time goes into delivery.", 100*busy),
		Remedy: "Raise prefetch or batch_size, and see that other processes leave the daemon its cores.",
	}
	if slices.ContainsFunc(streams, func(s Stream) bool { return s.Transport == wire.Nats }) {
		v.Remedy = "Feed the worker from a daemon on its own host with transport=\"shm\", or send fewer bytes, such as uint8 images."
	}
	return v
}

// diagnoseCache says why rows still come from the source.
func (r *Report) diagnoseCache(stage string) Verdict {
	lead := "It is waiting on " + stage + ": "
	switch needed := r.CacheNeeded(); {
	case needed > r.Cache.Budget:
		size := roundUp(float64(needed) * cacheMargin)
		return Verdict{
			Cause: CacheSmall, CacheSize: size,
			Reason: lead + fmt.Sprintf("the cache holds %d%% of this host's shards.", 100*r.Cache.Budget/needed),
			Remedy: fmt.Sprintf("Raise --cache-size to %s, or cache less with limit_size or reencode.",
				strings.ReplaceAll(humanize.Bytes(uint64(size)), " ", "")),
		}
	case r.Recent.Dropped > r.Recent.Misses/2:
		return Verdict{
			Cause: CacheFailing, Reason: lead + "the cache is not keeping what it is given.",
			Remedy: "Its disk is full, slow or failing: run `shardfeed doctor` there, or move --cache-dir.",
		}
	}
	return Verdict{
		Cause: CacheFilling, Reason: lead + "the cache is still filling.",
		Remedy: "This passes once each sample has been read. `shardfeed warm` does that ahead of a job.",
	}
}

// roundUp keeps two digits, so that the size in a remedy is exact as written.
func roundUp(bytes float64) int64 {
	unit := math.Pow10(max(0, int(math.Log10(bytes))-1))
	return int64(math.Ceil(bytes/unit) * unit)
}
