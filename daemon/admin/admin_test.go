package admin

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/shardfeed/shardfeed/cache"
	"github.com/shardfeed/shardfeed/coordinator"
	"github.com/shardfeed/shardfeed/daemon/bus"
	"github.com/shardfeed/shardfeed/daemon/produce"
	"github.com/shardfeed/shardfeed/daemon/status"
	"github.com/shardfeed/shardfeed/daemon/wire"
)

const hostile = `<img src=x onerror=alert(1)>"'</td><script>alert(2)</script>` + "\u202e\x1b"

// cluster has eight ranks on each host. Rank 3 waits, and is seven steps behind.
func cluster(hosts int) Daemon {
	job := coordinator.Job{Job: hostile, Name: hostile, WorldSize: 8 * hosts}
	whole := status.Status{Daemon: hostile + "0"}
	members := []bus.Member{{Name: "gone"}}
	for host := range hosts {
		m := bus.Member{Name: fmt.Sprint(hostile, host), Alive: true}
		members = append(members, m)
		whole.Members = append(whole.Members, status.Member{Member: m, Report: &status.Report{
			Version: wire.Version, Started: time.Now(), Threads: 8, Cache: cache.Stats{Bytes: 5e9, Budget: 8e9}, Streams: []status.Stream{},
			Recent:  status.Recent{Samples: 1000, Stages: map[string]float64{"read": 0, "decode": 0, "prepare": 0, "draw": 7}},
			Produce: produce.Stats{Samples: 77, RecentBad: []wire.BadSample{{Path: hostile, Reason: hostile}}},
		}})
		for range 8 {
			job.Ranks = append(job.Ranks, coordinator.Rank{Rank: len(job.Ranks), Daemon: m.Name, Step: 40, Steps: 100, Rate: 2})
		}
	}
	job.Ranks[3].Wait, job.Ranks[3].Step = 0.5, 33
	whole.Jobs, whole.Members = []coordinator.Job{job}, append(whole.Members, status.Member{Member: members[0]})
	return Daemon{
		Name:    whole.Daemon,
		Report:  func() status.Report { return *whole.Members[0].Report },
		Status:  func(context.Context) status.Status { return status.Judge(whole) },
		Jobs:    func(context.Context) []coordinator.Job { return whole.Jobs },
		Local:   func() []coordinator.Job { return []coordinator.Job{{Ranks: job.Ranks[:8]}} },
		Members: func(context.Context) []bus.Member { return members },
	}
}

func listen(t testing.TB, cfg Config) *Server {
	cfg.Addr = cmp.Or(cfg.Addr, "0")
	s, err := Listen(cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func expect(t testing.TB, s *Server, method, host, path string, want int) string {
	t.Helper()
	request, _ := http.NewRequest(method, s.URL+path, nil)
	request.Host = host
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != want || response.Header.Get("Content-Security-Policy") != policy {
		t.Errorf("%s %s%s: got %s with %v, want %d", method, host, path, response.Status, response.Header, want)
	}
	return string(body)
}

func TestMetrics(t *testing.T) {
	s := listen(t, Config{})
	s.Ready(cluster(2))
	text := expect(t, s, "GET", "", "/metrics", 200)
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("promlint: %v %v", problems, err)
	}
	for _, line := range []string{
		"samples_total 77", "cache_size_bytes 5e+09", `members{state="alive"} 2`, `members{state="lost"} 1`,
		`ranks{state="running"} 8`, "rank_wait_ratio 0.5", "rank_lag_steps 7", "stragglers 1",
	} {
		if !strings.Contains(text, "\nshardfeed_"+line+"\n") {
			t.Errorf("no %s", line)
		}
	}
	if strings.Contains(text, "alert(") || !strings.Contains(text, "\ngo_goroutines") {
		t.Errorf("a user's name is a label, or Go's own metrics are missing:\n%s", text)
	}
}

func TestAScrapeInALargeClusterHearsNoOtherHost(t *testing.T) {
	s, d := listen(t, Config{}), cluster(maxCompared+1)
	d.Jobs = func(context.Context) []coordinator.Job { t.Error("it asked for all jobs"); return nil }
	s.Ready(d)
	if text := expect(t, s, "GET", "", "/metrics", 200); !strings.Contains(text, "shardfeed_rank_wait_ratio 0.5") {
		t.Errorf("its own ranks are missing:\n%s", text)
	}
}

func TestProbesFollowTheDaemon(t *testing.T) {
	s := listen(t, Config{})
	for _, step := range []struct {
		do    func()
		ready int
	}{{func() {}, 503}, {func() { s.Ready(cluster(1)) }, 200}, {s.Withdraw, 503}} {
		step.do()
		expect(t, s, "GET", "", "/healthz", 200)
		expect(t, s, "GET", "", "/readyz", step.ready)
		expect(t, s, "GET", "", "/status", step.ready)
	}
}

func TestAStuckDaemonIsUnhealthy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		var s Server
		stuck := make(chan status.Report)
		defer close(stuck)
		s.Ready(Daemon{Report: func() status.Report { calls.Add(1); return <-stuck }})
		for range 3 {
			w := httptest.NewRecorder()
			if s.route(w, httptest.NewRequest(http.MethodGet, "/healthz", nil)); w.Code != 503 || calls.Load() != 1 {
				t.Errorf("got %d after %d reports", w.Code, calls.Load())
			}
		}
	})
}

func TestItIsReadOnlyAndProfilesOnRequest(t *testing.T) {
	plain, profiled := listen(t, Config{}), listen(t, Config{Pprof: true})
	plain.Ready(cluster(1))
	expect(t, plain, "POST", "", "/status", 405)
	expect(t, plain, "GET", "", "/debug/pprof/heap", 404)
	expect(t, profiled, "GET", "", "/debug/pprof/mutex", 200)
}

func TestAPortAloneIsLoopback(t *testing.T) {
	for given, want := range map[string]string{
		"9464": "127.0.0.1:9464", ":9464": "127.0.0.1:9464", "[::1]:80": "[::1]:80", "0.0.0.0:80": "0.0.0.0:80",
		"localhost": "", "localhost:": "", "70000": "", "http://localhost:80": "",
	} {
		if got, err := withHost(given); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v", given, got, err)
		}
	}
}

func TestStrangeHostNamesAreRefused(t *testing.T) {
	s := listen(t, Config{Names: []string{"Proxy.Example"}})
	s.Ready(cluster(1))
	for host, want := range map[string]int{
		"localhost:1": 200, "[::1]:1": 200, "proxy.example.": 200, "rebound.example": 421, "localhost.example:1": 421, "127.0.0.1.example": 421,
	} {
		expect(t, s, "GET", host, "/status", want)
		expect(t, s, "GET", host, "/metrics", want)
	}
	open := newGuard("0.0.0.0:1", &net.TCPAddr{IP: net.IPv4zero}, nil, http.NotFoundHandler())
	for path, want := range map[string]int{"/metrics": 404, "/readyz": 404, "/status": 421, "/debug/pprof/": 421} {
		w := httptest.NewRecorder()
		if open.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "http://rebound.example"+path, nil)); w.Code != want {
			t.Errorf("%s beyond loopback: got %d, want %d", path, w.Code, want)
		}
	}
}

// BenchmarkWatching is one second of a scraper and a dashboard, on a host of eight ranks, with the client's work.
func BenchmarkWatching(b *testing.B) {
	s, d := listen(b, Config{}), cluster(1)
	for b.Loop() {
		s.Ready(d) // so that no answer is remembered
		expect(b, s, "GET", "", "/metrics", 200)
		expect(b, s, "GET", "", "/status", 200)
	}
}
