package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/shardfeed/shardfeed/cache"
	"github.com/shardfeed/shardfeed/daemon/client"
	"github.com/shardfeed/shardfeed/daemon/produce"
	"github.com/shardfeed/shardfeed/daemon/spec"
	"github.com/shardfeed/shardfeed/daemon/wire"
	"github.com/shardfeed/shardfeed/shard/dataset"
)

func readSpec(file string) (*spec.Spec, error) {
	load, err := client.NewLoad(file, nil)
	if err != nil {
		return nil, err
	}
	return spec.Parse(load.File, nil, load.Dir)
}

// withFeed runs use on a spec's data, read by this process. It caches no sample, and disturbs no daemon.
func withFeed(ctx context.Context, s *spec.Spec, use func(*produce.Feed) error) (err error) {
	folder, err := os.MkdirTemp("", "shardfeed-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	none, err := cache.Open(cache.Config{Dir: filepath.Join(folder, "samples")})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, none.Close()) }()
	unpacked, err := cache.Open(cache.Config{Dir: filepath.Join(folder, "archives"), Budget: -1})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unpacked.Close()) }()
	library := dataset.NewLibrary(dataset.Env{Scratch: unpacked})
	defer library.Close()
	engine := produce.New(produce.Config{Cache: none, Library: library})
	defer engine.Close()

	told := time.Now()
	feed, err := engine.Open(ctx, s, "", func(beat wire.Beat) {
		if time.Since(told) > 2*time.Second {
			told = time.Now()
			fmt.Fprintf(os.Stderr, "%s: %s\n", beat.Doing, humanize.Comma(beat.Done))
		}
	})
	if err != nil {
		return interrupted(ctx, err)
	}
	defer feed.Close()
	return interrupted(ctx, use(feed))
}

// interrupted replaces an error that only follows from the end of ctx.
func interrupted(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}
