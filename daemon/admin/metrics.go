package admin

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/shardfeed/shardfeed/coordinator"
	"github.com/shardfeed/shardfeed/daemon/bus"
	"github.com/shardfeed/shardfeed/daemon/produce"
	"github.com/shardfeed/shardfeed/daemon/status"
	"github.com/shardfeed/shardfeed/daemon/wire"
)

const (
	maxScrapes = 8
	// maxCompared is the largest cluster in which a scrape compares ranks across hosts. That makes every scraped daemon
	// hear every other once a second.
	maxCompared = 64
)

func metricsHandler(d Daemon) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		&collector{d, &memo[[]bus.Member]{age: membersAge, load: d.Members}})
	// A gzip writer costs more than these few kilobytes do.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes, DisableCompression: true})
}

// collector reads the daemon's own counters at each scrape, so the hot path pays nothing for it. Every series always
// exists, and no label holds a name that a user chose.
type collector struct {
	Daemon
	members *memo[[]bus.Member]
}

// Describe sends nothing, which lets Collect state each metric once.
func (*collector) Describe(chan<- *prometheus.Desc) {}

func (c *collector) Collect(metrics chan<- prometheus.Metric) {
	out, report := sink(metrics), c.Report()
	out.work(report)
	out.cache(report)
	members, _ := c.members.get(context.Background())
	out.cluster(report, members)
	var jobs []coordinator.Job
	if len(members) > maxCompared {
		jobs = c.Local()
	} else {
		jobs = c.Jobs(context.Background())
	}
	own := status.Member{Member: bus.Member{Name: c.Name}, Report: &report}
	out.ranks(c.Name, status.Judge(status.Status{Members: []status.Member{own}, Jobs: jobs}).Jobs)
}

type sink chan<- prometheus.Metric

// put sends one series. Its labels are names and values in turn.
func (s sink) put(kind prometheus.ValueType, name, help string, value float64, labels ...string) {
	named := prometheus.Labels{}
	for i := 0; i < len(labels); i += 2 {
		named[labels[i]] = labels[i+1]
	}
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc("shardfeed_"+name, help, nil, named), kind, value)
}

func (s sink) counter(name, help string, value float64, labels ...string) {
	s.put(prometheus.CounterValue, name+"_total", help, value, labels...)
}

func (s sink) gauge(name, help string, value float64, labels ...string) {
	s.put(prometheus.GaugeValue, name, help, value, labels...)
}

func (s sink) work(r status.Report) {
	s.gauge("build_info", "Always 1. The labels give the release and the kernels in use.", 1, "version", r.Version, "kernels", r.CPU)
	s.gauge("threads", "Samples that can be worked on at once.", float64(r.Threads))
	s.counter("samples", "Rows produced.", float64(r.Produce.Samples))
	s.counter("batches", "Batches that workers have taken.", float64(r.Batches))
	s.counter("worker_wait_seconds", "Time that workers have waited for batches, summed over them.", r.Waited)
	s.counter("decoded_images", "Pictures decoded, for rows and in the background.", float64(r.Produce.Decoded))
	s.counter("bad_samples", "Times that a sample was unreadable.", float64(r.Produce.Bad))
	for _, stage := range produce.Stages {
		s.counter("stage_seconds", "Time spent in each stage. Reads overlap and hold no thread.", r.Produce.Seconds[stage], "stage", stage)
	}
	streams := map[string]float64{}
	var ready, slotBytes float64
	for _, stream := range r.Streams {
		streams[stream.Transport]++
		ready, slotBytes = ready+float64(stream.Ready), slotBytes+float64(stream.Bytes)
	}
	for _, transport := range []string{wire.Shm, wire.Nats} {
		s.gauge("streams", "Open streams.", streams[transport], "transport", transport)
	}
	s.gauge("ready_batches", "Batches that are made and not yet taken.", ready)
	s.gauge("slot_bytes", "Memory in the open streams' batch slots.", slotBytes)
}

func (s sink) cache(r status.Report) {
	s.counter("cache_hits", "Rows drawn from the cache alone.", float64(r.Produce.Hits))
	s.counter("cache_misses", "Rows that needed the source.", float64(r.Produce.Misses))
	s.gauge("cache_size_bytes", "What the cache holds.", float64(r.Cache.Bytes))
	s.gauge("cache_budget_bytes", "What the cache may hold.", float64(r.Cache.Budget))
	s.gauge("cache_needed_bytes", "About what caching the shards of all open streams takes.", float64(r.CacheNeeded()))
	s.gauge("cache_pending_bytes", "Cached bytes that are not yet written.", float64(r.Cache.Pending))
	s.gauge("cache_databases", "Databases in the cache.", float64(r.Cache.Databases))
	s.counter("cache_dropped_values", "Values that the cache was given and did not keep.", float64(r.Cache.Dropped))
	s.counter("cache_evicted_databases", "Idle databases deleted to make room.", float64(r.Cache.Evicted))
	s.counter("cache_damaged_databases", "Databases started afresh after damage.", float64(r.Cache.Damaged))
}

func (s sink) cluster(r status.Report, members []bus.Member) {
	states := map[string]float64{"alive": 0, "lost": 0}
	for _, m := range members {
		if m.Alive {
			states["alive"]++
		} else {
			states["lost"]++
		}
	}
	for state, n := range states {
		s.gauge("members", "Daemons that this one knows of, itself included.", n, "state", state)
	}
	s.gauge("cluster_problems", "Faults that keep this daemon from others. The status spells them out.", float64(len(r.Problems)))
}

// ranks describes the ranks that one daemon serves, against the rest of their jobs.
func (s sink) ranks(daemon string, jobs []coordinator.Job) {
	states := map[string]float64{"running": 0, "meeting": 0}
	var wait, stragglers float64
	var lag int
	for _, job := range jobs {
		lead := 0
		for _, r := range job.Ranks {
			lead = max(lead, r.Epoch*r.Steps+r.Step)
		}
		for _, r := range job.Ranks {
			switch {
			case r.Daemon != daemon:
			case r.Meeting:
				states["meeting"]++
			default:
				states["running"]++
				wait, lag = max(wait, r.Wait), max(lag, lead-r.Epoch*r.Steps-r.Step)
			}
		}
		if job.Straggler != nil && job.Straggler.Daemon == daemon {
			stragglers++
		}
	}
	for state, n := range states {
		s.gauge("ranks", "Ranks that this daemon serves.", n, "state", state)
	}
	s.gauge("rank_wait_ratio", "The largest share of the last ten seconds that a rank here waited for batches.", wait)
	s.gauge("rank_lag_steps", "The most steps by which a rank here trails the leader of its job.", float64(lag))
	s.gauge("stragglers", "Jobs whose straggler is a rank here.", stragglers)
}
