package stream

import (
	"errors"
	"math"

	"github.com/dustin/go-humanize"

	"github.com/shardfeed/shardfeed/daemon/shm"
	"github.com/shardfeed/shardfeed/daemon/wire"
)

const (
	// aheadBytes of small batches hide the round trip of their credit, and still fit in a processor's cache.
	aheadBytes = 32 << 20
	hugeBytes  = 256 << 20
	pageBytes  = 4096
	// A training loop holds its last batch while it takes the next, and a copy to a device may hold a third.
	leastHeld, usuallyHeld = 2, 3
)

// slots is a stream's memory, cut into one piece for each batch.
type slots struct {
	region                        *shm.Region
	prefetch, count, size, stride int
}

func (s *slots) bytes(slot int) []byte { return s.region.Bytes[slot*s.stride:][:s.size:s.size] }

func defaultPrefetch(slotBytes int) int {
	if slotBytes > hugeBytes {
		return 2
	}
	return min(max(aheadBytes/slotBytes, 3), 32)
}

func reserve(cfg Config) (*slots, error) {
	switch {
	case cfg.Transport != wire.Shm && cfg.Transport != wire.Nats:
		return nil, wire.Errorf(wire.SpecError, "there is no transport %q: use shm or nats", cfg.Transport)
	case cfg.Transport == wire.Shm && cfg.Socket == nil:
		return nil, wire.Errorf(wire.SpecError, "the shm transport needs a daemon on the worker's own Linux host: use nats")
	case cfg.Prefetch < 0 || cfg.Prefetch > wire.MaxPrefetch:
		return nil, wire.Errorf(wire.SpecError, "prefetch is %d: give 1 to %d batches, or leave it out", cfg.Prefetch, wire.MaxPrefetch)
	}
	if cfg.Prefetch > 0 {
		return reserveAhead(cfg, cfg.Prefetch, usuallyHeld, "batch_size, the image size or prefetch")
	}
	if s, err := reserveAhead(cfg, defaultPrefetch(cfg.SlotBytes), usuallyHeld, ""); err == nil {
		return s, nil
	}
	return reserveAhead(cfg, 1, leastHeld, "batch_size or the image size")
}

func reserveAhead(cfg Config, prefetch, held int, lower string) (*slots, error) {
	s := &slots{prefetch: prefetch, count: prefetch + held, size: cfg.SlotBytes}
	if cfg.Transport == wire.Nats {
		s.count = prefetch + 1 // the one being sent
	}
	// A size that would overflow fits in no memory either.
	s.stride = (min(s.size, math.MaxInt/4/s.count) + pageBytes - 1) / pageBytes * pageBytes
	var err error
	s.region, err = shm.Reserve(s.count * s.stride)
	if _, full := errors.AsType[*shm.NoRoomError](err); full {
		return nil, wire.Errorf(wire.SpecError, "a batch takes %s and a stream holds %d, so %v: lower %s, or give the daemon more memory",
			humanize.IBytes(uint64(s.size)), s.count, err, lower)
	}
	return s, err
}
