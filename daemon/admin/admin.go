// Package admin serves a daemon's metrics, health, status and dashboard over HTTP. Nothing here changes the daemon.
package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"github.com/shardfeed/shardfeed/coordinator"
	"github.com/shardfeed/shardfeed/daemon/bus"
	"github.com/shardfeed/shardfeed/daemon/status"
)

const (
	maxConnections = 256
	// statusAge and membersAge keep any number of readers from costing the cluster more than one does.
	statusAge  = 500 * time.Millisecond
	membersAge = 5 * time.Second
	// stuckAfter is how long the daemon may take to describe itself before it counts as unhealthy.
	stuckAfter = 5 * time.Second
)

// Config says where to listen.
type Config struct {
	// Addr is HOST:PORT, or a port alone, which means loopback. Empty serves nothing.
	Addr string
	// Names are host names, besides this host's own, by which browsers may ask.
	Names []string
	// Pprof adds Go's profiles.
	Pprof bool
}

// Daemon is what a Server reports on.
type Daemon struct {
	Name    string
	Report  func() status.Report
	Status  func(context.Context) status.Status
	Jobs    func(context.Context) []coordinator.Job
	Local   func() []coordinator.Job // its own part of Jobs
	Members func(context.Context) []bus.Member
}

// Server answers from before its daemon is ready until after it has stopped, so that probes can tell.
type Server struct {
	pprof bool
	// URL is where it listens.
	URL string

	http  *http.Server
	log   *slog.Logger
	ready atomic.Pointer[http.ServeMux]
}

// Listen starts a Server that is healthy and not yet ready.
func Listen(cfg Config, log *slog.Logger) (*Server, error) {
	addr, err := withHost(cfg.Addr)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("--http %s: %w", cfg.Addr, err)
	}
	s := &Server{URL: "http://" + listener.Addr().String(), log: log, pprof: cfg.Pprof}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /", s.route)
	if cfg.Pprof {
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	s.http = &http.Server{
		Handler:     newGuard(addr, listener.Addr(), cfg.Names, mux),
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	go func() {
		if err := s.http.Serve(netutil.LimitListener(listener, maxConnections)); !errors.Is(err, http.ErrServerClosed) {
			log.Error("no longer serving --http", "error", err)
		}
	}()
	return s, nil
}

// Ready begins to report on d.
func (s *Server) Ready(d Daemon) {
	if s.pprof { // Not earlier, because a NATS server turns the block profile off as it starts.
		runtime.SetMutexProfileFraction(10)
		runtime.SetBlockProfileRate(int(100 * time.Microsecond))
	}
	whole := &memo[[]byte]{age: statusAge, load: func(ctx context.Context) []byte {
		content, err := json.Marshal(d.Status(ctx))
		if err != nil {
			s.log.Error("cannot encode the status", "error", err)
		}
		return content
	}}
	// A deadlock in the service or the cache shows here, since a report takes their locks.
	own := &memo[status.Report]{load: func(context.Context) status.Report { return d.Report() }}
	probe := func(w http.ResponseWriter, r *http.Request) {
		if _, ok := await(w, r, own); ok {
			fmt.Fprintln(w, "ok")
		}
	}
	mux := http.NewServeMux()
	mux.Handle("/", dashboard())
	mux.HandleFunc("/healthz", probe)
	mux.HandleFunc("/readyz", probe)
	mux.Handle("/metrics", metricsHandler(d))
	mux.HandleFunc("/status", func(w http.ResponseWriter, r *http.Request) {
		if content, ok := await(w, r, whole); ok {
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(content)
		}
	})
	s.ready.Store(mux)
}

// Withdraw says that the daemon takes no more loaders.
func (s *Server) Withdraw() { s.ready.Store(nil) }

// Close stops listening and drops every connection.
func (s *Server) Close() { _ = s.http.Close() }

func (s *Server) route(w http.ResponseWriter, r *http.Request) {
	switch mux := s.ready.Load(); {
	case mux != nil:
		mux.ServeHTTP(w, r)
	case r.URL.Path == "/healthz":
		fmt.Fprintln(w, "ok")
	default:
		http.Error(w, "the daemon is starting or stopping", http.StatusServiceUnavailable)
	}
}

// await returns a memo's value, or answers that the daemon is stuck.
func await[T any](w http.ResponseWriter, r *http.Request, m *memo[T]) (T, bool) {
	ctx, cancel := context.WithTimeout(r.Context(), stuckAfter)
	defer cancel()
	value, ok := m.get(ctx)
	if !ok {
		http.Error(w, "the daemon is stuck: it cannot describe itself", http.StatusServiceUnavailable)
	}
	return value, ok
}
