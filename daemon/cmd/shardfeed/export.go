package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"

	"github.com/shardfeed/shardfeed/daemon/export"
	"github.com/shardfeed/shardfeed/daemon/produce"
	"github.com/shardfeed/shardfeed/daemon/status"
	"github.com/shardfeed/shardfeed/daemon/wire"
	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

// shardBytes is large enough to stream well, and small enough that many readers get a file each.
const shardBytes = 256 << 20

type exportCmd struct {
	Spec   string `arg:"" help:"A YAML or JSON spec file."`
	Out    string `short:"o" help:"The folder to write to." default:"export" placeholder:"DIR"`
	Prefix string `help:"What the files' names begin with. Default: the spec file's name." placeholder:"NAME"`
	Shards int    `help:"The number of files. Default: one for each 256 MiB." placeholder:"N"`
	Epoch  int    `help:"The epoch whose order and random draws to write." placeholder:"N"`
	JSON   bool   `help:"Print JSON."`
}

func (*exportCmd) Help() string {
	return `Writes one epoch as TFRecord files, with a serialized tensor for each field. If the ops end with reencode, images are JPEG bytes. The source type tfrecord reads them back.

Examples:

	shardfeed export train.yaml --out records
	shardfeed export val.yaml --out records --shards 8`
}

func (c *exportCmd) Run(ctx context.Context) error {
	name := cmp.Or(c.Prefix, strings.TrimLeft(strings.TrimSuffix(filepath.Base(c.Spec), filepath.Ext(c.Spec)), "."), "part")
	switch {
	case c.Shards < 0 || c.Shards > export.MaxShards:
		return fmt.Errorf("--shards is %d: give 1 to %d", c.Shards, export.MaxShards)
	case strings.ContainsRune(name, '/') || storage.Litter(name):
		return fmt.Errorf("--prefix is %q: give a name with no slash, and no dot in front", name)
	case storage.IsURL(c.Out):
		return fmt.Errorf("--out is %s: give a folder, and upload that", c.Out)
	}
	s, err := readSpec(c.Spec)
	if err != nil {
		return err
	}
	job, err := export.New(s)
	if err != nil {
		return err
	}
	var bar *progressbar.ProgressBar
	options := export.Options{Dir: c.Out, Name: name, Shards: c.Shards, ShardBytes: shardBytes, Epoch: c.Epoch}
	options.Progress = func(b wire.Batch, steps int) {
		if bar == nil {
			bar = newBar(steps, "exporting", "batches")
		}
		for _, bad := range b.Bad {
			_ = bar.Clear()
			fmt.Fprintf(os.Stderr, "%s is unreadable, and left out: %s\n", status.Plain(bad.Path), status.Plain(bad.Reason))
		}
		_ = bar.Add(1)
	}
	return withFeed(ctx, job.Spec, func(feed *produce.Feed) error {
		result, err := job.Run(ctx, feed, options)
		switch {
		case err != nil && bar != nil:
			_ = bar.Clear()
		case err != nil:
		case c.JSON:
			err = printJSON(result)
		default:
			fmt.Printf("Wrote %s records (%s) to %s\n", humanize.Comma(int64(result.Records)), humanize.IBytes(uint64(result.Bytes)),
				filepath.Join(c.Out, fmt.Sprintf("%s-*-of-%05d.tfrecord", name, len(result.Files))))
		}
		return err
	})
}
