package produce

import (
	"slices"
	"sync"
	"time"
)

// A row whose values are cached but far, on the disk and not in memory, can be had in two ways: reading them costs
// the disk several times the bytes of the source, and decoding the source costs a core. Which is faster depends on
// the disk, the cores, and whether the source shares that disk, so the engine tries each way now and then.

// route is where far rows go.
type route int

const (
	bothWays route = iota // to the disk while it has room, else to the decoder
	decoderOnly
	diskOnly // tried last, since a slow disk's queue would spoil the next trial
	routes
)

const (
	trialTime = 400 * time.Millisecond
	keepTime  = 30 * time.Second
	// worthCores is how much faster a route must be to justify decoding.
	worthCores = 1.05
)

// router takes turns between trying the routes and keeping to the best. It is safe for concurrent use.
type router struct {
	mu     sync.Mutex
	trying route // routes while the best is kept
	best   route
	since  time.Time
	rows   int
	rates  [routes]float64
}

// next returns the route of one more row.
func (r *router) next(now time.Time) route {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch passed := now.Sub(r.since); {
	case passed > keepTime:
		r.trying, r.since, r.rows = bothWays, now, 0
	case r.trying < routes && passed > trialTime:
		r.rates[r.trying] = float64(r.rows) / passed.Seconds()
		if r.trying, r.since, r.rows = r.trying+1, now, 0; r.trying == routes {
			r.rates[diskOnly] *= worthCores
			r.best = route(slices.Index(r.rates[:], slices.Max(r.rates[:])))
		}
	}
	if r.rows++; r.trying < routes {
		return r.trying
	}
	return r.best
}

// readFar takes a job's missing values from the cache's disk, unless the decoder is to make them.
func (c *Cursor) readFar(t *turn, j *job) {
	if j.missing[0] == unknownLength || !slices.ContainsFunc(j.missing, func(p place) bool { return c.db.Far(c.keyOf(j, p)) }) {
		return
	}
	way := diskOnly
	// While the worker is not held up, the disk spares the cores. Videos and object stores cost too much either way.
	if c.unfinished.Load() > 1 && !c.remote && !c.listing.Sequential(j.index) {
		way = c.engine.router.next(time.Now())
	}
	if j.passed = !c.takeDisk(t, way); j.passed {
		return
	}
	defer func() { <-c.engine.disk }()
	defer c.engine.counters.spent(reading, time.Now())
	j.missing = slices.DeleteFunc(j.missing, func(p place) bool {
		buffer := c.engine.buffers.Get().(*[]byte)
		j.borrowed = append(j.borrowed, buffer)
		j.in.Values[p.field][p.k] = c.db.Read(c.keyOf(j, p), buffer)
		return j.in.Values[p.field][p.k] != nil
	})
}

func (c *Cursor) takeDisk(t *turn, way route) bool {
	if way != bothWays {
		return way == diskOnly && t.enter(c.engine.disk)
	}
	select {
	case c.engine.disk <- struct{}{}:
		return true
	default:
		return false
	}
}
