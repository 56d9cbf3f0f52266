package service

import (
	"slices"
	"sync"

	"github.com/shardfeed/shardfeed/coordinator"
	"github.com/shardfeed/shardfeed/daemon/produce"
	"github.com/shardfeed/shardfeed/daemon/stream"
	"github.com/shardfeed/shardfeed/daemon/wire"
)

// served is a stream that this daemon produces.
type served struct {
	request *wire.Open
	stream  *stream.Stream
	cursor  *produce.Cursor
}

func (s *Service) open(c *call, r *wire.Open) error {
	if err := checkRank(r.Rank, r.WorldSize); err != nil {
		return err
	}
	return s.withFeed(c, r.Load, func(feed *produce.Feed) error {
		info, err := feed.Describe(r.WorldSize, r.Position)
		if err != nil {
			return err
		}
		var opened sync.Mutex // The coordinator may ask for progress before there is a stream.
		var current *served
		seat, err := s.Coordinator.Attach(seatOf(r.Seat), termsOf(feed), r.Digest, func() coordinator.Progress {
			opened.Lock()
			defer opened.Unlock()
			return current.progress(info)
		})
		if err != nil {
			return clusterError(err)
		}
		defer seat.Close()
		go func() {
			select {
			case <-seat.Failed():
				c.Abort(clusterError(seat.Err()))
			case <-c.Context().Done():
			}
		}()

		v, err := s.newServed(c, r, feed, info)
		if err == nil {
			opened.Lock()
			current = v
			opened.Unlock()
			err = s.serve(v)
		}
		if e := wire.AsError(err); e.Kind == wire.DataError || e.Kind == wire.SpecError {
			seat.Fail(e)
		}
		return err
	})
}

func (s *Service) newServed(c *call, r *wire.Open, feed *produce.Feed, info wire.Info) (*served, error) {
	cursor, err := feed.Start(r.Rank, r.WorldSize, r.Position, r.BadSoFar)
	if err != nil {
		return nil, err
	}
	st, err := s.newStream(c, r, info, cursor)
	return &served{r, st, cursor}, err
}

func (s *Service) newStream(c *call, r *wire.Open, info wire.Info, p stream.Producer) (*stream.Stream, error) {
	cfg := stream.Config{Transport: r.Transport, Prefetch: r.Prefetch, SlotBytes: info.SlotBytes}
	if !c.relayed {
		cfg.Socket = s.Socket
	}
	return stream.New(c.Link, cfg, p)
}

// serve runs a stream, and keeps it in the status meanwhile.
func (s *Service) serve(v *served) error {
	log := s.Logger.With("job", v.request.Job, "rank", v.request.Rank, "world_size", v.request.WorldSize)
	log.Debug("a stream opened", "transport", v.request.Transport)
	s.mu.Lock()
	s.streams = append(s.streams, v)
	s.mu.Unlock()

	err := v.stream.Run()

	stats := v.stream.Stats()
	log.Debug("a stream ended", "batches", stats.Batches, "cause", err)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.streams = slices.DeleteFunc(s.streams, func(other *served) bool { return other == v })
	s.batches, s.waited = s.batches+stats.Batches, s.waited+stats.Waited
	return err
}

func (v *served) progress(info wire.Info) coordinator.Progress {
	p := coordinator.Progress{Steps: info.Steps}
	if v != nil {
		stats := v.stream.Stats()
		p.Epoch, p.Step, p.Taken, p.Waited = stats.Epoch, stats.Step, stats.Batches, stats.Waited
		p.Shard = v.cursor.Stats().ShardSamples
	}
	return p
}
