package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/shardfeed/shardfeed/daemon/client"
	"github.com/shardfeed/shardfeed/daemon/home"
	"github.com/shardfeed/shardfeed/daemon/status"
	"github.com/shardfeed/shardfeed/daemon/wire"
)

type warmCmd struct {
	Spec      string   `arg:"" help:"A YAML or JSON spec file."`
	Rank      []int    `help:"The ranks that will run on this host. Default: all." placeholder:"R"`
	WorldSize int      `help:"The job's number of ranks. Default: one for each host." placeholder:"N"`
	Cluster   bool     `help:"Warm every member, each with its own shard. Ranks are dealt to them in the order of their names."`
	Hosts     []string `help:"Warm these members, in the order in which the launcher numbers them." placeholder:"NAME"`
	JSON      bool     `help:"Print JSON."`
}

// share is one daemon's part of the warming.
type share struct {
	Member string `json:"member"`
	Ranks  []int  `json:"ranks"`
	wire.Warmed
	beat wire.Beat
}

func (*warmCmd) Help() string {
	return `Decodes and resizes the samples that the job will read, so that its first epoch is as fast as the rest.

Examples:

	shardfeed warm train.yaml
	shardfeed warm train.yaml --rank 8,9,10,11 --world-size 16
	shardfeed warm train.yaml --cluster --world-size 16`
}

func (c *warmCmd) Run(ctx context.Context, dir home.Dir) error {
	load, err := client.NewLoad(c.Spec, nil)
	if err != nil {
		return err
	}
	conn, err := connect(ctx, dir)
	if err != nil {
		return err
	}
	defer conn.Close()
	now, err := askStatus(ctx, conn)
	if err != nil {
		return err
	}
	shares, err := c.deal(now)
	if err != nil {
		return err
	}
	if err := c.fill(ctx, conn, load, shares); err != nil {
		return err
	}
	if c.JSON {
		return printJSON(shares)
	}
	for _, s := range shares {
		fmt.Printf("%s: %d of %d samples are cached", status.Plain(s.Member), s.Cached, s.Samples)
		if s.Bad > 0 {
			fmt.Printf(", %d are unreadable", s.Bad)
		}
		if s.Cached+s.Bad < s.Samples {
			fmt.Print("; the rest need a larger --cache-size")
		}
		fmt.Println()
	}
	return nil
}

// deal gives each host a run of ranks, as launchers do.
func (c *warmCmd) deal(now status.Status) ([]*share, error) {
	hosts := c.Hosts
	switch {
	case len(c.Rank) > 0 && (c.Cluster || len(hosts) > 0):
		return nil, errors.New("--rank is for this host alone: it cannot go with --cluster or --hosts")
	case len(c.Rank) > 0 && c.WorldSize == 0:
		return nil, errors.New("--rank needs --world-size")
	case len(c.Rank) > 0:
		return []*share{{Member: now.Daemon, Ranks: c.Rank}}, nil
	case len(hosts) > 0:
	case c.Cluster:
		for _, m := range now.Members {
			if m.Report == nil {
				return nil, fmt.Errorf("the member %q does not answer, and the shards depend on who takes part: name them with --hosts", m.Name)
			}
			hosts = append(hosts, m.Name)
		}
	default:
		hosts = []string{now.Daemon}
	}
	const mostRanks = 1 << 20
	if c.WorldSize = cmp.Or(c.WorldSize, len(hosts)); c.WorldSize < 1 || c.WorldSize > mostRanks || c.WorldSize%len(hosts) != 0 {
		return nil, fmt.Errorf("--world-size %d cannot be dealt evenly to %d hosts: run warm with --rank on each", c.WorldSize, len(hosts))
	}
	shares := make([]*share, len(hosts))
	for i, host := range hosts {
		shares[i] = &share{Member: host}
	}
	for rank := range c.WorldSize {
		s := shares[rank/(c.WorldSize/len(hosts))]
		s.Ranks = append(s.Ranks, rank)
	}
	return shares, nil
}

func (c *warmCmd) fill(ctx context.Context, conn *client.Conn, load wire.Load, shares []*share) error {
	bar := newBar(1, "warming", "samples")
	var mu sync.Mutex
	show := func(s *share, beat wire.Beat) {
		mu.Lock()
		defer mu.Unlock()
		if beat.Total == 0 { // still listing
			return
		}
		s.beat = beat
		var done, total int64
		for _, s := range shares {
			done, total = done+s.beat.Done, total+cmp.Or(s.beat.Total, beat.Total)
		}
		if total != bar.GetMax64() {
			bar.ChangeMax64(total)
		}
		_ = bar.Set64(min(done, total-1))
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, s := range shares {
		group.Go(func() error {
			request := wire.Warm{Load: load, Ranks: s.Ranks, WorldSize: c.WorldSize}
			request.Node = s.Member
			if err := conn.Call(ctx, wire.VerbWarm, request, &s.Warmed, func(beat wire.Beat) { show(s, beat) }); err != nil {
				return fmt.Errorf("%s: %w", status.Plain(s.Member), err)
			}
			show(s, wire.Beat{Done: int64(s.Samples), Total: int64(s.Samples)})
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return errors.Join(err, bar.Clear())
	}
	return bar.Finish()
}
