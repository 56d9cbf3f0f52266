// Package member finds the daemons of a cluster by encrypted gossip, and derives the cluster's secrets from its key.
//
// Membership is a hint for routing and for display. It never decides a shard.
package member

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"
)

const (
	// MaxName bounds a name in bytes. A DNS name fits.
	MaxName = 253
	// forgetAfter is how long a lost member is listed and looked for. Seeds are looked for without end.
	forgetAfter = 24 * time.Hour
	// firstJoinWait bounds how much a silent seed delays the daemon's start.
	firstJoinWait = 200 * time.Millisecond
	leaveWait     = 500 * time.Millisecond
)

// Config describes this member.
type Config struct {
	Name string
	Key  Key
	Addresses
	// RoutePort is gossiped to the others.
	RoutePort int
	Logger    *slog.Logger
}

// Member is a daemon as gossip last saw it.
type Member struct {
	Name      string
	Addr      netip.AddrPort
	RoutePort int
	// Lost is when the member stopped answering or left, and zero while it is alive.
	Lost time.Time

	node    string
	started int64
}

// meta is what a member gossips about itself.
type meta struct {
	RoutePort int   `json:"route_port"`
	Started   int64 `json:"started"`
}

// List is this daemon's view of the cluster.
type List struct {
	cfg     Config
	gossip  *memberlist.Memberlist
	self    Member
	changed chan struct{}
	wake    chan struct{}
	doubted atomic.Bool
	failed  chan error
	stop    context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	nodes    map[string]Member // by node, of which one name has several after a restart
	problems map[string]string // by seed
}

// Start listens for gossip and keeps joining the seeds until Close. It does not wait for them to exist.
func Start(cfg Config) (*List, error) {
	if cfg.Name == "" || len(cfg.Name) > MaxName {
		return nil, fmt.Errorf("--name must have 1 to %d bytes, not %d", MaxName, len(cfg.Name))
	}
	l := &List{
		cfg:     cfg,
		changed: make(chan struct{}, 1),
		wake:    make(chan struct{}, 1),
		failed:  make(chan error, 1),
		nodes:   map[string]Member{},
	}
	c := memberlist.DefaultLANConfig()
	// Each start is a new node, so a restart never waits for its former self to be declared dead.
	c.Name = rand.Text()[:10] + "/" + cfg.Name
	c.BindAddr, c.BindPort = cfg.Bind.Addr().String(), int(cfg.Bind.Port())
	c.AdvertiseAddr, c.AdvertisePort = cfg.Advertise.Addr().String(), int(cmp.Or(cfg.Advertise.Port(), cfg.Bind.Port()))
	c.SecretKey, c.Label = cfg.Key.derive("gossip"), "shardfeed"
	c.SuspicionMult = 6 // Training hosts run with every core busy.
	c.TCPTimeout = 3 * time.Second
	c.EnableCompression = false // Its tables cost more than these few bytes do.
	c.Logger = log.New(debugWriter{cfg.Logger}, "", 0)
	own, _ := json.Marshal(meta{cfg.RoutePort, time.Now().UnixNano()})
	c.Delegate, c.Events = metaDelegate(own), events{l}
	var err error
	if l.gossip, err = memberlist.Create(c); err != nil {
		return nil, fmt.Errorf("cannot gossip on --bind %s: %w", cfg.Bind, err)
	}
	l.mu.Lock()
	l.self = l.nodes[c.Name]
	l.mu.Unlock()

	var ctx context.Context
	ctx, l.stop = context.WithCancel(context.Background())
	tried := make(chan struct{})
	l.running.Go(func() { l.keepJoining(ctx, sync.OnceFunc(func() { close(tried) })) })
	select {
	case <-tried:
	case <-time.After(firstJoinWait):
	}
	select {
	case err := <-l.failed:
		l.Close()
		return nil, err
	default:
		return l, nil
	}
}

// Self describes this member.
func (l *List) Self() Member { return l.self }

// Changed receives after the members have changed.
func (l *List) Changed() <-chan struct{} { return l.changed }

// Failed receives when this member must leave, because an older one has its name.
func (l *List) Failed() <-chan error { return l.failed }

// Doubt has the seeds contacted even if they seem alive. One that has restarted knows nobody to call, and gossip takes
// many seconds to miss its former self.
func (l *List) Doubt() {
	l.doubted.Store(true)
	signal(l.wake)
}

// Problems says which seeds cannot be joined, and why.
func (l *List) Problems() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Sorted(maps.Values(l.problems))
}

// Members lists one member for each name, in order, this one and lost ones included.
func (l *List) Members() []Member {
	l.mu.Lock()
	defer l.mu.Unlock()
	best := map[string]Member{}
	for _, m := range l.nodes {
		if rival, ok := best[m.Name]; !ok || m.supersedes(rival) {
			best[m.Name] = m
		}
	}
	best[l.self.Name] = l.self
	maps.DeleteFunc(l.nodes, func(node string, m Member) bool {
		return !m.Alive() && (best[m.Name].node != node || time.Since(m.Lost) > forgetAfter)
	})
	return slices.SortedFunc(maps.Values(best), func(a, b Member) int { return strings.Compare(a.Name, b.Name) })
}

// Alive reports whether the member answers gossip.
func (m Member) Alive() bool { return m.Lost.IsZero() }

func (m Member) supersedes(rival Member) bool {
	if m.Alive() != rival.Alive() {
		return m.Alive()
	}
	return m.started > rival.started
}

// Close tells the others that this member is leaving.
func (l *List) Close() {
	l.stop()
	_ = l.gossip.Leave(leaveWait) // Unheard, it is taken for a crash, which is as good.
	_ = l.gossip.Shutdown()
	l.running.Wait()
}

// record runs under memberlist's lock, so it only copies.
func (l *List) record(n *memberlist.Node, lost time.Time) {
	var about meta
	addr, ok := netip.AddrFromSlice(n.Addr)
	if !ok || json.Unmarshal(n.Meta, &about) != nil {
		return
	}
	_, name, _ := strings.Cut(n.Name, "/")
	m := Member{name, netip.AddrPortFrom(addr.Unmap(), n.Port), about.RoutePort, lost, n.Name, about.Started}
	l.mu.Lock()
	l.nodes[n.Name] = m
	l.mu.Unlock()
	signal(l.changed)
	if !m.Alive() || name == l.cfg.Name {
		signal(l.wake)
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

type events struct{ list *List }

func (e events) NotifyJoin(n *memberlist.Node)   { e.list.record(n, time.Time{}) }
func (e events) NotifyUpdate(n *memberlist.Node) { e.list.record(n, time.Time{}) }
func (e events) NotifyLeave(n *memberlist.Node)  { e.list.record(n, time.Now()) }

type metaDelegate []byte

func (d metaDelegate) NodeMeta(int) []byte           { return d }
func (metaDelegate) NotifyMsg([]byte)                {}
func (metaDelegate) GetBroadcasts(int, int) [][]byte { return nil }
func (metaDelegate) LocalState(bool) []byte          { return nil }
func (metaDelegate) MergeRemoteState([]byte, bool)   {}

// debugWriter keeps memberlist's lines, of which any stray packet causes one, out of the ordinary log.
type debugWriter struct{ logger *slog.Logger }

func (w debugWriter) Write(line []byte) (int, error) {
	w.logger.Debug(strings.TrimSpace(string(line)))
	return len(line), nil
}
