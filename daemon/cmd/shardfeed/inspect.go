package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/shardfeed/shardfeed/daemon/produce"
	"github.com/shardfeed/shardfeed/daemon/spec"
	"github.com/shardfeed/shardfeed/daemon/status"
	"github.com/shardfeed/shardfeed/daemon/wire"
	"github.com/shardfeed/shardfeed/ops"
	"github.com/shardfeed/shardfeed/ops/sample"
)

// weighedSamples are decoded to estimate the size of the cache.
const weighedSamples = 48

type inspectCmd struct {
	Spec      string `arg:"" help:"A YAML or JSON spec file."`
	WorldSize int    `help:"Count steps and cache for so many ranks." default:"1" placeholder:"N"`
	Check     bool   `help:"Decode every sample, list those that are bad, and fail if there are any."`
	JSON      bool   `help:"Print JSON."`
}

// inspection is what inspect finds.
type inspection struct {
	Samples    int            `json:"samples"`
	Classes    []string       `json:"classes"`
	WorldSize  int            `json:"world_size"`
	BatchSize  int            `json:"batch_size"`
	Steps      int            `json:"steps"`
	ShortLast  bool           `json:"short_last"`
	BatchBytes int            `json:"batch_bytes"`
	Fields     []inspectedRow `json:"fields"`
	Ops        []inspectedOp  `json:"ops"`
	CacheBytes int64          `json:"cache_bytes"` // of all samples
	RankBytes  int64          `json:"rank_cache_bytes"`
	Checked    int            `json:"checked"`
	Bad        []badSample    `json:"bad"` // among those checked
}

type inspectedRow struct {
	Name  string `json:"name"`
	DType string `json:"dtype"`
	Shape []int  `json:"shape"`
}

type inspectedOp struct {
	View string   `json:"view,omitempty"`
	Op   string   `json:"op"`
	When ops.When `json:"when"`
}

type badSample struct {
	Index int `json:"index"`
	wire.BadSample
}

func (*inspectCmd) Help() string {
	return `Lists the source and plans the spec, without a daemon. The size of the cache is an estimate from a few samples.

Examples:

	shardfeed inspect train.yaml --world-size 16
	shardfeed inspect val.yaml --check --json`
}

func (c *inspectCmd) Run(ctx context.Context) error {
	s, err := readSpec(c.Spec)
	if err != nil {
		return err
	}
	return withFeed(ctx, s, func(feed *produce.Feed) error {
		found, err := c.inspect(ctx, s, feed)
		switch {
		case err != nil:
		case c.JSON:
			err = printJSON(found)
		default:
			err = found.write(os.Stdout)
		}
		if err == nil && c.Check && len(found.Bad) > 0 {
			return fmt.Errorf("the check failed for %d of %d samples", len(found.Bad), found.Samples)
		}
		return err
	})
}

func (c *inspectCmd) inspect(ctx context.Context, s *spec.Spec, feed *produce.Feed) (*inspection, error) {
	info, err := feed.Describe(c.WorldSize, wire.Position{})
	if err != nil {
		return nil, err
	}
	found := &inspection{
		Samples: info.NumSamples, Classes: append([]string{}, feed.Listing().Classes()...), WorldSize: c.WorldSize,
		BatchSize: s.BatchSize, Steps: info.Steps, ShortLast: info.ShortLast, BatchBytes: info.SlotBytes, Ops: []inspectedOp{},
	}
	for _, f := range info.Fields {
		found.Fields = append(found.Fields, inspectedRow{f.Name, f.DType, f.Shape})
	}
	for _, p := range feed.Plan().Explain() {
		found.Ops = append(found.Ops, inspectedOp(p))
	}
	mean, err := found.survey(ctx, feed, weighedSamples, false, func() {})
	if err != nil {
		return nil, err
	}
	cursor, err := feed.Start(0, c.WorldSize, wire.Position{}, 0)
	if err != nil {
		return nil, err
	}
	found.CacheBytes, found.RankBytes = mean*int64(found.Samples), mean*int64(cursor.Stats().ShardSamples)
	cursor.Close()
	if c.Check {
		bar := newBar(found.Samples, "checking", "samples")
		if _, err := found.survey(ctx, feed, found.Samples, true, func() { _ = bar.Add(1) }); err != nil {
			_ = bar.Clear()
			return nil, err
		}
	}
	return found, nil
}

func (in *inspection) survey(ctx context.Context, feed *produce.Feed, count int, everyFrame bool, step func()) (int64, error) {
	var mu sync.Mutex
	in.Checked, in.Bad = 0, []badSample{}
	mean, err := feed.Survey(ctx, count, everyFrame, func(index int, bad *wire.BadSample) {
		mu.Lock()
		defer mu.Unlock()
		if in.Checked++; bad != nil {
			in.Bad = append(in.Bad, badSample{index, *bad})
		}
		step()
	})
	slices.SortFunc(in.Bad, func(a, b badSample) int { return a.Index - b.Index })
	return mean, err
}

func (in *inspection) write(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	count, size := func(n int) string { return humanize.Comma(int64(n)) }, func(n int64) string { return humanize.Bytes(uint64(n)) }
	fmt.Fprintf(w, "Samples\t%s\n", count(in.Samples))
	if len(in.Classes) > 0 {
		fmt.Fprintf(w, "Classes\t%s: %s\n", count(len(in.Classes)), someNames(in.Classes))
	}
	fmt.Fprintf(w, "Steps\t%s an epoch, at world size %d", count(in.Steps), in.WorldSize)
	if in.ShortLast {
		fmt.Fprint(w, "; the last batch is shorter")
	}
	fmt.Fprintf(w, "\nBatch\t%s rows, %s\nCache\tabout %s", count(in.BatchSize), size(int64(in.BatchBytes)), size(in.CacheBytes))
	if in.WorldSize > 1 {
		fmt.Fprintf(w, " in all, %s for what one rank reads", size(in.RankBytes))
	}
	fmt.Fprint(w, "\n\nFIELD\tTYPE\tSHAPE OF A ROW\n")
	for _, f := range in.Fields {
		fmt.Fprintf(w, "%s\t%s\t%v\n", status.Plain(f.Name), f.DType, sample.Shape(f.Shape))
	}
	if len(in.Ops) > 0 {
		fmt.Fprint(w, "\nOP\tRESULT\n")
	}
	for _, op := range in.Ops {
		when := map[ops.When]string{ops.Cached: "cached", ops.EveryEpoch: "made every epoch", ops.Dropped: "not needed"}[op.When]
		fmt.Fprintf(w, "%s\t%s\n", status.Plain(path.Join(op.View, op.Op)), when)
	}
	fmt.Fprintf(w, "\nDecoded %s of %s samples; %s bad.", count(in.Checked), count(in.Samples), count(len(in.Bad)))
	if in.Checked < in.Samples {
		fmt.Fprint(w, " --check decodes all.")
	}
	fmt.Fprintln(w)
	for _, bad := range in.Bad {
		fmt.Fprintf(w, "  %s: %s\n", status.Plain(bad.Path), status.Plain(bad.Reason))
	}
	return w.Flush()
}

// someNames lists the first few. COCO leaves gaps among its category ids.
func someNames(classes []string) string {
	const most = 8
	var names []string
	for _, name := range classes {
		if len(names) == most {
			return strings.Join(names, ", ") + ", ..."
		}
		if name != "" {
			names = append(names, status.Plain(name))
		}
	}
	return strings.Join(names, ", ")
}
