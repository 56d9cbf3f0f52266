package member

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"
)

const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 5 * time.Second
	// settledRetry is how often seed names are looked up again while nobody is missing.
	settledRetry = 30 * time.Second
	// joinsAtOnce keeps a name with a thousand addresses from costing a thousand connections a round.
	joinsAtOnce = 8
)

// keepJoining heals what memberlist does not: it tries a seed once, and forgets a lost member after half a minute.
func (l *List) keepJoining(ctx context.Context, tried func()) {
	for retry := firstRetry; ; retry = min(2*retry, lastRetry) {
		wait := retry
		if l.join(ctx) {
			wait = settledRetry
		}
		if err := l.checkName(); err != nil {
			l.failed <- err
			tried()
			return
		}
		tried()
		select {
		case <-ctx.Done():
			return
		case <-l.wake:
			retry = firstRetry
		case <-time.After(wait/2 + rand.N(wait/2)):
		}
	}
}

// join contacts some of the seeds and lost members that gossip does not reach, and reports whether there were none.
func (l *List) join(ctx context.Context) bool {
	absent, problems := l.absent(ctx)
	errs := make([]error, min(len(absent), joinsAtOnce))
	var joins sync.WaitGroup
	for i := range errs {
		joins.Go(func() { _, errs[i] = l.gossip.Join([]string{absent[i].addr.String()}) })
	}
	joined := make(chan struct{})
	go func() { joins.Wait(); close(joined) }()
	select {
	case <-joined:
	case <-ctx.Done(): // A dial cannot be interrupted, and ends by itself.
		return false
	}
	for i, err := range errs {
		if err != nil && absent[i].seed {
			problems[absent[i].addr.String()] = explain(absent[i].addr, err)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for seed, problem := range problems {
		if l.problems[seed] != problem && len(absent) <= joinsAtOnce {
			l.cfg.Logger.Warn(problem)
		}
	}
	l.problems = problems
	return len(absent) == 0 && len(problems) == 0
}

type target struct {
	addr netip.AddrPort
	seed bool
}

// absent lists, in random order, the addresses at which a member is expected and none is alive.
func (l *List) absent(ctx context.Context) ([]target, map[string]string) {
	expected, problems := map[netip.AddrPort]bool{}, map[string]string{}
	members := l.Members()
	for _, m := range members {
		expected[m.Addr] = false
	}
	for _, seed := range l.cfg.seeds {
		addrs, err := seed.resolve(ctx, l.cfg.resolver)
		if lookup, ok := errors.AsType[*net.DNSError](err); ok {
			problems[seed.String()] = fmt.Sprintf("cannot join %s yet: %s", seed, lookup.Err)
		}
		for _, addr := range addrs {
			// A name with both kinds of address lists each member twice.
			if addr.Addr().Is4() == l.self.Addr.Addr().Is4() || addrs[0].Addr().Is4() == addrs[len(addrs)-1].Addr().Is4() {
				expected[addr] = true
			}
		}
	}
	var absent []target
	doubted := l.doubted.Swap(false)
	for _, m := range members {
		if m.Alive() && (!doubted || !expected[m.Addr] || m.Addr == l.self.Addr) {
			delete(expected, m.Addr)
		}
	}
	for addr, seed := range expected {
		absent = append(absent, target{addr, seed})
	}
	rand.Shuffle(len(absent), func(i, j int) { absent[i], absent[j] = absent[j], absent[i] })
	return absent, problems
}

// explain words a failed join. memberlist flattens its errors to text.
func explain(addr netip.AddrPort, err error) string {
	text := strings.TrimSpace(err.Error())
	if strings.Contains(text, "could decrypt") {
		return fmt.Sprintf("the daemon at %s has another cluster key; give every daemon a copy of one --key-file", addr)
	}
	return fmt.Sprintf("cannot join %s yet: %s", addr, strings.TrimSpace(text[strings.LastIndex(text, ":")+1:]))
}

// checkName fails if an older member has this one's name. Gossip alone cannot tell it from this daemon's former self,
// but only a living one answers a ping addressed to its node.
func (l *List) checkName() error {
	var rivals []Member
	l.mu.Lock()
	for _, m := range l.nodes {
		if m.Name == l.self.Name && m.Alive() && m.started < l.self.started && m.Addr != l.self.Addr {
			rivals = append(rivals, m)
		}
	}
	l.mu.Unlock()
	for _, m := range rivals {
		if _, err := l.gossip.Ping(m.node, net.UDPAddrFromAddrPort(m.Addr)); err == nil {
			return fmt.Errorf("the member at %s is already named %q; give this daemon another --name", m.Addr, m.Name)
		}
	}
	return nil
}
