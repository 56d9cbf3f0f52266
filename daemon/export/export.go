// Package export writes one epoch of a spec as TFRecord files whose features are serialized tensors.
package export

import (
	"context"
	"encoding/json"
	"errors"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/shardfeed/shardfeed/daemon/produce"
	"github.com/shardfeed/shardfeed/daemon/spec"
	"github.com/shardfeed/shardfeed/daemon/wire"
	"github.com/shardfeed/shardfeed/ops/sample"
)

// Options say what to export, and where to.
type Options struct {
	// Dir gets the files, which are named Name-00000-of-00008.tfrecord.
	Dir, Name string
	// Shards is the number of files. With 0, each takes ShardBytes.
	Shards     int
	ShardBytes int64
	Epoch      int
	// Progress, if set, is told of each batch.
	Progress func(b wire.Batch, steps int)
}

// Result is what was written.
type Result struct {
	Files   []string `json:"files"`
	Records int      `json:"records"`
	Bytes   int64    `json:"bytes"`
	// Unreadable samples were left out, as max_bad allows.
	Unreadable int `json:"unreadable"`
}

// Job is a spec made ready for export.
type Job struct {
	// Spec is the one to open a feed with. It leaves out no sample, and any final reencode is left to Run.
	Spec    *spec.Spec
	quality int // of JPEG, or 0 for pixels
}

// New prepares to export a spec.
func New(s *spec.Spec) (Job, error) {
	own := *s
	own.DropLast, own.PadLast = false, false
	job := Job{Spec: &own}
	if last := len(s.Ops) - 1; last >= 0 && s.Ops[last].Name == "reencode" && len(s.Views) == 0 {
		var op struct{ Quality int }
		text, err := json.Marshal(s.Ops[last].Op)
		if err = errors.Join(err, json.Unmarshal(text, &op)); err != nil {
			return job, err
		}
		own.Ops, own.Layout, job.quality = s.Ops[:last], sample.ChannelsLast, op.Quality
	}
	return job, nil
}

// Run writes the valid rows of an epoch of the feed of j.Spec, in its order. It leaves all of the files or none.
func (j Job) Run(ctx context.Context, feed *produce.Feed, o Options) (Result, error) {
	position := wire.Position{Epoch: o.Epoch}
	info, err := feed.Describe(1, position)
	if err != nil {
		return Result{}, err
	}
	total := info.NumSamples
	if n := j.Spec.EpochLength(); n > 0 {
		total = n
	}
	out, err := newShards(o, total)
	if err != nil {
		return Result{}, err
	}
	defer out.discard()
	cursor, err := feed.Start(0, 1, position, 0)
	if err != nil {
		return Result{}, err
	}
	stop := context.AfterFunc(ctx, cursor.Close)
	defer func() {
		if stop() {
			cursor.Close()
		}
	}()

	features := j.features(feed.Listing(), info.Fields)
	encoders := make([]encoder, runtime.GOMAXPROCS(0))
	defer func() {
		for k := range encoders {
			encoders[k].jpeg.Close()
		}
	}()
	// The next batch is drawn while this one is encoded.
	slots := [2][]byte{make([]byte, info.SlotBytes), make([]byte, info.SlotBytes)}
	records := make([][]byte, info.BatchSize)
	wait := cursor.Fill(slots[0])
	for step := range info.Steps {
		b := batch{features: features, slot: slots[step%2]}
		if b.Batch, err = wait(); err != nil {
			return Result{}, err
		}
		if step+1 < info.Steps {
			wait = cursor.Fill(slots[(step+1)%2])
		}
		var group errgroup.Group
		for k := range encoders {
			group.Go(func() (err error) {
				for row := k; row < b.Rows && err == nil; row += len(encoders) {
					records[row], err = encoders[k].record(records[row][:0], &b, row, false)
				}
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return Result{}, err
		}
		for row, record := range records[:b.Rows] {
			if err := out.add(record, func() ([]byte, error) { return encoders[0].record(nil, &b, row, true) }); err != nil {
				return Result{}, err
			}
		}
		if out.result.Unreadable += len(b.Bad); o.Progress != nil {
			o.Progress(b.Batch, info.Steps)
		}
	}
	if ctx.Err() != nil {
		return Result{}, ctx.Err()
	}
	return out.commit()
}
