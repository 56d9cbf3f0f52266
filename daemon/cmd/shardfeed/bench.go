package main

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/shardfeed/shardfeed/daemon/client"
)

type benchCmd struct {
	Spec      string    `arg:"" help:"A YAML or JSON spec file."`
	Epochs    int       `help:"Epochs to read. The first is cold." default:"4"`
	WorldSize int       `help:"Read only the first shard of so many." default:"1"`
	Transport string    `help:"auto, shm or nats." enum:"auto,shm,nats" default:"auto"`
	Prefetch  int       `help:"Batches to work ahead. Default: from a batch's size." placeholder:"N"`
	JSON      bool      `help:"Print JSON."`
	Work      workFlags `embed:""`
}

type benchRate struct {
	lap
	SamplesPerSecond float64 `json:"samples_per_second"`
	BytesPerSecond   float64 `json:"bytes_per_second"`
}

func (*benchCmd) Help() string {
	return `Reads batches as fast as they come, from a daemon of its own whose cache starts empty. That cache lies in the temporary folder, or in --cache-dir, and is deleted afterwards. If the warm rate is above what your model consumes, the loader is not the bottleneck.

Examples:

	shardfeed bench train.yaml --world-size 8
	shardfeed bench train.yaml --transport nats --json`
}

func (c *benchCmd) Run(ctx context.Context) error {
	if c.Epochs < 2 {
		return fmt.Errorf("--epochs is %d: give at least 2, one cold and one warm", c.Epochs)
	}
	return withOwnDaemon(ctx, c.Work, func(home string) error {
		loader, err := client.Open(ctx, client.Options{
			File: c.Spec, Home: home, WorldSize: c.WorldSize, Transport: c.Transport, Prefetch: c.Prefetch,
		})
		if err != nil {
			return err
		}
		defer loader.Close()
		laps, err := trial{loaders: []*client.Loader{loader}}.run(ctx, c.Epochs)
		if err != nil {
			return err
		}
		rowBytes := float64(loader.Info().SlotBytes) / float64(loader.Info().BatchSize)
		rateOf := func(l lap) benchRate { return benchRate{l, l.rate(), l.rate() * rowBytes} }
		cold, warm := rateOf(laps[0]), rateOf(sum(laps[1:]))
		if c.JSON {
			return printJSON(map[string]benchRate{"cold": cold, "warm": warm})
		}
		fmt.Printf("cold  %v\nwarm  %v\n", cold, warm)
		return nil
	})
}

func (r benchRate) String() string {
	return fmt.Sprintf("%9s samples/s  %8s/s  (%s samples in %.2f s)",
		humanize.Comma(int64(r.SamplesPerSecond)), humanize.Bytes(uint64(r.BytesPerSecond)), humanize.Comma(int64(r.Samples)), r.Seconds)
}
