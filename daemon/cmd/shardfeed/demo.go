package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/shardfeed/shardfeed/daemon/client"
)

// demoWarmFor is long enough that the first touch of the cache and the slots does not decide the warm rate.
const demoWarmFor = 1500 * time.Millisecond

type demoCmd struct {
	Folder    string    `arg:"" optional:"" help:"Images, in a folder for each class. Default: a small set made for the occasion."`
	Ranks     int       `help:"Workers to feed." default:"4"`
	Epochs    int       `help:"Epochs to read. The first is cold. Default: one cold, and warm ones for a second or two." placeholder:"N"`
	BatchSize int       `help:"Rows for each rank." default:"64"`
	Work      workFlags `embed:""`
}

func (*demoCmd) Help() string {
	return `The ranks meet as one job, and read shuffled, randomly cropped and flipped batches from a daemon of the demo's own. It leaves nothing behind.

Examples:

	shardfeed demo
	shardfeed demo /data/flowers --ranks 8`
}

func (c *demoCmd) Run(ctx context.Context) error {
	if c.Ranks < 1 || c.Ranks > 256 || c.Epochs < 2 && c.Epochs != 0 {
		return fmt.Errorf("--ranks is %d and --epochs is %d: give 1 to 256 ranks, and at least 2 epochs", c.Ranks, c.Epochs)
	}
	return withOwnDaemon(ctx, c.Work, func(home string) error {
		folder := c.Folder
		if folder == "" {
			folder = filepath.Join(home, "images")
			if err := paintImages(ctx, folder); err != nil {
				return err
			}
		}
		loaders := make([]*client.Loader, c.Ranks)
		defer func() {
			for _, loader := range loaders {
				if loader != nil {
					loader.Close()
				}
			}
		}()
		if err := c.meet(ctx, home, folder, loaders); err != nil {
			return err
		}
		return c.feed(ctx, loaders)
	})
}

func (c *demoCmd) meet(ctx context.Context, home, folder string, loaders []*client.Loader) error {
	spec := map[string]any{
		"source": folder, "batch_size": c.BatchSize, "shuffle": true,
		"ops": []any{map[string]int{"limit_size": 500}, map[string]int{"random_resized_crop": 224}, "random_flip"},
	}
	group, ctx := errgroup.WithContext(ctx)
	for rank := range loaders {
		group.Go(func() (err error) {
			loaders[rank], err = client.Open(ctx, client.Options{Spec: spec, Home: home, Job: "demo", Rank: rank, WorldSize: len(loaders)})
			return err
		})
	}
	return group.Wait()
}

func (c *demoCmd) feed(ctx context.Context, loaders []*client.Loader) error {
	info := loaders[0].Info()
	fmt.Printf("%s images in %d classes, %d ranks, batches of %d, random 224x224 crops\n",
		humanize.Comma(int64(info.NumSamples)), info.NumClasses, c.Ranks, c.BatchSize)
	ranks := make([]lap, len(loaders))
	lastSeen := make([]atomic.Int32, info.NumSamples) // in which epoch, counted from 1
	var repeated atomic.Int64
	t := trial{loaders: loaders, seen: func(epoch, rank int, indices []int64) {
		ranks[rank].Batches++
		ranks[rank].Samples += len(indices)
		for _, index := range indices {
			if now := int32(epoch + 1); lastSeen[index].Swap(now) == now {
				repeated.Add(1)
			}
		}
	}}
	if c.Epochs == 0 {
		t.warmFor = demoWarmFor
	}
	laps, err := t.run(ctx, c.Epochs)
	if err != nil {
		return err
	}
	c.Epochs = len(laps)

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nRANK\tSTEPS AN EPOCH\tIMAGES AN EPOCH")
	for rank, got := range ranks {
		fmt.Fprintf(table, "%d\t%d\t%s\n", rank, got.Batches/c.Epochs, humanize.Comma(int64(got.Samples/c.Epochs)))
	}
	due := c.Epochs * info.NumSamples
	missed := due - (sum(laps).Samples - int(repeated.Load()))
	if missed == 0 && repeated.Load() == 0 {
		fmt.Fprintf(table, "\nCoverage:\t100%%, every image exactly once in each of %d epochs\n", c.Epochs)
	} else {
		fmt.Fprintf(table, "\nCoverage:\t%.2f%% over %d epochs: %d unreadable or missed, %d repeated\n",
			100*float64(due-missed)/float64(due), c.Epochs, missed, repeated.Load())
	}
	fmt.Fprintf(table, "Cold:\t%s images/s, decoding and filling the cache\n", humanize.Comma(int64(laps[0].rate())))
	fmt.Fprintf(table, "Warm:\t%s images/s, from the cache\n", humanize.Comma(int64(sum(laps[1:]).rate())))
	return table.Flush()
}
