// Package bus runs a daemon's embedded NATS server and connects it to the other daemons.
//
// Workers talk to the server on loopback. Daemons talk to each other through Cluster, which is the same to its users
// whether the embedded servers form a mesh, an existing NATS cluster carries the messages, or the daemon is alone.
package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/shardfeed/shardfeed/coordinator/member"
)

// clusterRoot starts every subject that leaves a daemon.
const clusterRoot = "shardfeed-cluster"

// Config describes a daemon's place in a cluster. Only Name and Token are required.
type Config struct {
	Name string
	// Token admits workers to the embedded server.
	Token  string
	Logger *slog.Logger

	// KeyFile holds the cluster's key. With NATS alone it only keeps clusters apart.
	KeyFile string
	// Bind turns gossip on, and the mesh too unless NATS is set.
	Bind      string
	Advertise string
	Join      []string
	// RoutePort is the mesh's port. Zero picks a free one.
	RoutePort int

	NATS External
}

// Bus is a running server and its connections.
type Bus struct {
	cfg     Config
	prefix  string
	options *server.Options
	server  *server.Server
	local   *nats.Conn
	cluster *nats.Conn
	members *member.List // nil without gossip
	failed  chan error
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start returns once workers can connect. The cluster forms in the background.
func Start(cfg Config) (*Bus, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	b := &Bus{cfg: cfg, prefix: clusterRoot + ".default", options: serverOptions(cfg.Token), failed: make(chan error, 1)}
	var ctx context.Context
	ctx, b.stop = context.WithCancel(context.Background())
	if err := b.start(ctx); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (c Config) check() error {
	switch {
	case c.Token == "":
		return errors.New("the embedded server needs a token")
	case c.Bind != "" && c.KeyFile == "":
		return errors.New("--bind needs --key-file, or anyone on the network could join; " +
			"make a key with `(umask 077; shardfeed keygen > FILE)` and copy it to every host")
	case c.Bind == "" && (len(c.Join) > 0 || c.Advertise != "" || c.RoutePort != 0):
		return errors.New("--join, --advertise and --route-port need --bind HOST:PORT, where the other daemons reach this one")
	case c.RoutePort < 0 || c.RoutePort > 65535:
		return fmt.Errorf("--route-port %d is not a port", c.RoutePort)
	}
	return c.NATS.check()
}

func (b *Bus) start(ctx context.Context) (err error) {
	gossip := member.Config{Name: b.cfg.Name, Logger: b.cfg.Logger}
	if b.cfg.KeyFile != "" {
		if gossip.Key, err = member.LoadKey(b.cfg.KeyFile); err != nil {
			return err
		}
		b.prefix = clusterRoot + "." + gossip.Key.ID()
	}
	if b.cfg.Bind != "" {
		if gossip.Addresses, err = member.Locate(ctx, net.DefaultResolver, b.cfg.Bind, b.cfg.Advertise, b.cfg.Join); err != nil {
			return err
		}
	}
	if b.meshed() {
		if b.options.Cluster, err = meshOptions(gossip, b.cfg.RoutePort); err != nil {
			return err
		}
	}
	if b.server, err = startServer(b.options.Clone(), b.cfg.Logger); err != nil {
		return err
	}
	if b.local, err = b.connectInProcess(); err != nil {
		return err
	}
	inbox := nats.CustomInboxPrefix(b.prefix + ".inbox")
	if b.cfg.NATS.URL != "" {
		b.cluster, err = b.connectExternal(inbox)
	} else {
		b.cluster, err = b.connectInProcess(inbox)
	}
	if err != nil {
		return err
	}
	if b.cfg.Bind != "" {
		if b.meshed() {
			gossip.RoutePort = b.server.ClusterAddr().Port
		}
		if b.members, err = member.Start(gossip); err != nil {
			return err
		}
		b.running.Go(func() { b.follow(ctx) })
	}
	return b.answerRollCall(ctx)
}

func (b *Bus) meshed() bool { return b.cfg.Bind != "" && b.cfg.NATS.URL == "" }

// URL is where workers connect.
func (b *Bus) URL() string { return "nats://" + b.server.Addr().String() }

// Local is the daemon's connection to its workers.
func (b *Bus) Local() *nats.Conn { return b.local }

// Listening reports whether a local subject still has a subscriber, which is how a daemon sees a worker go.
func (b *Bus) Listening(subject string) bool {
	return b.server.GlobalAccount().SubscriptionInterest(subject)
}

// Cluster is the connection to all daemons, this one included. Only its inboxes and subjects under Prefix are carried.
func (b *Bus) Cluster() *nats.Conn { return b.cluster }

// Prefix starts the subjects of Cluster.
func (b *Bus) Prefix() string { return b.prefix }

// Clustered reports whether there may be other daemons.
func (b *Bus) Clustered() bool { return b.cfg.Bind != "" || b.cfg.NATS.URL != "" }

// Failed receives when the daemon cannot stay in the cluster.
func (b *Bus) Failed() <-chan error { return b.failed }

// Problems says what is keeping this daemon from others. It goes on serving its own workers meanwhile.
func (b *Bus) Problems() []string {
	var problems []string
	if b.members != nil {
		problems = b.members.Problems()
	}
	if b.cfg.NATS.URL != "" && !b.cluster.IsConnected() {
		problems = append(problems, "not connected to --nats "+b.cfg.NATS.URL)
	}
	return problems
}

// Close leaves the cluster and stops the server.
func (b *Bus) Close() {
	b.stop()
	b.running.Wait()
	for _, conn := range []*nats.Conn{b.cluster, b.local} {
		if conn != nil {
			_ = conn.FlushTimeout(closeFlush) // Last words are a courtesy.
			conn.Close()
		}
	}
	if b.members != nil {
		b.members.Close()
	}
	if b.server != nil {
		b.server.Shutdown()
		b.server.WaitForShutdown()
	}
}
