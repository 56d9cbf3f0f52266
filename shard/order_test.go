package shard

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// The properties see the same cases in every run, unless -rapid.seed asks for others.
func init() { _ = flag.Set("rapid.seed", "1") }

func key(i int) []byte { return fmt.Appendf(nil, "class%d/%d.jpg", i/10, i) }

func keyHash(i int) uint64 { return KeyHash(key(i)) }

func newOrder(t failer, cfg Config, n int) *Order {
	t.Helper()
	o, err := NewOrder(cfg, n, keyHash)
	if err != nil {
		t.Fatalf("NewOrder: %v", err)
	}
	return o
}

// batches returns what is left of an epoch for one rank.
func batches(o *Order, s State, rank int) [][]Row {
	e := o.Epoch(s, rank)
	all := make([][]Row, e.Steps())
	for i := range all {
		all[i] = e.Rows(e.FirstStep()+i, nil)
	}
	return all
}

type draw struct{ index, copy int }

// globalBatches returns the valid rows of each step over all ranks, sorted.
func globalBatches(o *Order, s State) [][]draw {
	steps := make([][]draw, o.Epoch(s, 0).Steps())
	for rank := range o.cfg.WorldSize {
		for step, rows := range batches(o, s, rank) {
			for _, row := range rows {
				if row.Valid {
					steps[step] = append(steps[step], draw{row.Index, row.Copy})
				}
			}
		}
	}
	for _, step := range steps {
		sortDraws(step)
	}
	return steps
}

func sortDraws(draws []draw) []draw {
	slices.SortFunc(draws, func(a, b draw) int { return (a.index-b.index)<<32 + a.copy - b.copy })
	return draws
}

func indices(rows [][]Row) []int {
	var all []int
	for _, row := range slices.Concat(rows...) {
		all = append(all, row.Index)
	}
	return all
}

// shardOf returns the samples in a rank's valid rows of an epoch.
func shardOf(o *Order, epoch, rank int) map[int]bool {
	samples := map[int]bool{}
	for _, row := range slices.Concat(batches(o, o.Start(epoch), rank)...) {
		if row.Valid {
			samples[row.Index] = true
		}
	}
	return samples
}

func missingFrom(a, b map[int]bool) (count int) {
	for i := range b {
		if !a[i] {
			count++
		}
	}
	return count
}

func anyConfig(t *rapid.T) Config {
	return Config{
		Shuffle:   rapid.SampledFrom([]Shuffle{None, Local, Global}).Draw(t, "shuffle"),
		Seed:      rapid.Int64().Draw(t, "seed"),
		WorldSize: rapid.IntRange(1, 5).Draw(t, "ranks"),
		BatchSize: rapid.IntRange(1, 6).Draw(t, "rows"),
		PadLast:   rapid.Bool().Draw(t, "pad"),
	}
}

func TestRanksTakeEqualStepsThroughAnExactEpoch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cfg, n := anyConfig(t), rapid.IntRange(1, 1200).Draw(t, "n")
		w, b := cfg.WorldSize, cfg.BatchSize
		cfg.DropLast = n >= w*b && rapid.Bool().Draw(t, "drop")
		steps, last := ceilDiv(n, w*b), b
		if cfg.DropLast {
			steps = n / (w * b)
		} else if !cfg.PadLast {
			last = ceilDiv(n, w) - b*(steps-1)
		}
		o := newOrder(t, cfg, n)
		if o.Steps() != steps || o.ShortLast() != (last < b) {
			t.Fatalf("%d steps, short %v; want %d ending with %d rows", o.Steps(), o.ShortLast(), steps, last)
		}
		seen := map[int]bool{}
		for rank := range w {
			all := batches(o, o.Start(3), rank)
			if len(all) != steps || len(slices.Concat(all...)) != b*(steps-1)+last || len(all[steps-1]) != last {
				t.Fatalf("rank %d got %v", rank, all)
			}
			for _, row := range slices.Concat(all...) {
				if row.Index < 0 || row.Index >= n || row.Valid && seen[row.Index] {
					t.Fatalf("%+v is out of range or repeated", row)
				}
				if row.Valid {
					seen[row.Index] = true
				}
			}
		}
		if !cfg.DropLast && len(seen) != n || cfg.DropLast && cfg.Shuffle != None && len(seen) != steps*w*b {
			t.Fatalf("%d of %d samples were seen", len(seen), n)
		}
	})
}

func TestUnshuffledShardsWrapAround(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cfg, n := anyConfig(t), rapid.IntRange(1, 60).Draw(t, "n")
		cfg.Shuffle = None
		o, size := newOrder(t, cfg, n), ceilDiv(n, cfg.WorldSize)
		for rank := range cfg.WorldSize {
			for i, row := range slices.Concat(batches(o, o.Start(2), rank)...) {
				if row.Index != (rank*size+i%size)%n || row.Valid != (i < size && rank*size+i < n) {
					t.Fatalf("row %d of rank %d is %+v", i, rank, row)
				}
				if i < size && int(o.Shard(rank)[i]) != row.Index {
					t.Fatalf("Shard(%d) is %v", rank, o.Shard(rank))
				}
			}
		}
	})
}

func TestGlobalBatchesDependOnTheirSizeAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cfg, n := anyConfig(t), rapid.IntRange(1, 1200).Draw(t, "n")
		cfg.Shuffle = max(cfg.Shuffle, Local)
		maybeWeigh(t, &cfg, n)
		split := newOrder(t, cfg, n)
		cfg.WorldSize, cfg.BatchSize = 1, cfg.WorldSize*cfg.BatchSize
		whole := newOrder(t, cfg, n)
		if a, b := globalBatches(split, split.Start(1)), globalBatches(whole, whole.Start(1)); !slices.EqualFunc(a, b, slices.Equal) {
			t.Fatalf("%v\ndiffers from\n%v", a, b)
		}
	})
}

func TestShardsStayPutFromThirtyTwoStepsUp(t *testing.T) {
	for _, c := range []struct {
		n       int
		shuffle Shuffle
		stays   bool
	}{{128, Local, true}, {127, Local, false}, {128, Global, false}} {
		o := newOrder(t, Config{Shuffle: c.shuffle, WorldSize: 2, BatchSize: 2}, c.n)
		other := newOrder(t, Config{Shuffle: c.shuffle, WorldSize: 2, BatchSize: 1, Seed: 9}, c.n)
		first := shardOf(o, 0, 1)
		for _, second := range []map[int]bool{shardOf(o, 1, 1), shardOf(other, 0, 1)} {
			if stays := missingFrom(first, second) == 0; stays != c.stays {
				t.Errorf("%+v: the shard stays: %v", c, stays)
			}
		}
		warmed, want := o.Shard(1), c.n
		if c.stays {
			want = len(first)
		}
		if len(warmed) != want || c.stays && slices.ContainsFunc(warmed, func(i int32) bool { return !first[int(i)] }) {
			t.Errorf("%+v: Shard is %v", c, warmed)
		}
	}
}

func TestAddingFilesBarelyMovesAShard(t *testing.T) {
	cfg := Config{Shuffle: Local, WorldSize: 4, BatchSize: 4}
	if lost := missingFrom(shardOf(newOrder(t, cfg, 1005), 0, 2), shardOf(newOrder(t, cfg, 1000), 0, 2)); lost > 5 {
		t.Errorf("5 new files moved %d samples", lost)
	}
}

func TestALaneThatRunsOutRepeatsItsFirstSample(t *testing.T) {
	o := newOrder(t, Config{Shuffle: Local, WorldSize: 4, BatchSize: 1}, 130)
	for rank, valid := range []bool{false, true, false, true} {
		lane := slices.Concat(batches(o, o.Start(1), rank)...)
		if end := lane[32]; end.Valid != valid || (end.Index == lane[0].Index) == valid {
			t.Errorf("rank %d starts with %+v and ends with %+v", rank, lane[0], end)
		}
	}
}

func TestStandInsFollowTheLineOnceRound(t *testing.T) {
	for _, shuffle := range []Shuffle{None, Local} {
		o := newOrder(t, Config{Shuffle: shuffle, WorldSize: 1, BatchSize: 1}, 40)
		line := o.Shard(0)
		e := o.Epoch(o.Start(0), 0)
		row := e.Rows(7, nil)[0]
		place := slices.Index(line, int32(row.Index))
		for attempt := 1; attempt <= 40; attempt++ {
			if index, ok := e.StandIn(row, attempt); ok != (attempt < 40) || index != int(line[(place+attempt)%40]) {
				t.Errorf("shuffle %s, attempt %d: got %d, %v", shuffle, attempt, index, ok)
			}
		}
	}
}

func TestDefaultMaxBad(t *testing.T) {
	for n, want := range map[int]int{2: 0, 20: 5, 80: 8, 1798: 8, 2000: 10} {
		if got := newOrder(t, Config{Shuffle: Local, WorldSize: 2, BatchSize: 10}, n).DefaultMaxBad(1); got != want {
			t.Errorf("%d samples: got %d, want %d", n, got, want)
		}
	}
	if got := newOrder(t, Config{WorldSize: 1, BatchSize: 1}, 5000).DefaultMaxBad(0); got != 0 {
		t.Errorf("without shuffle: got %d", got)
	}
}

func TestSubsetsSplitEvenlyAndApartFromShards(t *testing.T) {
	shard := shardOf(newOrder(t, Config{Shuffle: Local, WorldSize: 2, BatchSize: 1}, 4000), 0, 0)
	var low, shared int
	for i := range 4000 {
		isLow := InSubset(key(i), 0, 0.25)
		if isLow == InSubset(key(i), 0.25, 1) {
			t.Fatalf("%s is in both parts or in neither", key(i))
		}
		if isLow {
			low++
		}
		if isLow && shard[i] {
			shared++
		}
	}
	if low < 900 || low > 1100 || shared < 420 || shared > 580 {
		t.Errorf("a quarter holds %d of 4000, of which %d are in one half's shard", low, shared)
	}
}

func TestImpossibleOrdersAreRefused(t *testing.T) {
	constant := func(w float64) func(int) float64 { return func(int) float64 { return w } }
	for _, c := range []struct {
		cfg  Config
		n    int
		want string
	}{
		{Config{WorldSize: 1, BatchSize: 1}, 0, "no samples"},
		{Config{WorldSize: 1, BatchSize: 1}, MaxSamples + 1, "limit"},
		{Config{WorldSize: 0, BatchSize: 1}, 5, "world_size is 0"},
		{Config{WorldSize: 1, BatchSize: 1 << 40}, 5, "batch_size is"},
		{Config{WorldSize: 2, BatchSize: 4, DropLast: true}, 7, "drop_last"},
		{Config{WorldSize: 1, BatchSize: 1, EpochLength: 3}, 7, "set shuffle"},
		{Config{WorldSize: 1, BatchSize: 1, Shuffle: Local, EpochLength: 1 << 40}, 7, "epoch_length is"},
		{Config{WorldSize: 1, BatchSize: 1, Shuffle: Local, Weights: constant(0)}, 7, "weight 0"},
		{Config{WorldSize: 1, BatchSize: 1, Shuffle: Local, Weights: constant(-1)}, 7, "weight -1"},
		{Config{WorldSize: 1, BatchSize: 1, Shuffle: Local, Weights: constant(1e308)}, 7, "overflows"},
	} {
		if _, err := NewOrder(c.cfg, c.n, keyHash); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an error with %q", err, c.want)
		}
	}
}

// Saved states rely on these orders. If one must change, Version and the state's version change with it.
func TestPinnedOrders(t *testing.T) {
	for _, c := range []struct {
		name string
		cfg  Config
		n    int
		want string
	}{
		{"small", Config{Shuffle: Local}, 20, "[8 14 12 1 15 17 0 16 4]"},
		{"fixed", Config{Shuffle: Local}, 1000, "[549 461 376 181 296 518 700 935 583]"},
		{"global", Config{Shuffle: Global}, 1000, "[974 919 665 349 439 576 993 638 624]"},
		{"weighted", Config{Shuffle: Local, EpochLength: 700, Weights: func(i int) float64 { return 1 / float64(i+1) }}, 1000, "[0 39 0 8 4 0 0 93 10]"},
	} {
		c.cfg.Seed, c.cfg.WorldSize, c.cfg.BatchSize = 7, 2, 3
		o := newOrder(t, c.cfg, c.n)
		if got := fmt.Sprint(indices(batches(o, o.Start(2), 1)[:3])); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
	var subset []int
	for i := range 30 {
		if InSubset(key(i), 0, 0.25) {
			subset = append(subset, i)
		}
	}
	if got, want := fmt.Sprint(subset), "[8 18 19 21]"; got != want {
		t.Errorf("subset: got %s, want %s", got, want)
	}
}

func TestRowsAllocatesNothing(t *testing.T) {
	o := newOrder(t, Config{Shuffle: Local, WorldSize: 2, BatchSize: 16}, 5000)
	e := o.Epoch(o.Start(0), 1)
	rows := e.Rows(0, nil)
	if allocs := testing.AllocsPerRun(10, func() { rows = e.Rows(5, rows) }); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func BenchmarkRows(b *testing.B) {
	o := newOrder(b, Config{Shuffle: Local, WorldSize: 8, BatchSize: 256}, 1_281_167)
	e := o.Epoch(o.Start(0), 3)
	var rows []Row
	for step := 0; b.Loop(); step++ {
		rows = e.Rows(step%e.Steps(), rows)
	}
}
