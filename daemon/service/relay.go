package service

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/shardfeed/shardfeed/daemon/client"
	"github.com/shardfeed/shardfeed/daemon/stream"
	"github.com/shardfeed/shardfeed/daemon/wire"
)

const (
	// A name that has never answered is likely a slip. A member that has served a loader is likely restarting.
	strangerWait = 5 * time.Second
	memberWait   = time.Minute
	relayRetry   = 100 * time.Millisecond
)

// relay has another member answer a request.
func (s *Service) relay(c *call, node string) error {
	var load wire.Load
	if err := c.decode(&load); err != nil {
		return err
	}
	if c.verb == wire.VerbOpen {
		return s.relayStream(c, load)
	}
	var reply json.RawMessage
	err := s.atMember(c, node, load.Listing != "", func(member *client.Conn) error {
		return member.Call(c.Context(), c.verb, json.RawMessage(c.data), &reply, c.Progress)
	})
	if err != nil {
		return err
	}
	return c.Reply(reply)
}

// atMember runs try until the member has answered it or has been away for too long.
func (s *Service) atMember(c *call, node string, known bool, try func(*client.Conn) error) error {
	wait := strangerWait
	if known {
		wait = memberWait
	}
	member := client.Over(s.Bus.Cluster(), node, strings.TrimSuffix(s.Bus.Subject(node, ""), "."))
	patience, cancel := context.WithTimeout(c.Context(), wait)
	defer cancel()
	for {
		c.Waiting(fmt.Sprintf("waiting for the member %q", node))
		if err := s.Bus.Await(patience, node); err != nil {
			return wire.Errorf(wire.ClusterError, "node: %v", err)
		}
		c.Progress(wire.Beat{Doing: fmt.Sprintf("asking the member %q", node)})
		// A member that is lost late in a long request is Gone to the worker, which asks again.
		if err := try(member); !wire.IsGone(err) || patience.Err() != nil {
			return err
		}
		time.Sleep(relayRetry)
	}
}

func (s *Service) relayStream(c *call, load wire.Load) error {
	var r wire.Open
	if err := c.decode(&r); err != nil {
		return err
	}
	var info wire.Info
	p := &pull{ctx: c.Context()}
	err := s.atMember(c, load.Node, load.Listing != "", func(member *client.Conn) error {
		describe := wire.Describe{Load: load, WorldSize: r.WorldSize, Position: r.Position}
		err := member.Call(c.Context(), wire.VerbDescribe, describe, &info, c.Progress)
		if err != nil {
			return err
		}
		far := r
		far.Listing, far.Transport = info.Listing, wire.Nats
		p.far, err = member.Open(c.Context(), far, func(beat wire.Beat) { p.done.Store(beat.Done) })
		return err
	})
	if err != nil {
		return err
	}
	if p.near, err = s.newStream(c, &r, info, p); err != nil {
		return err
	}
	return p.near.Run()
}

// pull is a stream.Producer that has another member's chunks copied straight into this host's slots.
type pull struct {
	ctx  context.Context
	far  *client.Stream
	near *stream.Stream
	done atomic.Int64
}

func (p *pull) State() json.RawMessage { return p.far.State }
func (p *pull) Done() int64            { return p.done.Load() }
func (p *pull) Close()                 { p.far.Close() }

func (p *pull) Fill(slot []byte) func() (wire.Batch, error) {
	worker := p.near.Stats()
	p.far.Credit(wire.Credit{Taken: worker.Batches, Waited: worker.Waited}, slot)
	return func() (wire.Batch, error) { return p.far.Next(p.ctx) }
}
