package main

import (
	"bytes"
	"context"
	"fmt"
	"image/png"
	"os"

	"github.com/shardfeed/shardfeed/daemon/preview"
	"github.com/shardfeed/shardfeed/daemon/produce"
	"github.com/shardfeed/shardfeed/daemon/status"
	"github.com/shardfeed/shardfeed/shard/dataset"
)

type previewCmd struct {
	Spec  string `arg:"" help:"A YAML or JSON spec file."`
	Out   string `short:"o" help:"The PNG file to write." default:"preview.png" type:"path" placeholder:"FILE"`
	Rows  int    `help:"The most rows to show." default:"12" placeholder:"N"`
	Epoch int    `help:"Show the first batch of this epoch." placeholder:"N"`
}

func (*previewCmd) Help() string {
	return `Draws the first batch of a single rank as the model gets it, but before normalize: pictures with their labels, masks, boxes, depth and frames.

Examples:

	shardfeed preview train.yaml
	shardfeed preview train.yaml --epoch 1 --rows 24 -o second.png`
}

func (c *previewCmd) Run(ctx context.Context) error {
	if c.Rows < 1 || c.Rows > preview.MaxRows {
		return fmt.Errorf("--rows is %d: give 1 to %d", c.Rows, preview.MaxRows)
	}
	if !dataset.HasExtension(c.Out, []string{".png"}) {
		return fmt.Errorf("--out is %s: give a name that ends in .png", c.Out)
	}
	s, err := readSpec(c.Spec)
	if err != nil {
		return err
	}
	return withFeed(ctx, preview.Visible(s), func(feed *produce.Feed) error {
		batch, err := preview.Take(ctx, feed, s, c.Epoch)
		if err != nil {
			return err
		}
		rows := min(c.Rows, batch.Rows)
		var file bytes.Buffer
		if err := png.Encode(&file, batch.Sheet(rows)); err != nil {
			return err
		}
		if err := os.WriteFile(c.Out, file.Bytes(), 0o666); err != nil {
			return err
		}
		for _, bad := range batch.Bad {
			fmt.Fprintf(os.Stderr, "%s is unreadable: %s\n", status.Plain(bad.Path), status.Plain(bad.Reason))
		}
		fmt.Printf("Wrote %d of the batch's %d rows to %s\n", rows, batch.Rows, c.Out)
		return nil
	})
}
