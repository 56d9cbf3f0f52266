// Package shard decides which sample goes in which row of which rank's batch, and how a run resumes.
//
// An epoch starts from a line: the samples in listing order, in the order of a hash, or repeated by weight.
// A deal cuts a line into steps for W ranks of B rows. A run that changes shape deals what is left of the line
// again. All of it is integer arithmetic on the arguments, so every host gets the same answer without asking another.
package shard

import (
	"errors"
	"fmt"
	"math"
)

// Version changes whenever the same arguments would give another order. Ranks compare it.
const Version = "1"

// The limits of an order.
const (
	MaxSamples     = 1_000_000_000
	MaxEpochLength = 200_000_000
	MaxWorldSize   = 1 << 20
	MaxBatchSize   = 1 << 20
	MaxEpoch       = math.MaxInt32
)

// fixedSteps is the shortest epoch in which Local keeps samples on their hosts. Smaller fixed shards hurt BatchNorm.
const fixedSteps = 32

// Shuffle says how an epoch's samples are lined up.
type Shuffle uint8

// The kinds of shuffle.
const (
	None   Shuffle = iota // listing order
	Local                 // a new order each epoch, with each sample kept on its rank
	Global                // dealt afresh each epoch
)

// String returns the value of the spec's shuffle key.
func (s Shuffle) String() string { return [...]string{"false", "true", "global"}[s] }

// Config is everything, apart from the samples, that an order depends on.
type Config struct {
	Shuffle   Shuffle
	Seed      int64
	BatchSize int
	WorldSize int
	DropLast  bool // wins over PadLast
	PadLast   bool
	// Data is a digest of the listing, keys included. A state from other data is refused.
	Data string

	// Weights, if set, draws each sample in proportion to its weight. It must be safe for concurrent use.
	Weights func(i int) float64
	// EpochLength is the number of valid rows in an epoch, over all ranks. Zero means the number of samples.
	EpochLength int

	// Lines, if set, shares the sorted lines with other orders of the same Data.
	Lines *Lines
}

// Order is the order of every epoch for every rank. It is safe for concurrent use.
type Order struct {
	cfg     Config
	n       int
	keyHash func(i int) uint64
	full    deal    // of a whole epoch
	quotas  *quotas // nil without weighted sampling
	fixed   *line   // nil unless every epoch starts from the same sorted line
}

// NewOrder orders n samples. keyHash gives the KeyHash of each, and must be safe for concurrent use.
// An error says what the user has to change.
func NewOrder(cfg Config, n int, keyHash func(i int) uint64) (*Order, error) {
	if err := cfg.check(n); err != nil {
		return nil, err
	}
	if cfg.Lines == nil {
		cfg.Lines = new(Lines)
	}
	o := &Order{cfg: cfg, n: n, keyHash: keyHash}
	length := n
	if cfg.sampled() {
		var err error
		if o.quotas, err = newQuotas(cfg, n); err != nil {
			return nil, err
		}
		length = o.quotas.length
	}
	o.full = o.deal(length, cfg.WorldSize, cfg.BatchSize)
	if o.Steps() == 0 {
		return nil, fmt.Errorf("drop_last leaves no step: an epoch has %d samples, and one step takes %d (batch_size %d "+
			"on each of %d ranks); lower batch_size or turn drop_last off", length, o.full.lanes(), cfg.BatchSize, cfg.WorldSize)
	}
	if o.keepsShards(o.full) {
		o.fixed = o.line(o.recipe(o.full, 0))
	}
	return o, nil
}

func (c *Config) sampled() bool { return c.Weights != nil || c.EpochLength != 0 }

func (c *Config) check(n int) error {
	switch {
	case n < 1:
		return errors.New("there are no samples to order; check the source and subset")
	case n > MaxSamples:
		return fmt.Errorf("the source has %d samples, and the limit is %d; split it with subset", n, MaxSamples)
	case c.WorldSize < 1 || c.WorldSize > MaxWorldSize:
		return fmt.Errorf("world_size is %d; use a number from 1 to %d", c.WorldSize, MaxWorldSize)
	case c.BatchSize < 1 || c.BatchSize > MaxBatchSize:
		return fmt.Errorf("batch_size is %d; use a number from 1 to %d", c.BatchSize, MaxBatchSize)
	case c.EpochLength < 0 || c.EpochLength > MaxEpochLength:
		return fmt.Errorf("epoch_length is %d; use a number from 1 to %d", c.EpochLength, MaxEpochLength)
	case c.sampled() && c.Shuffle == None:
		return errors.New("sampling by weight, or to an epoch_length, draws at random; set shuffle to true")
	}
	return nil
}

func (o *Order) deal(length, ranks, rows int) deal {
	return deal{length: length, ranks: ranks, rows: rows, shuffled: o.cfg.Shuffle != None}
}

// keepsShards reports whether an epoch that begins with d uses the line that depends on no seed.
func (o *Order) keepsShards(d deal) bool {
	return o.cfg.Shuffle == Local && d.length >= fixedSteps*d.lanes()
}

// Steps returns the number of batches that each rank gets in a full epoch.
func (o *Order) Steps() int { return o.full.steps(o.cfg.DropLast) }

// ShortLast reports whether the last batch of a full epoch has fewer rows than the others would.
func (o *Order) ShortLast() bool { return o.lastRows(o.full) < o.cfg.BatchSize }

func (o *Order) lastRows(d deal) int {
	if o.cfg.DropLast || o.cfg.PadLast {
		return d.rows
	}
	return d.shardRows() - d.rows*(d.steps(false)-1)
}

// DefaultMaxBad returns how many unreadable samples a rank tolerates in an epoch, unless the spec says otherwise.
func (o *Order) DefaultMaxBad(rank int) int {
	if o.cfg.Shuffle == None {
		return 0
	}
	lo, hi := o.full.shard(rank)
	return min(max((hi-lo)/100, 8), (hi-lo)/2)
}

// Shard returns the samples that a rank keeps reading, each once: those worth caching on its host.
// The result must not be modified.
func (o *Order) Shard(rank int) []int32 {
	lo, hi := o.full.shard(rank)
	var samples []int32
	switch {
	case o.cfg.Shuffle == None:
		size := o.full.shardRows()
		samples = make([]int32, size)
		for i := range samples {
			samples[i] = int32((rank*size + i) % o.n)
		}
	case o.fixed == nil:
		for i := range o.n {
			if o.quotas == nil || o.quotas.of(i) > 0 {
				samples = append(samples, int32(i))
			}
		}
	case o.quotas != nil:
		samples = o.quotas.between(o.fixed, lo, hi)
	default:
		samples = o.fixed.samples[lo:hi:hi]
	}
	return samples
}
