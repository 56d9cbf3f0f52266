package shard

import (
	"cmp"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestSortByHashIsAStableSort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, distinct := rapid.IntRange(1, 3000).Draw(t, "n"), rapid.IntRange(1, 5000).Draw(t, "distinct")
		hash := func(i int) uint64 { return mix(uint64(i % distinct)) }
		want := make([]int32, n)
		for i := range want {
			want[i] = int32(i)
		}
		slices.SortStableFunc(want, func(a, b int32) int { return cmp.Compare(hash(int(a))>>32, hash(int(b))>>32) })
		if got := sortByHash(n, hash); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestALineTakesEightBytesASampleToBuild(t *testing.T) {
	const n = 300_000
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	sortByHash(n, func(i int) uint64 { return mix(uint64(i)) })
	runtime.ReadMemStats(&after)
	if each := float64(after.TotalAlloc-before.TotalAlloc) / n; each > 8.5 {
		t.Errorf("%.1f bytes a sample", each)
	}
}

func TestRanksShareALineUntilTheLastLetsGo(t *testing.T) {
	const n, ranks = 1000, 4
	for _, shuffle := range []Shuffle{Local, Global} {
		var lines Lines
		var hashed atomic.Int64
		var running sync.WaitGroup
		epochs := make([]*Epoch, ranks)
		for rank := range ranks {
			running.Go(func() {
				cfg := Config{Shuffle: shuffle, WorldSize: ranks, BatchSize: 2, Lines: &lines}
				o, err := NewOrder(cfg, n, func(i int) uint64 { hashed.Add(1); return keyHash(i) })
				if err != nil {
					t.Error(err)
					return
				}
				epochs[rank] = o.Epoch(o.Start(1), rank)
			})
		}
		running.Wait()
		if hashed.Load() != n {
			t.Errorf("shuffle %s: %d keys were hashed for %d samples", shuffle, hashed.Load(), n)
		}
		clear(epochs)
		kept := func() int {
			lines.mu.Lock()
			defer lines.mu.Unlock()
			return len(lines.lines)
		}
		for deadline := time.Now().Add(30 * time.Second); kept() > 0; runtime.GC() {
			if time.Now().After(deadline) {
				t.Fatalf("shuffle %s: an unused line is kept", shuffle)
			}
		}
	}
}

func TestPermuteIsABijection(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key, n := rapid.Uint64().Draw(t, "key"), rapid.IntRange(1, 600).Draw(t, "n")
		seen := make([]bool, n)
		for i := range n {
			seen[permute(key, n, i)] = true
		}
		if slices.Contains(seen, false) {
			t.Fatalf("%d is never reached", slices.Index(seen, false))
		}
	})
}

// The first two elements must fall evenly on all ordered pairs, which is where a short Feistel network fails.
func TestPermuteIsUniform(t *testing.T) {
	for _, n := range []int{2, 3, 5, 17, maxTraced + 1, 128} {
		pairs := n * (n - 1)
		trials := max(10*pairs, 3000)
		counts := make([]float64, n*n)
		for trial := range trials {
			key := mix(uint64(trial))
			counts[permute(key, n, 0)*n+permute(key, n, 1)]++
		}
		expected, chiSquare := float64(trials)/float64(pairs), 0.0
		for cell, count := range counts {
			if cell/n != cell%n {
				chiSquare += (count - expected) * (count - expected) / expected
			}
		}
		if freedom := float64(pairs - 1); chiSquare > freedom+4*math.Sqrt(2*freedom) {
			t.Errorf("n = %d: chi-square is %.0f with %.0f degrees of freedom", n, chiSquare, freedom)
		}
	}
}

func BenchmarkGlobalReshuffle(b *testing.B) {
	o, err := NewOrder(Config{Shuffle: Global, WorldSize: 8, BatchSize: 256}, 1_281_167, func(i int) uint64 { return uint64(i) })
	if err != nil {
		b.Fatal(err)
	}
	for epoch := 0; b.Loop(); epoch++ {
		o.Epoch(o.Start(epoch), 0)
	}
}
