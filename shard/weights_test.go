package shard

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// weigh gives cfg uneven weights, zeros among them, and an epoch length.
func weigh(t *rapid.T, cfg *Config, n int) {
	pattern := append([]float64{1}, rapid.SliceOfN(rapid.SampledFrom([]float64{0, 0.01, 1.0 / 3, 1, 7, 500}), 0, 9).Draw(t, "weights")...)
	cfg.Weights = func(i int) float64 { return pattern[i%len(pattern)] }
	cfg.EpochLength = rapid.IntRange(1, min(20*n, 1500)).Draw(t, "length")
}

func maybeWeigh(t *rapid.T, cfg *Config, n int) {
	if cfg.Shuffle != None && rapid.Bool().Draw(t, "weighted") {
		weigh(t, cfg, n)
	}
}

func counts(o *Order, epoch int) []int {
	each := make([]int, o.n)
	for _, d := range slices.Concat(globalBatches(o, o.Start(epoch))...) {
		each[d.index]++
	}
	return each
}

func TestEachSampleGetsTheFloorOrCeilingOfItsQuota(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cfg, n := anyConfig(t), rapid.IntRange(1, 400).Draw(t, "n")
		cfg.Shuffle = max(cfg.Shuffle, Local)
		weigh(t, &cfg, n)
		o := newOrder(t, cfg, n)
		draws := sortDraws(slices.Concat(globalBatches(o, o.Start(0))...))
		if len(draws) != cfg.EpochLength || o.Steps() != ceilDiv(cfg.EpochLength, cfg.WorldSize*cfg.BatchSize) {
			t.Fatalf("%d rows in %d steps", len(draws), o.Steps())
		}
		if len(slices.Compact(draws)) != cfg.EpochLength {
			t.Fatalf("two repeats of a sample have the same Copy")
		}
		var total float64
		for i := range n {
			total += cfg.Weights(i)
		}
		for i, count := range counts(o, 0) {
			if quota := cfg.Weights(i) / total * float64(cfg.EpochLength); math.Abs(float64(count)-quota) > 1-1e-9 {
				t.Fatalf("sample %d has %d rows for a quota of %v", i, count, quota)
			}
		}
	})
}

func TestQuotasHoldOnAverageAndEpochsVary(t *testing.T) {
	const n, length, epochs = 80, 48, 1000
	quotas := []float64{0.05, 0.3, 0.8, 1.25}
	o := newOrder(t, Config{Shuffle: Local, WorldSize: 1, BatchSize: 1, EpochLength: length,
		Weights: func(i int) float64 { return quotas[i%4] }}, n)
	sums, outcomes := make([]float64, n), map[string]bool{}
	for epoch := range epochs {
		each := counts(o, epoch)
		outcomes[fmt.Sprint(each)] = true
		for i, count := range each {
			sums[i] += float64(count)
		}
	}
	for i, sum := range sums {
		if math.Abs(sum/epochs-quotas[i%4]) > 0.06 {
			t.Errorf("sample %d has %v rows an epoch, want %v", i, sum/epochs, quotas[i%4])
		}
	}
	if len(outcomes) < epochs*9/10 {
		t.Errorf("only %d different epochs in %d", len(outcomes), epochs)
	}
}

func TestAWeightedRankKeepsToItsShard(t *testing.T) {
	const n, ranks = 2000, 4
	o := newOrder(t, Config{Shuffle: Local, WorldSize: ranks, BatchSize: 4, Weights: func(i int) float64 { return float64(i % 7) }}, n)
	var listed int
	for rank := range ranks {
		shard := map[int]bool{}
		for _, i := range o.Shard(rank) {
			shard[int(i)] = true
		}
		listed += len(shard)
		for epoch := range 10 {
			if strays := missingFrom(shard, shardOf(o, epoch, rank)); strays > 2 {
				t.Errorf("rank %d reads %d samples outside its shard in epoch %d", rank, strays, epoch)
			}
		}
	}
	if weighted := n * 6 / 7; listed < weighted || listed > weighted+ranks {
		t.Errorf("the shards hold %d samples, of %d with a weight", listed, weighted)
	}
}

func TestRepeatsAreSpreadOverStepsAndRanks(t *testing.T) {
	const n, ranks, rows = 4000, 4, 16
	// Sample 0 is half of an epoch, and each of the next 200 has 6 rows.
	weights := func(i int) float64 {
		switch {
		case i == 0:
			return 2000
		case i <= 200:
			return 6
		}
		return 800.0 / (n - 201)
	}
	o := newOrder(t, Config{Shuffle: Local, WorldSize: ranks, BatchSize: rows, Weights: weights}, n)
	var twice int
	for rank := range ranks {
		var heavy int
		for _, batch := range batches(o, o.Start(0), rank) {
			seen := map[int]bool{}
			for _, row := range batch {
				if row.Index == 0 {
					heavy++
				} else if row.Valid && seen[row.Index] {
					twice++
				}
				seen[row.Index] = true
			}
		}
		if share := float64(heavy) / (n / ranks); share < 0.35 || share > 0.65 {
			t.Errorf("the heavy sample is %.2f of rank %d", share, rank)
		}
	}
	if twice > 6 {
		t.Errorf("a light sample is in one batch twice %d times", twice)
	}
}
