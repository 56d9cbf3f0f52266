package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/sync/errgroup"

	"github.com/shardfeed/shardfeed/daemon"
	"github.com/shardfeed/shardfeed/daemon/client"
	"github.com/shardfeed/shardfeed/daemon/home"
	"github.com/shardfeed/shardfeed/daemon/wire"
)

// withOwnDaemon runs use beside a daemon with an empty cache, in a temporary home that it then deletes.
func withOwnDaemon(ctx context.Context, work workFlags, use func(home string) error) error {
	cfg, err := work.apply()
	if err != nil {
		return err
	}
	if cfg.CacheDir != "" {
		if err := os.MkdirAll(cfg.CacheDir, 0o700); err != nil {
			return err
		}
	}
	folder, err := os.MkdirTemp(cfg.CacheDir, "shardfeed-trial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	if cfg.Home, err = home.Find(folder); err != nil {
		return err
	}
	ready, ended := make(chan struct{}), make(chan error, 1)
	cfg.CacheDir, cfg.Ready = "", func(wire.Address) { close(ready) }
	cfg.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	// The daemon outlasts an interrupt until use returns, or a loader would start another.
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	go func() { ended <- daemon.Run(serving, cfg) }()
	select {
	case err := <-ended:
		return err
	case <-ready:
	}
	err = use(string(cfg.Home))
	stop()
	return errors.Join(err, <-ended)
}

// lap is one timed epoch of some ranks.
type lap struct {
	Samples int     `json:"samples"` // valid rows
	Batches int     `json:"batches"`
	Seconds float64 `json:"seconds"`
}

func (l lap) rate() float64 { return float64(l.Samples) / l.Seconds }

// trial times epochs. Its clock never stops, because the daemon works ahead across their ends.
type trial struct {
	loaders []*client.Loader
	// warmFor adds epochs until the warm ones have lasted so long.
	warmFor time.Duration
	// seen, if set, is given the valid indices of each batch, on a goroutine for each loader.
	seen func(epoch, loader int, indices []int64)
}

func (t trial) run(ctx context.Context, epochs int) ([]lap, error) {
	batches := len(t.loaders) * t.loaders[0].Info().Steps
	bar := newBar(batches, "cold epoch", "batches")
	defer func() { _ = bar.Finish() }()
	var laps []lap
	var warm float64
	start := time.Now()
	for epoch := 0; epoch < epochs || warm < t.warmFor.Seconds(); epoch++ {
		if epoch == 1 {
			_ = bar.Finish()
			if batches *= epochs - 1; t.warmFor > 0 {
				batches = -1
			}
			bar = newBar(batches, "warm epochs", "batches")
		}
		parts := make([]lap, len(t.loaders))
		group, ctx := errgroup.WithContext(ctx)
		for i := range t.loaders {
			group.Go(func() error { return t.read(ctx, epoch, i, &parts[i], bar) })
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		whole, now := sum(parts), time.Now()
		whole.Seconds = now.Sub(start).Seconds()
		laps, start = append(laps, whole), now
		if epoch > 0 {
			warm += whole.Seconds
		}
	}
	return laps, nil
}

func (t trial) read(ctx context.Context, epoch, loader int, count *lap, bar *progressbar.ProgressBar) error {
	var indices []int64
	for batch, err := range t.loaders[loader].Epoch(ctx) {
		if err != nil {
			return err
		}
		index, err := client.Values[int64](batch, "index")
		valid, validErr := client.Values[bool](batch, "valid")
		if err := errors.Join(err, validErr); err != nil {
			return err
		}
		indices = indices[:0]
		for row, ok := range valid {
			if ok {
				indices = append(indices, index[row])
			}
		}
		count.Batches, count.Samples = count.Batches+1, count.Samples+len(indices)
		if t.seen != nil {
			t.seen(epoch, loader, indices)
		}
		_ = bar.Add(1)
	}
	return nil
}

func sum(laps []lap) (total lap) {
	for _, l := range laps {
		total = lap{total.Samples + l.Samples, total.Batches + l.Batches, total.Seconds + l.Seconds}
	}
	return total
}
