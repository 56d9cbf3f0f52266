package bus

import (
	"cmp"
	"context"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/shardfeed/shardfeed/coordinator/member"
)

const (
	// reloadPause gathers membership changes, because each reload checks every connection again.
	reloadPause = 100 * time.Millisecond
	// routeGrace keeps dialling a lost member. Gossip gives up on a busy or lossy host sooner than TCP does.
	routeGrace = 2 * time.Minute
	routePing  = 5 * time.Second
	routeCheck = time.Second
)

func meshOptions(gossip member.Config, port int) (server.ClusterOpts, error) {
	config, err := gossip.Key.TLS()
	// Workers' subjects stay on their host, and their subscriptions cost the mesh nothing.
	shared := &server.SubjectPermission{Allow: []string{clusterRoot + ".>"}}
	return server.ClusterOpts{
		Name:          clusterRoot,
		Host:          gossip.Bind.Addr().String(),
		Port:          cmp.Or(port, server.RANDOM_PORT),
		TLSConfig:     config,
		TLSTimeout:    handshakeSeconds,
		AuthTimeout:   handshakeSeconds,
		NoAdvertise:   true,
		PoolSize:      -1, // All traffic is in one account, which would use one route of a pool.
		Compression:   server.CompressionOpts{Mode: server.CompressionOff},
		Permissions:   &server.RoutePermissions{Import: shared, Export: shared},
		PingInterval:  routePing,
		MaxPingsOut:   3,
		WriteDeadline: 4 * routePing,
		WriteTimeout:  server.WriteTimeoutPolicyClose, // Or a stalled peer's queue would grow without bound.
	}, err
}

// follow logs the members' coming and going, and keeps a route to each.
func (b *Bus) follow(ctx context.Context) {
	check := time.NewTicker(routeCheck)
	defer check.Stop()
	alive, living := map[string]bool{}, 0
	for {
		select {
		case <-ctx.Done():
			return
		case err := <-b.members.Failed():
			b.fail(err)
		case <-b.members.Changed():
		case <-check.C:
			if b.meshed() && b.server.NumRoutes() < living-1 {
				b.members.Doubt()
			}
		}
		members := b.members.Members()
		living = 0
		for _, m := range members {
			if m.Alive() {
				living++
			}
			if m.Alive() != alive[m.Name] {
				b.cfg.Logger.Info("cluster member", "name", m.Name, "address", m.Addr, "alive", m.Alive())
			}
			alive[m.Name] = m.Alive()
		}
		if b.meshed() {
			b.route(members)
		}
		select {
		case <-ctx.Done():
		case <-time.After(reloadPause):
		}
	}
}

func (b *Bus) route(members []member.Member) {
	var routes []*url.URL
	for _, m := range members {
		if m.Name != b.cfg.Name && m.RoutePort != 0 && (m.Alive() || time.Since(m.Lost) < routeGrace) {
			routes = append(routes, &url.URL{Scheme: "nats", Host: netip.AddrPortFrom(m.Addr.Addr(), uint16(m.RoutePort)).String()})
		}
	}
	if slices.EqualFunc(routes, b.options.Routes, func(a, b *url.URL) bool { return a.Host == b.Host }) {
		return
	}
	next := b.options.Clone()
	next.Routes = routes
	if err := b.server.ReloadOptions(next.Clone()); err != nil {
		b.cfg.Logger.Error("cannot update the routes to other members", "error", err)
		return
	}
	b.options = next
}

func (b *Bus) fail(err error) {
	select {
	case b.failed <- err:
	default:
	}
}
