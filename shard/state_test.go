package shard

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func load(t failer, o *Order, text []byte) State {
	t.Helper()
	s, err := o.Load(text)
	if err != nil {
		t.Fatalf("Load(%s): %v", text, err)
	}
	return s
}

func TestResumingInAnyShapesLosesAndRepeatsNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cfg, n := anyConfig(t), rapid.IntRange(1, 700).Draw(t, "n")
		maybeWeigh(t, &cfg, n)
		o := newOrder(t, cfg, n)
		want := sortDraws(slices.Concat(globalBatches(o, o.Start(4))...))
		var got []draw
		for s := o.Start(4); s.Epoch() == 4; {
			e := o.Epoch(s, 0)
			steps := rapid.IntRange(1, e.Steps()).Draw(t, "steps")
			got = append(got, slices.Concat(globalBatches(o, s)[:steps]...)...)
			saved := e.After(e.FirstStep() + steps - 1).AppendJSON(nil)
			if other := o.Epoch(s, cfg.WorldSize-1).After(e.FirstStep() + steps - 1).AppendJSON(nil); string(other) != string(saved) {
				t.Fatalf("ranks save %s and %s", saved, other)
			}
			shape := anyConfig(t)
			cfg.WorldSize, cfg.BatchSize = shape.WorldSize, shape.BatchSize
			o = newOrder(t, cfg, n)
			s = load(t, o, saved)
		}
		if !slices.Equal(sortDraws(got), want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestResumingInTheSameShapeContinuesAsIfNeverStopped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cfg, n := anyConfig(t), rapid.IntRange(61, 700).Draw(t, "n")
		cfg.DropLast = rapid.Bool().Draw(t, "drop")
		o := newOrder(t, cfg, n)
		stop := rapid.IntRange(0, o.Steps()-1).Draw(t, "stop")
		saved := o.Epoch(o.Start(0), 0).After(stop - 1).AppendJSON(nil)
		resumed := load(t, o, saved)
		if !slices.EqualFunc(batches(o, resumed, 0), batches(o, o.Start(0), 0)[stop:], slices.Equal) {
			t.Fatalf("the rows after step %d differ", stop)
		}
		if again := o.Epoch(resumed, 0).State().AppendJSON(nil); string(again) != string(saved) {
			t.Fatalf("%s became %s", saved, again)
		}
		if cfg.Shuffle != None {
			cfg.WorldSize, cfg.BatchSize = cfg.BatchSize, cfg.WorldSize
			turned := newOrder(t, cfg, n)
			if !slices.EqualFunc(globalBatches(turned, load(t, turned, saved)), globalBatches(o, resumed), slices.Equal) {
				t.Fatalf("an equal global batch size changed the batches")
			}
		}
	})
}

func TestARemainderWithNoStepsEndsTheEpoch(t *testing.T) {
	before := newOrder(t, Config{Shuffle: Local, WorldSize: 1, BatchSize: 3}, 20)
	o := newOrder(t, Config{Shuffle: Local, WorldSize: 2, BatchSize: 4, DropLast: true}, 20)
	e := o.Epoch(load(t, o, before.Epoch(before.Start(5), 0).After(4).AppendJSON(nil)), 0)
	if e.Number() != 6 || e.FirstStep() != 0 || e.Steps() != 2 {
		t.Errorf("epoch %d, from step %d, with %d steps", e.Number(), e.FirstStep(), e.Steps())
	}
}

const savedV1 = `{"version":1,"epoch":2,"done":[[2,4,3],[3,1,5]],"seed":7,"shuffle":"true","samples":46,"data":"d1"}`

var savedConfig = Config{Shuffle: Local, Seed: 7, WorldSize: 1, BatchSize: 2, Data: "d1"}

// Users keep such states in checkpoints: this one must mean the same in every release.
func TestAVersionOneStateKeepsItsMeaning(t *testing.T) {
	o := newOrder(t, savedConfig, 46)
	s := load(t, o, []byte(savedV1))
	if got, want := fmt.Sprint(indices(batches(o, s, 0))), "[6 10 21 7 1 41 29]"; got != want {
		t.Errorf("left: got %s, want %s", got, want)
	}
	if got := string(s.AppendJSON(nil)); got != savedV1 || o.Epoch(s, 0).FirstStep() != 8 {
		t.Errorf("saved again as %s, at step %d", got, o.Epoch(s, 0).FirstStep())
	}
}

func TestEmptyStretchesAreDroppedAndEqualOnesMerge(t *testing.T) {
	untidy := strings.Replace(savedV1, "[2,4,3]", "[8,1,1],[5,5,0],[2,4,2]", 1)
	if got := string(load(t, newOrder(t, savedConfig, 46), []byte(untidy)).AppendJSON(nil)); got != savedV1 {
		t.Errorf("got %s", got)
	}
}

func TestTheMostStretchesStillResume(t *testing.T) {
	const n = 20_000
	cfg := savedConfig
	cfg.BatchSize = 500
	o := newOrder(t, cfg, n)
	text := strings.NewReplacer("[2,4,3],[3,1,5]", "[1,1,1],[2,1,1]"+strings.Repeat(",[1,1,1],[2,1,1]", MaxStretches/2-1),
		":46", fmt.Sprint(":", n)).Replace(savedV1)
	left := sortDraws(slices.Concat(globalBatches(o, load(t, o, []byte(text)))...))
	if want := n - MaxStretches/2*3; len(left) != want || len(slices.Compact(left)) != want {
		t.Errorf("%d samples are left, want %d distinct ones", len(left), want)
	}
}

func TestForeignAndEditedStatesAreRefused(t *testing.T) {
	o := newOrder(t, savedConfig, 46)
	for _, c := range []struct{ old, edited, want string }{
		{`"seed":7`, `"seed":8`, "seed 8"},
		{`"true"`, `"global"`, `shuffle "global"`},
		{`:46`, `:47`, "47 samples"},
		{`"d1"`, `"d2"`, "other data"},
		{`"d1"`, `"d1","sampling":"ab"`, "other weights"},
		{`"version":1`, `"version":2,"novel":[]`, "upgrade"},
		{`"version":1,`, ``, "with a version"},
		{`"epoch":2,`, ``, "lacks"},
		{`"epoch":2`, `"epoch":-1`, "epoch, -1,"},
		{`"epoch":2`, `"epoch":"2"`, "epoch cannot be the string"},
		{`"epoch":2`, `"epoch":2,"step":9`, `"step"`},
		{`[3,1,5]`, `[3,1,8]`, "end of its epoch"},
		{`[3,1,5]`, `[3,1,5],[1,3,3]`, "end of its epoch"},
		{`[3,1,5]`, `[1048576,1048576,1]`, "end of its epoch"},
		{`[3,1,5]`, `[0,1,5]`, "not a possible"},
		{`[3,1,5]`, `[3,1,-5]`, "not a possible"},
		{`[3,1,5]`, `[3,1]`, "not a possible"},
		{`[3,1,5]`, `[4294967296,4294967296,1]`, "not a possible"},
		{`[3,1,5]`, strings.Repeat("[1,1,0],", MaxStretches) + "[1,1,0]", "set_epoch(3)"},
		{`"d1"`, `"` + strings.Repeat("x", maxStateBytes) + `"`, "limit"},
		{savedV1, `[]`, "not a mapping"},
	} {
		_, err := o.Load([]byte(strings.Replace(savedV1, c.old, c.edited, 1)))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40s: got %v, want an error with %q", c.edited, err, c.want)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add([]byte(savedV1))
	f.Add([]byte(strings.Replace(savedV1, "true", "false", 1)))
	plain := savedConfig
	plain.Shuffle = None
	orders := []*Order{newOrder(f, savedConfig, 46), newOrder(f, plain, 46)}
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, o := range orders {
			s, err := o.Load(text)
			if err != nil {
				continue
			}
			left := sortDraws(slices.Concat(globalBatches(o, load(t, o, s.AppendJSON(nil)))...))
			if count := len(left); count == 0 || len(slices.Compact(left)) != count {
				t.Fatalf("%s leaves nothing, or repeats", text)
			}
		}
	})
}
