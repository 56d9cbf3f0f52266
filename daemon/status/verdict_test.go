package status

import (
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"pgregory.net/rapid"

	"github.com/shardfeed/shardfeed/cache"
	"github.com/shardfeed/shardfeed/coordinator"
	"github.com/shardfeed/shardfeed/daemon/bus"
	"github.com/shardfeed/shardfeed/daemon/produce"
	"github.com/shardfeed/shardfeed/daemon/stream"
)

// fedJob has a rank on each of two hosts, with warm caches and batches to spare.
func fedJob(hosts ...string) Status {
	s := Status{Jobs: []coordinator.Job{{Job: "run", Name: "0", WorldSize: len(hosts)}}}
	for rank, host := range hosts {
		s.Jobs[0].Ranks = append(s.Jobs[0].Ranks, coordinator.Rank{Rank: rank, Daemon: host, Step: 50, Steps: 100, Rate: 2})
		s.Members = append(s.Members, Member{bus.Member{Name: host, Alive: true}, &Report{
			Threads: 4, Cache: cache.Stats{Budget: 300e9}, Recent: Recent{Samples: 500, Stages: map[string]float64{"draw": 0.4}},
			Streams: []Stream{{
				Job: "run", Name: "0", Rank: rank, WorldSize: len(hosts), Transport: "shm",
				Stats: stream.Stats{Ready: 2}, Shard: produce.CursorStats{ShardBytes: 199e9},
			}},
		}})
	}
	return s
}

func TestVerdicts(t *testing.T) {
	type rank = coordinator.Rank
	decoding := func(r *rank, m *Member) { r.Wait, m.Recent.Misses, m.Recent.Stages["decode"] = 0.4, 300, 3.5 }
	for name, c := range map[string]struct {
		change  func(*rank, *Member) // of the second host
		cause   Cause
		waiting bool
		says    string
	}{
		"fed":     {func(*rank, *Member) {}, Fed, false, "not waiting"},
		"paused":  {func(r *rank, _ *Member) { r.Rate = 0 }, Fed, false, "not waiting"},
		"behind":  {func(r *rank, _ *Member) { r.Step = 10 }, Fed, false, "Rank 1 on birch is behind"},
		"silent":  {func(r *rank, _ *Member) { r.Age = 9 }, Silent, false, "birch"},
		"unheard": {func(r *rank, m *Member) { r.Wait, m.Report = 0.5, nil }, Silent, false, "birch"},
		"stalled": {func(r *rank, m *Member) { r.Rate, m.Streams[0].Ready, m.Recent = 0, 0, Recent{} }, Stalled, true, "waits 100%"},
		"filling": {decoding, CacheFilling, true, "on birch: rank 1 waits 40%"},
		"small": {
			func(r *rank, m *Member) { decoding(r, m); m.Cache.Budget = 80e9 },
			CacheSmall, true, "decoding: the cache holds 40% of this host's shards. Raise --cache-size to 210GB",
		},
		"failing": {func(r *rank, m *Member) { decoding(r, m); m.Recent.Dropped = 300 }, CacheFailing, true, "disk"},
		"reading": {func(r *rank, m *Member) { r.Wait, m.Recent.Misses, m.Recent.Stages["read"] = 0.4, 300, 30 }, CacheFilling, true, "reading"},
		"ops":     {func(r *rank, m *Member) { r.Wait, m.Recent.Stages["draw"] = 0.2, 3.8 }, Ops, true, "95% busy"},
		"shm":     {func(r *rank, _ *Member) { r.Wait = 0.2 }, Delivery, true, "prefetch"},
		"nats":    {func(r *rank, m *Member) { r.Wait, m.Streams[0].Transport = 0.2, "nats" }, Delivery, true, `"shm"`},
	} {
		t.Run(name, func(t *testing.T) {
			s, same := fedJob("alder", "birch"), fedJob("alder", "birch")
			c.change(&s.Jobs[0].Ranks[1], &s.Members[1])
			c.change(&same.Jobs[0].Ranks[1], &same.Members[1])
			v := Judge(s).Verdict
			if v.Cause != c.cause || v.Waiting != c.waiting || !strings.Contains(v.Summary+" "+v.Reason+" "+v.Remedy, c.says) {
				t.Errorf("got %+v, want %s and %q", v, c.cause, c.says)
			}
			if !reflect.DeepEqual(s, same) {
				t.Error("Judge changed its argument")
			}
		})
	}
}

func TestTheGravestVerdictLeads(t *testing.T) {
	if v := Judge(Status{}).Verdict; v.Cause != Idle {
		t.Errorf("without jobs: %+v", v)
	}
	s := fedJob("alder")
	s.Jobs = append(s.Jobs, coordinator.Job{Job: "late", WorldSize: 8, Ranks: []coordinator.Rank{{Daemon: "alder", Meeting: true}}})
	if v := Judge(s).Verdict; v.Job != "late" || !strings.Contains(v.Summary, "1 of 8") {
		t.Errorf("with a meeting: %+v", v)
	}
	s.Jobs[0].Ranks[0].Wait = 0.1
	if v := Judge(s).Verdict; v.Job != "run" {
		t.Errorf("with a waiting job: %+v", v)
	}
}

func TestTheAdvisedSizeIsEnoughAsWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		needed := rapid.Int64Range(1, 1e15).Draw(t, "needed")
		shard := Stream{Shard: produce.CursorStats{ShardBytes: needed}}
		v := (&Report{Streams: []Stream{shard, shard}}).diagnoseCache("decoding") // A repeated rank counts once.
		written, err := humanize.ParseBytes(strings.TrimSuffix(strings.Fields(v.Remedy)[3], ","))
		if err != nil || int64(written) < needed || float64(written) > 1.2*float64(needed)+1 {
			t.Fatalf("%q reads as %d (%v)", v.Remedy, written, err)
		}
	})
}

func TestTheMeterForgetsOldWork(t *testing.T) {
	var meter Meter
	var got Recent
	for second := range 60 {
		samples := 1000*min(second, 30) + 10*second
		report := Report{Produce: produce.Stats{Samples: int64(samples), Seconds: map[string]float64{"draw": 2 * float64(second)}}}
		for range 3 { // More readers do not shorten the window.
			got = meter.Read(time.Unix(int64(second), 0), &report)
		}
	}
	if got.Samples != 10 || got.Stages["draw"] != 2 || len(meter.history) != window+1 {
		t.Errorf("got %+v from %d readings", got, len(meter.history))
	}
}

func TestTheTableEscapesNames(t *testing.T) {
	const hostile = "a\x1b]0;b\a\r\u202e\u009b\xff"
	s := fedJob("alder", hostile)
	s.Jobs[0].Job, s.Jobs[0].Name, s.Jobs[0].Ranks[1].Wait = hostile, hostile, 0.5
	s.Members[1].Problems, s.Members[1].Version = []string{hostile}, hostile
	var out strings.Builder
	if err := Judge(s).WriteTable(&out); err != nil {
		t.Fatal(err)
	}
	if text := out.String(); strings.ContainsAny(text, "\x1b\a\r\u202e\u009b") || !utf8.ValidString(text) ||
		!strings.Contains(text, `straggler is rank 1 on "a\x1b`) {
		t.Errorf("got %q", text)
	}
}
