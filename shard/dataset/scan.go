package dataset

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// gathering is how long a scan starts over for a newcomer, so that ranks launched together share one.
	gathering = 2 * time.Second
	// reportEvery is the pace of progress calls.
	reportEvery = 100 * time.Millisecond
)

// scanKey is what callers must have in common to share a scan.
type scanKey struct{ config, id string }

// scan is one listing of a source, for all who wait for it. It has a goroutine of its own, so a hung source holds up
// nobody beyond their context. A caller never gets files as they were before it asked: a young scan starts over for
// it, and an older one is followed by another.
type scan struct {
	key      scanKey
	cfg      Config
	progress *atomic.Pointer[step] // shared with the scan that follows
	done     chan struct{}

	// Guarded by the library's lock.
	waiters int
	began   time.Time
	cancel  context.CancelFunc // of the current attempt
	next    *scan
	result  *holding
	err     error
}

type step struct {
	doing string
	done  int64
}

// join returns the scan that will serve a new caller. The caller has the lock.
func (l *Library) join(key scanKey, cfg Config) *scan {
	s := l.scans[key]
	switch {
	case s == nil:
		s = &scan{key: key, cfg: cfg, progress: new(atomic.Pointer[step]), done: make(chan struct{})}
		l.begin(s)
	case key.id != "":
	case time.Since(s.began) < gathering:
		s.cancel()
		l.attempt(s)
	default:
		if s.next == nil {
			s.next = &scan{key: key, cfg: cfg, progress: s.progress, done: make(chan struct{})}
		}
		s = s.next
	}
	s.waiters++
	return s
}

func (l *Library) begin(s *scan) {
	l.scans[s.key], s.began = s, time.Now()
	l.attempt(s)
}

func (l *Library) attempt(s *scan) {
	ctx, cancel := context.WithCancel(context.Background())
	s.cancel = cancel
	report := func(doing string, done int64) { s.progress.Store(&step{doing, done}) }
	go func() {
		defer cancel()
		found, err := Shield(ctx, func() (*source, error) { return l.fetch(ctx, s.key, s.cfg, report) }, discard)
		l.mu.Lock()
		defer l.mu.Unlock()
		if ctx.Err() != nil { // It was started over, or everyone left.
			go discard(func() (*source, error) { return found, err })
			return
		}
		if s.err = err; err == nil {
			s.result = l.hold(found, s.waiters)
		}
		close(s.done)
		l.end(s)
	}()
}

func discard(wait func() (*source, error)) {
	if s, err := wait(); err == nil {
		s.close()
	}
}

// end makes way for the scan that follows.
func (l *Library) end(s *scan) {
	s.cancel()
	delete(l.scans, s.key)
	if s.next != nil && s.next.waiters > 0 {
		l.begin(s.next)
	}
}

// await returns the scan's source with one use counted for the caller.
func (l *Library) await(ctx context.Context, s *scan, progress func(string, int64)) (*holding, error) {
	tick := time.NewTicker(reportEvery)
	defer tick.Stop()
	var last *step
	for {
		select {
		case <-s.done:
			return s.result, s.err
		case <-tick.C:
			if now := s.progress.Load(); now != last && progress != nil {
				last = now
				progress(now.doing, now.done)
			}
		case <-ctx.Done():
			l.leave(s)
			return nil, context.Cause(ctx)
		}
	}
}

func (l *Library) leave(s *scan) {
	l.mu.Lock()
	result := s.result
	if s.waiters--; s.waiters == 0 && l.scans[s.key] == s {
		l.end(s)
	}
	l.mu.Unlock()
	if result != nil {
		l.release(result)
	}
}
