package bus

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	rollCall   = "roll-call"
	nameHeader = "Shardfeed-Daemon"
	// quiet ends a gathering when nothing says how many daemons there are.
	quiet      = 300 * time.Millisecond
	gatherWait = 2 * time.Second
	awaitRetry = 50 * time.Millisecond
	nameCheck  = time.Minute
)

// Member is a daemon of the cluster.
type Member struct {
	Name string `json:"name"`
	// Addr is its gossip address, if there is gossip.
	Addr  string `json:"addr,omitempty"`
	Alive bool   `json:"alive"`
}

// Members lists the daemons by name, this one included. Only gossip remembers lost ones.
func (b *Bus) Members(ctx context.Context) []Member {
	var members []Member
	if b.members != nil {
		for _, m := range b.members.Members() {
			members = append(members, Member{m.Name, m.Addr.String(), m.Alive()})
		}
		return members
	}
	answers := b.Gather(ctx, rollCall, nil)
	answers[b.cfg.Name] = nil
	for _, name := range slices.Sorted(maps.Keys(answers)) {
		members = append(members, Member{Name: name, Alive: true})
	}
	return members
}

// Subject is where one daemon receives a verb on Cluster. The name is hashed, since it may hold anything.
func (b *Bus) Subject(daemon, verb string) string {
	sum := sha256.Sum256([]byte(daemon))
	return b.prefix + ".daemon." + hex.EncodeToString(sum[:12]) + "." + verb
}

func (b *Bus) everyone(verb string) string { return b.prefix + ".all." + verb }

// Answer serves a verb, both for Gather and for requests to this daemon's Subject.
func (b *Bus) Answer(verb string, answer func(request []byte) []byte) error {
	for _, subject := range []string{b.Subject(b.cfg.Name, verb), b.everyone(verb)} {
		_, err := b.cluster.Subscribe(subject, func(m *nats.Msg) {
			header := nats.Header{nameHeader: {url.QueryEscape(b.cfg.Name)}}
			if err := m.RespondMsg(&nats.Msg{Header: header, Data: answer(m.Data)}); err != nil {
				b.cfg.Logger.Warn("cannot answer another daemon", "verb", verb, "error", err)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Gather asks every daemon, and returns by name the answers that came in time.
func (b *Bus) Gather(ctx context.Context, verb string, request []byte) map[string][]byte {
	answers, awaited := map[string][]byte{}, map[string]bool{b.cfg.Name: true}
	if b.members != nil {
		for _, m := range b.members.Members() {
			if m.Alive() {
				awaited[m.Name] = true
			}
		}
	}
	for m := range b.ask(ctx, b.everyone(verb), request, func() bool { return len(awaited) == 0 }) {
		if name, err := url.QueryUnescape(m.Header.Get(nameHeader)); err == nil && name != "" {
			answers[name] = m.Data
			delete(awaited, name)
		}
	}
	return answers
}

// ask yields the answers to one request until all known daemons are heard and, if there may be others, it is quiet.
func (b *Bus) ask(ctx context.Context, subject string, request []byte, heard func() bool) func(func(*nats.Msg) bool) {
	return func(yield func(*nats.Msg) bool) {
		sub, err := b.cluster.SubscribeSync(b.cluster.NewInbox())
		if err != nil {
			return
		}
		defer func() { _ = sub.Unsubscribe() }()
		if b.cluster.PublishRequest(subject, sub.Subject, request) != nil {
			return
		}
		for end := time.Now().Add(gatherWait); ; {
			wait := time.Until(end)
			if heard() {
				if b.members != nil || !b.Clustered() {
					return
				}
				wait = quiet
			}
			next, cancel := context.WithTimeout(ctx, wait)
			m, err := sub.NextMsgWithContext(next)
			cancel()
			if err != nil || !yield(m) {
				return
			}
		}
	}
}

// Await waits until a daemon answers, which it may not while the cluster is forming.
func (b *Bus) Await(ctx context.Context, daemon string) error {
	if !b.Clustered() && daemon != b.cfg.Name {
		return fmt.Errorf("there is no member named %q: daemon %q is not in a cluster", daemon, b.cfg.Name)
	}
	for ctx.Err() == nil {
		attempt, cancel := context.WithTimeout(ctx, time.Second)
		_, err := b.cluster.RequestWithContext(attempt, b.Subject(daemon, rollCall), nil)
		cancel()
		if err == nil {
			return nil
		}
		time.Sleep(awaitRetry)
	}
	var names []string
	for _, m := range b.Members(context.WithoutCancel(ctx)) {
		if m.Alive && m.Name != daemon && len(names) < 20 {
			names = append(names, m.Name)
		}
	}
	return fmt.Errorf("no member named %q answers; the members include %s", daemon, strings.Join(names, ", "))
}

// answerRollCall makes this daemon known. Without gossip, it also sees to it that the younger of two namesakes leaves.
func (b *Bus) answerRollCall(ctx context.Context) error {
	started := time.Now().UnixNano()
	check := func() error {
		for m := range b.ask(ctx, b.Subject(b.cfg.Name, rollCall), nil, func() bool { return true }) {
			if rival, err := strconv.ParseInt(string(m.Data), 10, 64); err == nil && rival < started {
				return fmt.Errorf("a daemon on --nats %s is already named %q; give this one another --name",
					b.cfg.NATS.URL, b.cfg.Name)
			}
		}
		return nil
	}
	if b.members == nil && b.Clustered() {
		if err := check(); err != nil {
			return err
		}
		b.running.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case <-time.After(nameCheck):
				}
				if err := check(); err != nil {
					b.fail(err)
				}
			}
		})
	}
	return b.Answer(rollCall, func([]byte) []byte { return strconv.AppendInt(nil, started, 10) })
}
