package produce

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/shardfeed/shardfeed/daemon/spec"
	"github.com/shardfeed/shardfeed/daemon/wire"
	"github.com/shardfeed/shardfeed/ops"
	"github.com/shardfeed/shardfeed/ops/codec"
	"github.com/shardfeed/shardfeed/shard"
	"github.com/shardfeed/shardfeed/shard/dataset"
)

// Feed is a spec, planned against one listing of its source. It never changes, and all who ask for it share it.
type Feed struct {
	engine         *Engine
	spec           *spec.Spec
	whole, listing *dataset.Listing // before and after subset
	weights        func(i int) float64
	needs          []int // the fields that are read
	channels       int
	plan           *ops.Plan
	anyFrame       bool // whether every frame of a clip may be needed in some epoch, or only a fixed choice
	first          probed
	slot           slotLayout
	shelved        shelved
}

// Open lists the spec's source, or finds the listing with the given id again, and plans the spec against it.
// Errors, here and in the methods of Feed and Cursor, are *wire.Error.
func (e *Engine) Open(ctx context.Context, s *spec.Spec, listing string, progress func(wire.Beat)) (*Feed, error) {
	if progress == nil {
		progress = func(wire.Beat) {}
	}
	whole, err := e.Library.Open(ctx, s.Source, listing, func(doing string, done int64) {
		progress(wire.Beat{Doing: doing, Done: done})
	})
	if err != nil {
		return nil, classify(err)
	}
	key := fmt.Sprint(whole.ID(), whole.CacheID(), s.Settings())
	f := e.feeds.take(key, nil)
	if f == nil {
		fresh := &Feed{engine: e, spec: s, whole: whole, listing: whole}
		if err := fresh.prepare(ctx, progress); err != nil {
			whole.Close()
			return nil, classify(err)
		}
		if f = e.feeds.take(key, fresh); f == fresh {
			return f, nil
		}
	}
	whole.Close()
	return f, nil
}

func (f *Feed) prepare(ctx context.Context, progress func(wire.Beat)) (err error) {
	s := f.spec
	if s.Subset != [2]float64{0, 1} {
		f.listing = f.whole.Select(func(key []byte) bool { return shard.InSubset(key, s.Subset[0], s.Subset[1]) })
		if f.listing.Len() == 0 {
			return wire.Errorf(wire.SpecError, "subset %v keeps none of the %d samples; widen it", s.Subset, f.whole.Len())
		}
	}
	if f.weights, err = s.Weights(f.listing); err != nil {
		return err
	}
	if f.needs, err = ops.Needs(f.listing.Fields(), s.Fields, s.Ops, s.Views); err != nil {
		return specError(err)
	}
	if err := f.probe(ctx, progress); err != nil {
		return err
	}
	f.slot, err = newSlotLayout(f.plan.Outputs(), s.BatchSize)
	return err
}

// Close gives up the reference that Open returned. Cursors hold their own.
func (f *Feed) Close() { f.engine.feeds.release(f) }

// Listing returns the samples, after subset.
func (f *Feed) Listing() *dataset.Listing { return f.listing }

// Plan returns the planned ops.
func (f *Feed) Plan() *ops.Plan { return f.plan }

// Settings returns what ranks must agree on, apart from the listing and their position.
func (f *Feed) Settings() []spec.Setting {
	return append(f.spec.Settings(),
		spec.Setting{Name: "decoder version", Value: codec.Version + " " + f.listing.Decoder()},
		spec.Setting{Name: "order version", Value: shard.Version})
}

// cacheID names the database for everything that decides a value's bytes, but for the sample's own files.
func (f *Feed) cacheID() string {
	l := f.listing
	return fmt.Sprintf("%x", xxh3.HashString128(
		fmt.Sprintf("%q %q %q %d %t %v", l.CacheID(), f.plan.CacheID(), codec.Version, f.channels, l.Exif(), l.Fields()),
	).Bytes())
}

// Describe checks a world size and a position, and returns what a loader knows before its first batch.
func (f *Feed) Describe(worldSize int, p wire.Position) (wire.Info, error) {
	order, state, err := f.place(worldSize, p)
	if err != nil {
		return wire.Info{}, err
	}
	return wire.Info{
		Listing: f.whole.ID(), NumSamples: f.listing.Len(), NumClasses: len(f.listing.Classes()),
		BatchSize: f.spec.BatchSize, Steps: order.Steps(), ShortLast: order.ShortLast(),
		Fields: slices.Clone(f.slot.fields), SlotBytes: f.slot.bytes, State: state.AppendJSON(nil),
	}, nil
}

// place returns the order for a world size, and the state for a position in it.
func (f *Feed) place(worldSize int, p wire.Position) (*shard.Order, shard.State, error) {
	s := f.spec
	order, err := shard.NewOrder(shard.Config{
		Shuffle: s.Shuffle, Seed: s.Seed, BatchSize: s.BatchSize, WorldSize: worldSize, DropLast: s.DropLast, PadLast: s.PadLast,
		Data: f.listing.Digest(), Weights: f.weights, EpochLength: s.EpochLength(), Lines: &f.engine.lines,
	}, f.listing.Len(), f.keyHash)
	switch {
	case err != nil:
		return nil, shard.State{}, specError(err)
	case len(p.State) > 0:
		state, err := order.Load(p.State)
		return order, state, specError(err)
	case p.Epoch < 0 || p.Epoch > shard.MaxEpoch:
		return nil, shard.State{}, wire.Errorf(wire.SpecError, "the epoch is %d; use a number from 0 to %d", p.Epoch, shard.MaxEpoch)
	}
	return order, order.Start(p.Epoch), nil
}

func (f *Feed) keyHash(i int) uint64 {
	var key [256]byte
	return shard.KeyHash(f.listing.AppendKey(key[:0], i))
}

func checkRank(rank, worldSize int) error {
	if rank < 0 || rank >= worldSize {
		return wire.Errorf(wire.SpecError, "rank is %d, and world_size is %d; use a rank from 0 to %d", rank, worldSize, worldSize-1)
	}
	return nil
}

func specError(err error) error {
	if err == nil {
		return nil
	}
	return &wire.Error{Kind: wire.SpecError, Message: err.Error()}
}

// classify gives an error its kind. What is not known to be anything else came from the source.
func classify(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(*wire.Error)):
		return wire.AsError(err)
	case errors.As(err, new(*dataset.ConfigError)):
		return specError(err)
	case errors.Is(err, context.Canceled):
		return wire.Errorf(wire.Gone, "the daemon stopped working on this request")
	}
	return &wire.Error{Kind: wire.DataError, Message: err.Error()}
}
