package coordinator

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = time.Minute

var quickPace = pace{
	resend: 40 * time.Millisecond, forget: time.Second, linger: patience, settle: 50 * time.Millisecond,
	alone: 100 * time.Millisecond, together: 100 * time.Millisecond, report: 50 * time.Millisecond,
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

// keys is a listing. What follows a space in a row stands for its size.
type keys []string

func (k keys) Len() int       { return len(k) }
func (k keys) Digest() string { return hash(k...) }

func (k keys) AppendKey(dst []byte, i int) []byte { return append(dst, strings.Fields(k[i])[0]...) }

func (k keys) RowHash(i int) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(k[i]))
	return h.Sum64()
}

// daemons starts coordinators named d0, d1 and so on, around one NATS server.
func daemons(t *testing.T, count int, p pace) (all []*Coordinator) {
	t.Parallel()
	s := must(server.NewServer(&server.Options{DontListen: true, NoSigs: true, NoSystemAccount: true}))
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	for i := range count {
		conn := must(nats.Connect("", nats.InProcessServer(s), nats.Timeout(patience)))
		t.Cleanup(conn.Close)
		c := must(start(Config{Conn: conn, Prefix: "test", Daemon: fmt.Sprint("d", i), Clustered: count > 1}, p))
		t.Cleanup(c.Close)
		all = append(all, c)
	}
	return all
}

type worker struct {
	Request
	on *Coordinator
	Met
	err error
}

// workers makes a job whose ranks are dealt to the daemons in turn.
func workers(on []*Coordinator, worldSize int) (all []*worker) {
	job := rand.Text()
	for rank := range worldSize {
		all = append(all, &worker{on: on[rank%len(on)], Request: Request{
			Seat:  Seat{Job: job, Worker: rand.Text(), Rank: rank, WorldSize: worldSize},
			Terms: Terms{[]Setting{{"seed", "0"}}, keys{"a", "b"}}, Position: "start", Timeout: patience,
		}})
	}
	return all
}

func meet(ctx context.Context, all ...*worker) {
	var meeting sync.WaitGroup
	for _, w := range all {
		meeting.Go(func() { w.Met, w.err = w.on.Meet(ctx, w.Request) })
	}
	meeting.Wait()
}

// expect checks that every worker has an error with the text or, if that is empty, none.
func expect(t *testing.T, text string, all ...*worker) {
	t.Helper()
	for _, w := range all {
		if (w.err == nil) != (text == "") || !strings.Contains(fmt.Sprint(w.err), text) {
			t.Fatalf("rank %d got %v, want %q", w.Seat.Rank, w.err, text)
		}
	}
}

func (w *worker) attach(t *testing.T, progress Progress) *Attachment {
	a := must(w.on.Attach(w.Seat, w.Terms, w.Digest, func() Progress { return progress }))
	t.Cleanup(a.Close)
	return a
}

func TestManyWorkersAreNumberedByDaemon(t *testing.T) {
	p := quickPace
	p.together = patience
	all := workers(daemons(t, 8, p), 64)
	for _, w := range all {
		w.Seat.Rank = AutoRank
	}
	meet(t.Context(), all...)
	expect(t, "", all...)
	taken := map[int]bool{}
	for i, w := range all {
		if taken[w.Rank] || w.Rank/8 != i%8 || w.Digest != all[0].Digest {
			t.Fatalf("a worker on d%d got %+v", i%8, w.Met)
		}
		taken[w.Rank] = true
	}
}

func TestTheFirstDifferingRowIsFoundWhereverItLies(t *testing.T) {
	on := daemons(t, 3, quickPace)
	var listing keys
	for i := range 5000 {
		listing = append(listing, fmt.Sprintf("%04d", i))
	}
	for _, at := range []int{0, 63, 64, 79, 4095, 4998} {
		for want, odd := range map[string]keys{
			`"%04d" is missing for rank 1 on d1 (4999 samples)`: slices.Delete(slices.Clone(listing), at, at+1),
			`"%04d+" is missing for ranks 0, 2 on d0, d2`:       slices.Insert(slices.Clone(listing), at+1, listing[at]+"+"),
			`"%04d" has another size or label for rank 1`:       slices.Replace(slices.Clone(listing), at, at+1, listing[at]+" 9"),
			`is "%04d" for ranks 0, 2 on d0, d2, but`:           slices.Replace(slices.Clone(listing), at, at+2, listing[at+1], listing[at]),
		} {
			all := workers(on, 3)
			all[0].Rows, all[1].Rows, all[2].Rows = listing, odd, listing
			meet(t.Context(), all...)
			expect(t, fmt.Sprintf(want, at), all...)
		}
	}
}

func TestALateRankHearsOfADifferenceToo(t *testing.T) {
	all := workers(daemons(t, 3, quickPace), 3)
	all[1].Settings = []Setting{{"seed", "0"}, {"decoder version", "2"}}
	var early sync.WaitGroup
	early.Go(func() { meet(t.Context(), all[:2]...) })
	time.Sleep(5 * quickPace.settle)
	meet(t.Context(), all[2])
	early.Wait()
	expect(t, "decoder version is not set for ranks 0, 2 on d0, d2, but 2 for rank 1 on d1", all...)
}

func TestAWorkerThatHasLeftCountsForNothing(t *testing.T) {
	all := workers(daemons(t, 2, quickPace), 2)
	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	meet(brief, all[1])
	expect(t, "deadline", all[1])
	all[0].Timeout = 200 * time.Millisecond
	meet(t.Context(), all[0])
	expect(t, "waited 200ms for rank 1; it has rank 0 on d0", all[0])
}

func TestTooManyWorkersWithoutARankAreRefused(t *testing.T) {
	all := workers(daemons(t, 1, quickPace), 3)
	for _, w := range all {
		w.Seat.Rank, w.WorldSize = AutoRank, 2
	}
	meet(t.Context(), all[:2]...)
	expect(t, "", all[:2]...)
	meet(t.Context(), all[2])
	expect(t, "has 3 workers for a world size of 2", all[2])
}

func TestAnUnclusteredDaemonComparesTheRanksThatItSees(t *testing.T) {
	p := quickPace
	p.alone = patience
	on := daemons(t, 1, p)
	for seed, want := range map[string]string{"0": "", "1": "seed is 0 for rank 0 on d0, but 1 for rank 1"} {
		all := workers(on, 16)[:2]
		for _, w := range all {
			w.Inferred, w.LocalSize = true, 2
		}
		all[1].Settings = []Setting{{"seed", seed}}
		meet(t.Context(), all...)
		expect(t, want, all...)
		if got := fmt.Sprint(all[0].Warnings); want == "" && !strings.Contains(got, "ranks 2-15 (daemon d0 is not in a cluster") {
			t.Errorf("the warnings are %s", got)
		}
	}
}

func TestATicketSeatsAWorkerOnANewDaemonUnlessItsDataHasChanged(t *testing.T) {
	on := daemons(t, 3, quickPace)
	all := workers(on, 2)
	meet(t.Context(), all...)
	w := all[1]
	w.on = on[2]
	w.attach(t, Progress{})
	w.Rows = keys{"a"}
	_, w.err = w.on.Attach(w.Seat, w.Terms, w.Digest, nil)
	expect(t, "daemon d2 no longer has the data", w)
}

func TestAFailureReachesItsOwnRunAlone(t *testing.T) {
	on := daemons(t, 2, quickPace)
	ours, theirs := workers(on, 2), workers(on, 2)
	meet(t.Context(), slices.Concat(ours, theirs)...)
	failing, told, bystander := ours[0].attach(t, Progress{}), ours[1].attach(t, Progress{}), theirs[1].attach(t, Progress{})
	failing.Fail(errors.New("a bad file"))
	eventually(t, "rank 1 is told", func() bool { return told.Err() != nil })
	ours[1].err, theirs[1].err = told.Err(), bystander.Err()
	expect(t, "failed on d0: a bad file", ours[1])
	expect(t, "", theirs[1])

	for _, w := range ours {
		w.Worker = rand.Text()
	}
	meet(t.Context(), ours...)
	expect(t, "", ours...)
}

func TestEveryDaemonCanTellAJobsProgress(t *testing.T) {
	on := daemons(t, 4, quickPace)
	all := workers(on, 3)
	meet(t.Context(), all...)
	for i, step := range []int{40, 7, 41} {
		all[i].attach(t, Progress{Epoch: 2, Step: step, Steps: 50})
	}
	eventually(t, "a daemon with no rank names the straggler", func() bool {
		jobs := on[3].Jobs(t.Context())
		return len(jobs) == 1 && len(jobs[0].Ranks) == 3 && jobs[0].Straggler != nil && jobs[0].Straggler.Daemon == "d1"
	})
}

func TestStraggler(t *testing.T) {
	const none = -1
	for name, c := range map[string]struct {
		ranks []Rank
		want  int
	}{
		"alone":              {[]Rank{{Wait: 0.9}}, none},
		"all wait alike":     {[]Rank{{Wait: 0.5}, {Wait: 0.6}, {Wait: 0.55}}, none},
		"one waits":          {[]Rank{{Wait: 0.01}, {Wait: 0.3}, {Step: -9}}, 1},
		"silence comes 1st":  {[]Rank{{Age: 5}, {Wait: 0.9}, {}}, 0},
		"reports are skewed": {[]Rank{{Step: 100, Rate: 10}, {Step: 85, Rate: 10}}, none},
		"an epoch behind":    {[]Rank{{Epoch: 1, Steps: 100, Rate: 10}, {Step: 50, Steps: 100}}, 1},
		"one still meets":    {[]Rank{{Step: 9}, {Meeting: true}}, none},
	} {
		got := none
		for i := range c.ranks {
			c.ranks[i].Rank = i
		}
		if rank := Straggler(c.ranks); rank != nil {
			got = rank.Rank
		}
		if got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
