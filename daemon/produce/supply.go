package produce

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/shardfeed/shardfeed/cache"
	"github.com/shardfeed/shardfeed/ops"
	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard"
	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

// supply gets the values of a feed's samples for one crew, from the cache or else from the source.
type supply struct {
	*Feed
	crew *crew
	db   *cache.DB
	id   string
	// remote is set for a source in an object store.
	remote bool
}

func (f *Feed) newSupply(ctx context.Context) *supply {
	f.engine.feeds.take(f.shelved.key, f)
	id, path := f.cacheID(), f.listing.Path(f.first.index, f.mainField())
	return &supply{f, f.engine.newCrew(ctx), f.engine.Cache.Acquire(id, path), id, storage.IsURL(path)}
}

func (s *supply) close() {
	s.crew.dismiss(func() {
		s.db.Release()
		s.engine.feeds.release(s.Feed)
	})
}

// width is how many samples to fetch at once: enough to hide a slow source, unless they would take much memory.
func (s *supply) width() int {
	threads := s.engine.Threads
	return min(max((16<<20)*threads/max(s.first.bytes, 1), threads+1), max(64, 4*threads))
}

// job is one sample on its way to a row.
type job struct {
	index    int
	key      ops.Key
	identity [2]uint64
	in       ops.Input
	missing  []place
	name     []byte
	// everything asks for each frame that any epoch may need, and only that they be cached, not gathered.
	everything bool
	// fresh ignores what the cache holds.
	fresh bool
	// passed means that the cache has the values, but decoding them again is faster.
	passed   bool
	borrowed []*[]byte // the buffers of far values
}

// place is where a value belongs in an ops.Input.
type place struct{ field, k int }

// unknownLength stands for all the values of a video whose frames have not been counted.
var unknownLength = place{field: -1}

func (s *supply) aim(j *job, index, epoch, copy int) {
	j.name = s.listing.AppendKey(j.name[:0], index)
	j.index, j.identity = index, s.listing.Identity(index)
	j.key = ops.Key{Seed: s.spec.Seed, Epoch: epoch, Sample: shard.KeyHash(j.name), Copy: copy}
}

func timed(f *sample.Field) bool { return f.Time && f.Kind.Spatial() }

func (j *job) cacheKey(field, frame int) cache.Key {
	return cache.Key{Sample: j.identity, Field: uint32(field), Frame: uint32(frame)}
}

func (s *supply) keyOf(j *job, p place) cache.Key { return j.cacheKey(p.field, s.frameOf(j, p)) }

func (s *supply) frameOf(j *job, p place) int {
	if timed(&s.listing.Fields()[p.field]) {
		return j.in.Frames[p.k]
	}
	return 0
}

// gather fills the job's input from the listing and the cache, and notes what is missing. It allocates nothing once
// the job has been used.
func (s *supply) gather(j *job) error {
	j.missing = j.missing[:0]
	if length, known := s.length(j); known {
		return s.gatherFrames(j, length)
	}
	j.missing = append(j.missing, unknownLength)
	return nil
}

func (s *supply) gatherFrames(j *job, length int) error {
	fields, in := s.listing.Fields(), &j.in
	in.Values, in.Listed = resized(in.Values, len(fields)), resized(in.Listed, len(fields))
	if in.Length, j.missing = length, j.missing[:0]; j.everything {
		in.Frames = s.plan.Reachable(in.Frames[:0], length)
	} else {
		in.Frames = s.plan.Frames(in.Frames[:0], j.key, length)
	}
	for _, field := range s.needs {
		if fields[field].Listed {
			data, err := s.listing.Read(s.crew.ctx, j.index, field, 0, &j.name)
			if in.Listed[field] = data.Tensor; err != nil {
				return inField(field, err)
			}
			if fields[field].Kind == sample.Text && data.Tensor.Bytes == nil {
				in.Listed[field].Bytes = data.Encoded
			}
			continue
		}
		count := 1
		if timed(&fields[field]) {
			count = len(in.Frames)
		}
		values := resized(in.Values[field], count)
		for k := range values {
			key := s.keyOf(j, place{field, k})
			if values[k] = nil; j.everything && s.db.Has(key) {
				continue
			}
			if !j.everything && !j.fresh {
				values[k] = s.db.Get(key)
			}
			if values[k] == nil {
				j.missing = append(j.missing, place{field, k})
			}
		}
		in.Values[field] = values
	}
	return nil
}

func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// framesAtOnce bounds the reads of one sample.
const framesAtOnce = 8

// complete builds what gather found missing. With a single value, the turn still holds the worker that made it.
func (s *supply) complete(t *turn, j *job) error {
	if len(j.missing) == 0 {
		return nil
	}
	if s.listing.Sequential(j.index) {
		return s.completeVideo(t, j)
	}
	if len(j.missing) == 1 {
		return s.build(t, j, j.missing[0])
	}
	t.yield()
	errs := make([]error, len(j.missing))
	var group errgroup.Group
	group.SetLimit(max(framesAtOnce, s.engine.Threads))
	for n, p := range j.missing {
		group.Go(func() error {
			own := &turn{crew: s.crew}
			defer own.yield()
			errs[n] = s.build(own, j, p)
			return nil
		})
	}
	_ = group.Wait()
	// Whichever failed first in time, the same error is reported in every run.
	if n := slices.IndexFunc(errs, func(err error) bool { return err != nil }); n >= 0 {
		return errs[n]
	}
	return nil
}

func (s *supply) build(t *turn, j *job, p place) error {
	frame := s.frameOf(j, p)
	key := j.cacheKey(p.field, frame)
	value, err := s.once(t, key, func() (value []byte, err error) {
		if !j.fresh && s.db.Has(key) { // Another job has just built it.
			if value = s.db.Get(key); value != nil {
				return bytes.Clone(value), nil // It may go to Put, which must own it.
			}
		}
		err = s.read(t, j.index, p.field, frame, func(d decoded) error {
			value, err = s.prepareValue(t, p.field, d)
			return err
		})
		if err == nil && !j.passed {
			s.db.Offer(key, value) // before the next to ask can miss it
		}
		return value, err
	})
	if err == nil {
		s.deliver(t, j, p, value)
	}
	return err
}

// deliver hands a new value to its job and to the cache.
func (s *supply) deliver(t *turn, j *job, p place, value []byte) {
	if !j.everything {
		j.in.Values[p.field][p.k] = value
	}
	s.keep(t, j, s.keyOf(j, p), value)
}

// keep caches a value. A job that only fills the cache can afford to wait for the disk.
func (s *supply) keep(t *turn, j *job, key cache.Key, value []byte) {
	switch {
	case j.passed:
	case !j.everything:
		s.db.Put(key, value)
	case !s.db.Offer(key, value):
		t.yield()
		s.db.PutWait(t.ctx, key, value)
	}
}

// once shares one run of build among all the crews that want the same value now.
func (s *supply) once(t *turn, key cache.Key, build func() ([]byte, error)) ([]byte, error) {
	t.yield()
	for {
		shared, err, _ := s.engine.building.Do(fmt.Sprint(s.id, key), func() (any, error) {
			var value []byte
			err := guarded(func() (err error) {
				value, err = build()
				return err
			})
			return value, err
		})
		if !errors.Is(err, context.Canceled) || t.ctx.Err() != nil { // Otherwise the crew that ran it was dismissed.
			return shared.([]byte), err
		}
	}
}

func (s *supply) prepareValue(t *turn, field int, d decoded) ([]byte, error) {
	switch kind := s.listing.Fields()[field].Kind; {
	case kind.Spatial():
		return s.plan.Prepare(t.Scratch, field, d.plane)
	case kind == sample.Text:
		return s.plan.PrepareText(d.text), nil
	}
	return s.plan.PrepareTensor(d.tensor), nil
}
