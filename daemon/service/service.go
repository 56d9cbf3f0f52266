// Package service answers the verbs of the wire protocol, for this host's workers and for other members.
package service

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/shardfeed/shardfeed/cache"
	"github.com/shardfeed/shardfeed/coordinator"
	"github.com/shardfeed/shardfeed/daemon/bus"
	"github.com/shardfeed/shardfeed/daemon/produce"
	"github.com/shardfeed/shardfeed/daemon/shm"
	"github.com/shardfeed/shardfeed/daemon/status"
	"github.com/shardfeed/shardfeed/daemon/stream"
	"github.com/shardfeed/shardfeed/daemon/wire"
)

// Subject is the prefix of the verbs for this host's workers. It does not cross the mesh.
const Subject = "shardfeed"

// maxCalls bounds the requests and streams that are open at once.
const maxCalls = 4096

// Config holds the parts that a Service joins. They stay the caller's to close, after the Service.
type Config struct {
	Name        string
	Threads     int
	Bus         *bus.Bus
	Coordinator *coordinator.Coordinator
	Engine      *produce.Engine
	Cache       *cache.Store
	Socket      *shm.Server // nil where memory cannot be shared
	Logger      *slog.Logger

	// Stop is called for a client that presents StopKey.
	StopKey string
	Stop    func()
}

// Service runs each request on a goroutine of its own.
type Service struct {
	Config
	started time.Time
	ctx     context.Context
	cancel  context.CancelCauseFunc
	running sync.WaitGroup
	meter   status.Meter

	mu       sync.Mutex
	calls    int
	working  int       // calls that concern a loader
	lastWork time.Time // when the last of them ended
	streams  []*served
	batches  int64 // with waited, the totals of streams that have ended
	waited   float64
}

// call is one request.
type call struct {
	*stream.Link
	verb    string
	data    []byte
	relayed bool // it came from another member
}

type handler func(*call) error

// Start begins to answer.
func Start(cfg Config) (*Service, error) {
	s := &Service{Config: cfg, started: time.Now(), lastWork: time.Now()}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	local, cluster := s.Bus.Local(), s.Bus.Cluster()
	for verb, h := range map[string]handler{
		wire.VerbDescribe: about(s, s.describe), wire.VerbNames: about(s, s.names), wire.VerbMeet: about(s, s.meet),
		wire.VerbOpen: about(s, s.open), wire.VerbWarm: about(s, s.warm),
	} {
		if err := s.listen(local, Subject+"."+verb, verb, h); err != nil {
			return nil, err
		}
		if err := s.listen(cluster, s.Bus.Subject(s.Name, verb), verb, h); err != nil {
			return nil, err
		}
	}
	for verb, h := range map[string]handler{
		wire.VerbStatus: s.status, wire.VerbStop: s.stop, wire.VerbCaches: s.listCaches, wire.VerbRemoveCache: s.removeCache,
	} {
		if err := s.listen(local, Subject+"."+verb, verb, h); err != nil {
			return nil, err
		}
	}
	if err := s.Bus.Answer(verbReport, s.answerReport); err != nil {
		return nil, err
	}
	return s, local.Flush()
}

// Close tells every client to ask again, and returns when all work has ended.
func (s *Service) Close() {
	s.mu.Lock()
	s.cancel(wire.Errorf(wire.Gone, "the daemon %q is stopping", s.Name))
	s.mu.Unlock()
	s.running.Wait()
}

// Idle returns for how long no loader has been served.
func (s *Service) Idle() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.working > 0 {
		return 0
	}
	return time.Since(s.lastWork)
}

func (s *Service) listen(conn *nats.Conn, subject, verb string, h handler) error {
	_, err := conn.Subscribe(subject, func(m *nats.Msg) {
		if m.Reply == "" {
			return
		}
		if err := s.admit(); err != nil {
			refusal, _ := json.Marshal(wire.Message{Error: wire.AsError(err)})
			_ = m.Respond(refusal)
			return
		}
		go func() {
			defer s.dismiss()
			if link, err := stream.Attend(s.ctx, conn, m.Reply); err == nil {
				link.Close(s.run(h, &call{Link: link, verb: verb, data: m.Data, relayed: conn != s.Bus.Local()}))
			}
		}()
	})
	return err
}

func (s *Service) admit() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	if s.calls == maxCalls {
		return fmt.Errorf("the daemon %q already has %d open loaders and requests: close some", s.Name, maxCalls)
	}
	s.calls++
	s.running.Add(1)
	return nil
}

func (s *Service) dismiss() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls--
	s.running.Done()
}

// run returns what the client is to be told. One request's panic must not end the other users' streams.
func (s *Service) run(h handler, c *call) (err error) {
	defer func() {
		if r := recover(); r != nil {
			s.Logger.Error("a request panicked", "verb", c.verb, "panic", r, "stack", string(debug.Stack()))
			err = fmt.Errorf("a bug in the daemon %q, whose log has more: %v", s.Name, r)
		}
	}()
	if err = h(c); err != nil && c.Context().Err() != nil {
		err = context.Cause(c.Context())
	}
	if err != nil && !wire.IsGone(err) {
		s.Logger.Warn("a request failed", "verb", c.verb, "kind", wire.AsError(err).Kind, "error", err)
	}
	return err
}

// about makes the handler of a request that concerns a loader. It checks the protocol before it reads anything else,
// and passes on what is meant for another member.
func about[R any](s *Service, handle func(*call, *R) error) handler {
	return func(c *call) error {
		s.countWork(1)
		defer s.countWork(-1)
		var head struct {
			Protocol      int
			Version, Node string
		}
		if err := c.decode(&head); err != nil {
			return err
		}
		if head.Protocol != wire.Protocol {
			return wire.Errorf(wire.DaemonError, "the client is version %q (protocol %d) and the daemon %q is version %q (protocol %d): "+
				"install one release for both, and replace the daemon with `shardfeed stop`",
				head.Version, head.Protocol, s.Name, wire.Version, wire.Protocol)
		}
		if head.Node != "" && head.Node != s.Name && !c.relayed {
			return s.relay(c, head.Node)
		}
		request := new(R)
		if err := c.decode(request); err != nil {
			return err
		}
		return handle(c, request)
	}
}

func (s *Service) countWork(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.working, s.lastWork = s.working+change, time.Now()
}

func (c *call) decode(request any) error {
	if err := json.Unmarshal(c.data, request); err != nil {
		return wire.Errorf(wire.SpecError, "the %s request cannot be read: %v", c.verb, err)
	}
	return nil
}
