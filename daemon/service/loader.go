package service

import (
	"time"

	"github.com/shardfeed/shardfeed/coordinator"
	"github.com/shardfeed/shardfeed/daemon/produce"
	"github.com/shardfeed/shardfeed/daemon/spec"
	"github.com/shardfeed/shardfeed/daemon/wire"
)

const (
	// namesBytes of names fit in any NATS cluster's message, also in base64.
	namesBytes = 256 << 10
	// longestMeeting stands for a timeout of none, or of more than a time.Duration holds.
	longestMeeting = 30 * 24 * time.Hour
)

// withFeed runs use on the data that a request names.
func (s *Service) withFeed(c *call, load wire.Load, use func(*produce.Feed) error) error {
	parsed, err := spec.ParseFor(load.File, load.Spec, load.Dir, load.UserHome)
	if err != nil {
		return err
	}
	feed, err := s.Engine.Open(c.Context(), parsed, load.Listing, c.Progress)
	if err != nil {
		return err
	}
	defer feed.Close()
	return use(feed)
}

func (s *Service) describe(c *call, r *wire.Describe) error {
	return s.withFeed(c, r.Load, func(feed *produce.Feed) error {
		info, err := feed.Describe(r.WorldSize, r.Position)
		if err != nil {
			return err
		}
		return c.Reply(info)
	})
}

func (s *Service) names(c *call, r *wire.Names) error {
	return s.withFeed(c, r.Load, func(feed *produce.Feed) error {
		listing := feed.Listing()
		total, name := listing.Len(), func(i int) []byte { return listing.AppendKey(nil, i) }
		if r.Of == "classes" {
			classes := listing.Classes()
			total, name = len(classes), func(i int) []byte { return []byte(classes[i]) }
		} else if r.Of != "keys" {
			return wire.Errorf(wire.SpecError, `there are no names of %q: ask for "keys" or "classes"`, r.Of)
		}
		if r.Start < 0 || r.Start >= total {
			return wire.Errorf(wire.SpecError, "index %d is out of range: there are %d %s", r.Start, total, r.Of)
		}
		var list wire.NameList
		for size := 0; len(list.Names) < min(max(r.Count, 1), total-r.Start) && size < namesBytes; {
			next := name(r.Start + len(list.Names))
			list.Names, size = append(list.Names, next), size+len(next)+4
		}
		return c.Reply(list)
	})
}

func (s *Service) warm(c *call, r *wire.Warm) error {
	for _, rank := range r.Ranks {
		if err := checkRank(rank, r.WorldSize); err != nil {
			return err
		}
	}
	return s.withFeed(c, r.Load, func(feed *produce.Feed) error {
		warmed, err := feed.Warm(c.Context(), r.Ranks, r.WorldSize, c.Progress)
		if err != nil {
			return err
		}
		return c.Reply(warmed)
	})
}

func (s *Service) meet(c *call, r *wire.Meet) error {
	if r.Job == "" {
		return wire.Errorf(wire.SpecError, "only the ranks of a job can meet: give job")
	}
	if r.Rank != wire.AutoRank {
		if err := checkRank(r.Rank, r.WorldSize); err != nil {
			return err
		}
	}
	timeout := longestMeeting
	if r.Timeout > 0 && r.Timeout < timeout.Seconds() {
		timeout = time.Duration(r.Timeout * float64(time.Second))
	}
	return s.withFeed(c, r.Load, func(feed *produce.Feed) error {
		info, err := feed.Describe(r.WorldSize, r.Position)
		if err != nil {
			return err
		}
		c.Waiting("meeting the other ranks")
		met, err := s.Coordinator.Meet(c.Context(), coordinator.Request{
			Seat: seatOf(r.Seat), Terms: termsOf(feed), Position: string(info.State),
			Inferred: r.Inferred, LocalSize: r.LocalSize, Timeout: timeout,
			Waiting: func(doing string, _ int) { c.Waiting(doing) },
		})
		if err != nil {
			return clusterError(err)
		}
		return c.Reply(wire.Met{Rank: met.Rank, Digest: met.Digest, Warnings: met.Warnings})
	})
}

func checkRank(rank, worldSize int) error {
	if worldSize < 1 {
		return wire.Errorf(wire.SpecError, "world_size is %d: give the number of ranks, at least 1", worldSize)
	}
	if rank < 0 || rank >= worldSize {
		return wire.Errorf(wire.SpecError, "rank %d is out of range for world_size %d: give 0 to %d", rank, worldSize, worldSize-1)
	}
	return nil
}

func seatOf(s wire.Seat) coordinator.Seat {
	return coordinator.Seat{Job: s.Job, Name: s.Name, Worker: s.Worker, Rank: s.Rank, WorldSize: s.WorldSize}
}

func termsOf(feed *produce.Feed) coordinator.Terms {
	terms := coordinator.Terms{Rows: feed.Listing()}
	for _, setting := range feed.Settings() {
		terms.Settings = append(terms.Settings, coordinator.Setting{Name: setting.Name, Value: setting.Value})
	}
	return terms
}

func clusterError(err error) error { return wire.Errorf(wire.ClusterError, "%v", err) }
