package produce

import (
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shardfeed/shardfeed/cache"
	"github.com/shardfeed/shardfeed/daemon/wire"
)

func TestThreadsCacheMemoryAndRestartsChangeNoByte(t *testing.T) {
	folder := pictures(t, 45)
	must(0, os.WriteFile(pathOf(folder, 17), []byte("no picture"), 0o600))
	var want []delivered
	withRig(t, 1, cache.Config{Dir: t.TempDir()}, func(r rig) { want = must(r.read(folder, "", 18)) })

	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...int64) int64 { return from[random.IntN(len(from))] }
	for range 4 {
		dir := t.TempDir()
		for range 3 {
			threads, c := int(pick(1, 2, 9)), cache.Config{Dir: dir, Budget: pick(60_000, 1<<30, 1<<30), Memory: pick(1, 90_000, 0)}
			withRig(t, threads, c, func(r rig) {
				if got := must(r.read(folder, "", 18)); !reflect.DeepEqual(got, want) {
					t.Fatalf("the batches differ with %d threads and %+v", threads, c)
				}
			})
		}
	}
}

func TestJobsOnOneDataSetDecodeEachFileOnce(t *testing.T) {
	folder := pictures(t, 64)
	withRig(t, 4, roomy(t), func(r rig) {
		var jobs sync.WaitGroup
		for _, seed := range []string{"1", "2", "3", "4"} {
			jobs.Go(func() { must(r.read(folder, `"seed": `+seed+",", 16)) })
		}
		jobs.Wait()
		const probes = 4 // Each job looks at the first file, to plan.
		if decoded := r.Stats().Decoded; decoded != 64+probes {
			t.Fatalf("%d decodings", decoded)
		}
	})
}

func TestWarmingLeavesNothingToDecodeEvenBeyondMemory(t *testing.T) {
	folder, c := pictures(t, 30), roomy(t)
	c.Memory = 30_000
	withRig(t, 2, c, func(r rig) {
		f := r.feed(folder, "")
		defer f.Close()
		warmed := must(f.Warm(t.Context(), []int{0}, 1, func(wire.Beat) {}))
		if warmed != (wire.Warmed{Samples: 30, Cached: 30}) {
			t.Fatalf("%+v", warmed)
		}
		must(read(f, 0, 1, 1)) // With one batch under way, the worker is not held up, and far rows go to the disk.
		if stats := r.Stats(); stats.Hits != 8 || stats.Misses != 0 {
			t.Fatalf("%+v", stats)
		}
	})
}

func TestUnreadableSamplesKeepTheirRowsUpToMaxBad(t *testing.T) {
	folder, broken := pictures(t, 24), []int{0, 1, 13}
	for _, i := range broken {
		must(0, os.Truncate(pathOf(folder, i), 60))
	}
	withRig(t, 3, roomy(t), func(r rig) {
		valid, named := 0, 0
		for _, b := range must(r.read(folder, `"max_bad": 3,`, 3)) {
			for row, index := range b.indices {
				if valid += int(b.valid[row]); slices.Contains(broken, index) {
					t.Fatalf("sample %d was delivered", index)
				}
			}
			named += len(b.Bad)
		}
		if valid != 21 || named != 3 {
			t.Fatalf("%d valid rows, and %d samples named", valid, named)
		}
		_, err := r.read(folder, `"max_bad": 2,`, 3)
		if err == nil || wire.AsError(err).Kind != wire.DataError || !strings.Contains(err.Error(), folder) {
			t.Fatalf("got %v", err)
		}
	})
}

func TestAClosedCursorLeavesItsSlotsAlone(t *testing.T) {
	folder := pictures(t, 64)
	withRig(t, 4, roomy(t), func(r rig) {
		f := r.feed(folder, "")
		defer f.Close()
		for range 20 {
			cursor, slot := must(f.Start(0, 1, wire.Position{}, 0)), make([]byte, f.slot.bytes)
			wait := cursor.Fill(slot)
			cursor.Close()
			clear(slot)
			if _, err := wait(); !wire.IsGone(err) || slices.Max(slot) != 0 {
				t.Fatalf("got %v", err)
			}
		}
	})
}

func TestTheRouterKeepsTheFastestRouteAndNoticesChange(t *testing.T) {
	var r router
	now := time.Now()
	for _, c := range []struct {
		rates [routes]time.Duration
		want  route
	}{
		{[routes]time.Duration{bothWays: 3000, decoderOnly: 2000, diskOnly: 1000}, bothWays},
		{[routes]time.Duration{bothWays: 900, decoderOnly: 2000, diskOnly: 400}, decoderOnly},
		{[routes]time.Duration{bothWays: 5100, decoderOnly: 2000, diskOnly: 5000}, diskOnly},
	} {
		var last route
		for end := now.Add(keepTime + 4*time.Second); now.Before(end); now = now.Add(time.Second / c.rates[last]) {
			last = r.next(now)
		}
		if last != c.want {
			t.Errorf("with the rates %d, the route is %d", c.rates, last)
		}
	}
}
