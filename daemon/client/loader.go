// Package client reads batches from a Shardfeed daemon. It needs no cgo.
//
// A Loader delivers one rank's batches, epoch after epoch, and rides out the loss of its daemon. Conn and Stream are
// the protocol beneath it. Failures are *wire.Error values, or the context's error.
package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"iter"
	"time"

	"github.com/shardfeed/shardfeed/daemon/home"
	"github.com/shardfeed/shardfeed/daemon/shm"
	"github.com/shardfeed/shardfeed/daemon/wire"
)

// maxLosses is how many daemons may be lost at one position before that position is taken for the cause.
const maxLosses = 3

// Options say what to load, and for whom. Only Spec or File is required.
type Options struct {
	// File is a YAML or JSON spec. Spec is anything that marshals to a JSON object, whose keys override the file's.
	File string
	Spec any

	// Rank is this worker's number among WorldSize (default 1), or wire.AutoRank with a Job.
	Rank, WorldSize int
	// Job and Name make the loader meet the other ranks, and compare data and settings, before its first batch.
	Job, Name string
	// Position is where to begin: an epoch, or an earlier Loader's State.
	Position wire.Position

	Home      string        // default: SHARDFEED_HOME, or the user's default home
	Program   string        // starts a daemon when there is none; default: "shardfeed" on PATH
	Node      string        // another member that is to produce the batches
	Transport string        // wire.Shm or wire.Nats; default: wire.Shm on Linux
	Prefetch  int           // batches to work ahead; default: chosen from a batch's size
	Timeout   time.Duration // the longest wait without progress; default: five minutes

	// Progress, if set, is told about once a second what Open is waiting for.
	Progress func(wire.Beat)
}

// Loader delivers one rank's batches. It is for one goroutine at a time.
type Loader struct {
	options Options
	home    home.Dir
	open    wire.Open // what to ask for to get the next batch
	info    wire.Info
	conn    *Conn
	intake  *intake
	closed  bool
}

// Open lists the source, checks the spec against it and, with a Job, meets the other ranks.
func Open(ctx context.Context, o Options) (*Loader, error) {
	o.WorldSize, o.Timeout = cmp.Or(o.WorldSize, 1), cmp.Or(o.Timeout, 5*time.Minute)
	if o.Transport == "" || o.Transport == "auto" {
		if o.Transport = wire.Nats; shm.Supported {
			o.Transport = wire.Shm
		}
	}
	l := &Loader{options: o, open: wire.Open{
		Seat:      wire.Seat{Job: o.Job, Name: o.Name, Rank: o.Rank, WorldSize: o.WorldSize, Worker: rand.Text()},
		Transport: o.Transport, Prefetch: o.Prefetch,
	}}
	var err error
	if l.open.Load, err = NewLoad(o.File, o.Spec); err != nil {
		return nil, err
	}
	l.open.Node = o.Node
	if l.home, err = home.Find(o.Home); err != nil {
		return nil, wire.AsError(err)
	}
	if err = l.Seek(ctx, o.Position); err == nil && o.Job != "" {
		err = l.meet(ctx)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *Loader) meet(ctx context.Context) error {
	request := wire.Meet{Load: l.open.Load, Seat: l.open.Seat, Position: l.open.Position, Timeout: l.options.Timeout.Seconds()}
	var met wire.Met
	err := l.persist(ctx, func() error {
		patient := *l.conn
		patient.Timeout = 0 // The daemon ends the wait, and can name who is missing.
		return patient.Call(ctx, wire.VerbMeet, request, &met, l.options.Progress)
	})
	l.open.Rank, l.open.Digest = met.Rank, met.Digest
	return err
}

// Info describes the loader's data and batches.
func (l *Loader) Info() wire.Info { return l.info }

// Rank returns the loader's rank, which the coordinator chose if Options.Rank was wire.AutoRank.
func (l *Loader) Rank() int { return l.open.Rank }

// State returns the position after the last batch that was handed out. It is small JSON, equal on all ranks.
func (l *Loader) State() json.RawMessage { return l.open.Position.State }

// Seek moves to a position. Batches that were handed out stay intact.
func (l *Loader) Seek(ctx context.Context, p wire.Position) error {
	var info wire.Info
	if err := l.call(ctx, wire.VerbDescribe, wire.Describe{Load: l.open.Load, WorldSize: l.open.WorldSize, Position: p}, &info); err != nil {
		return err
	}
	l.closeIntake()
	l.info, l.open.Listing, l.open.Position, l.open.BadSoFar = info, info.Listing, wire.Position{State: info.State}, 0
	return nil
}

// Next returns the next batch. The one after a batch marked Last begins the next epoch.
func (l *Loader) Next(ctx context.Context) (*Batch, error) {
	var b *Batch
	err := l.persist(ctx, func() (err error) {
		if l.intake == nil {
			if l.intake, err = openIntake(ctx, l.conn, l.open, l.info.SlotBytes); err != nil {
				return err
			}
		}
		if b, err = l.intake.next(ctx); err != nil && ctx.Err() == nil {
			l.closeIntake()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	b.fields = l.info.Fields
	l.open.Position.State, l.open.BadSoFar = b.State, b.BadSoFar
	if b.Last {
		l.open.BadSoFar = 0
	}
	return b, nil
}

// Epoch yields the rest of the current epoch, or ends with an error. It releases each batch when the loop's body ends.
func (l *Loader) Epoch(ctx context.Context) iter.Seq2[*Batch, error] {
	return func(yield func(*Batch, error) bool) {
		for more := true; more; {
			b, err := l.Next(ctx)
			if err != nil {
				yield(nil, err)
				return
			}
			more = yield(b, nil) && !b.Last
			b.Release()
		}
	}
}

// Key returns the relative path or id of the sample with the given index.
func (l *Loader) Key(ctx context.Context, index int) (string, error) {
	names, err := l.names(ctx, "keys", index, 1)
	if err != nil {
		return "", err
	}
	return names[0], nil
}

// Classes returns the class names in the order of their numbers.
func (l *Loader) Classes(ctx context.Context) ([]string, error) {
	return l.names(ctx, "classes", 0, l.info.NumClasses)
}

func (l *Loader) names(ctx context.Context, of string, start, count int) ([]string, error) {
	var names []string
	for len(names) < count {
		var page wire.NameList
		request := wire.Names{Load: l.open.Load, Of: of, Start: start + len(names), Count: count - len(names)}
		if err := l.call(ctx, wire.VerbNames, request, &page); err != nil {
			return nil, err
		}
		for _, name := range page.Names {
			names = append(names, string(name))
		}
	}
	return names, nil
}

// Close ends the loader. Batches that were not released stay intact.
func (l *Loader) Close() {
	l.closed = true
	l.disconnect()
}

func (l *Loader) call(ctx context.Context, verb string, request, reply any) error {
	return l.persist(ctx, func() error { return l.conn.Call(ctx, verb, request, reply, l.options.Progress) })
}

// persist runs try on a connection, and again on a new one for as long as daemons are lost.
func (l *Loader) persist(ctx context.Context, try func() error) error {
	if l.closed {
		return errors.New("the loader is closed")
	}
	for losses := 1; ; losses++ {
		err := l.connect(ctx)
		if err == nil {
			err = try()
		}
		if !wire.IsGone(err) {
			return err
		}
		l.disconnect()
		if losses == maxLosses {
			return wire.Errorf(wire.DaemonError, "the daemon at %s was lost %d times at one position (last: %v): look at its log", l.home, losses, err)
		}
	}
}

func (l *Loader) connect(ctx context.Context) (err error) {
	if l.conn == nil {
		if l.conn, err = DialOrStart(ctx, l.home, l.options.Program); err == nil {
			l.conn.Timeout = l.options.Timeout
		}
	}
	return err
}

func (l *Loader) closeIntake() {
	if l.intake != nil {
		l.intake.close()
		l.intake = nil
	}
}

func (l *Loader) disconnect() {
	l.closeIntake()
	if l.conn != nil {
		l.conn.Close()
		l.conn = nil
	}
}
