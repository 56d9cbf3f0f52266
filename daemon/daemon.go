// Package daemon wires the parts of a Shardfeed daemon together.
package daemon

import (
	"context"
	"errors"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/shardfeed/shardfeed/cache"
	"github.com/shardfeed/shardfeed/coordinator"
	"github.com/shardfeed/shardfeed/daemon/admin"
	"github.com/shardfeed/shardfeed/daemon/bus"
	"github.com/shardfeed/shardfeed/daemon/home"
	"github.com/shardfeed/shardfeed/daemon/produce"
	"github.com/shardfeed/shardfeed/daemon/service"
	"github.com/shardfeed/shardfeed/daemon/shm"
	"github.com/shardfeed/shardfeed/daemon/wire"
	"github.com/shardfeed/shardfeed/shard/dataset"
)

const (
	// stopWithin bounds a shutdown, which a read from a dead file server could hold up for ever.
	stopWithin = 25 * time.Second
	// restAfter is the idle time after which the heap's free pages go back to the system.
	restAfter = 10 * time.Second
)

type daemon struct {
	Config
	lease   *home.Lease
	bus     *bus.Bus
	service *service.Service
	admin   *admin.Server // nil without HTTP
	closers []func()      // in the order of opening
}

// Run serves until ctx ends or the daemon is stopped, left idle or robbed of its home. Those are not errors.
// Several daemons may run in one process.
func Run(ctx context.Context, cfg Config) error {
	err := cfg.complete()
	if err != nil {
		return err
	}
	d := &daemon{Config: cfg}
	if d.lease, err = d.Home.Claim(ctx, d.Group, d.OnDemand); err != nil {
		return err
	}
	defer d.lease.Release()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if err = d.open(func() { stop(errors.New("its owner asked")) }); err == nil {
		err = d.announce()
	}
	if err == nil {
		err = d.watch(ctx)
	}
	d.lease.Withdraw()
	if d.admin != nil {
		d.admin.Withdraw()
	}
	return errors.Join(err, d.close())
}

func (d *daemon) open(stop func()) (err error) {
	if d.HTTP.Addr != "" {
		if d.admin, err = admin.Listen(d.HTTP, d.Logger); err != nil {
			return err
		}
		d.closers = append(d.closers, d.admin.Close)
	}

	parts := service.Config{Name: d.Name, Threads: d.Threads, Logger: d.Logger, StopKey: d.lease.StopKey, Stop: stop}
	if parts.Cache, err = cache.Open(cache.Config{Dir: d.CacheDir, Budget: d.CacheSize, Logger: d.Logger}); err != nil {
		return err
	}
	d.closers = append(d.closers, func() {
		if err := parts.Cache.Close(); err != nil {
			d.Logger.Warn("the cache did not close cleanly", "error", err)
		}
	})

	library := dataset.NewLibrary(dataset.Env{Dir: d.Home.Listings(), Roots: d.Roots, Scratch: parts.Cache, Logger: d.Logger})
	d.closers = append(d.closers, library.Close)

	parts.Engine = produce.New(produce.Config{Cache: parts.Cache, Library: library, Threads: d.Threads, Logger: d.Logger})
	d.closers = append(d.closers, parts.Engine.Close)

	d.Cluster.Name, d.Cluster.Token, d.Cluster.Logger = d.Name, d.lease.Token, d.Logger
	if d.bus, err = bus.Start(d.Cluster); err != nil {
		return err
	}
	parts.Bus, d.closers = d.bus, append(d.closers, d.bus.Close)

	if parts.Coordinator, err = coordinator.New(coordinator.Config{
		Conn: d.bus.Cluster(), Prefix: d.bus.Prefix(), Daemon: d.Name, Clustered: d.bus.Clustered(), Problems: d.bus.Problems,
	}); err != nil {
		return err
	}
	d.closers = append(d.closers, parts.Coordinator.Close)

	if shm.Supported {
		if parts.Socket, err = shm.Listen(d.Home.Socket()); err != nil {
			return err
		}
		d.closers = append(d.closers, parts.Socket.Close)
	}

	if d.service, err = service.Start(parts); err != nil {
		return err
	}
	d.closers = append(d.closers, d.service.Close)

	if d.admin != nil {
		d.admin.Ready(admin.Daemon{
			Name: d.Name, Report: d.service.Report, Status: d.service.Status, Members: d.bus.Members,
			Jobs: parts.Coordinator.Jobs, Local: parts.Coordinator.Local,
		})
		d.Logger.Info("serving metrics and the dashboard", "url", d.admin.URL)
	}
	return nil
}

func (d *daemon) announce() error {
	if d.Settings != nil {
		if err := d.lease.SaveSettings(d.Settings); err != nil {
			return err
		}
	}
	addr := wire.Address{
		Protocol: wire.Protocol, Version: wire.Version, Name: d.Name, PID: os.Getpid(),
		URL: d.bus.URL(), Subject: service.Subject, OnDemand: d.OnDemand,
	}
	if err := d.lease.Publish(addr); err != nil {
		return err
	}
	d.Logger.Info("ready", "name", d.Name, "version", wire.Version, "home", d.Home, "threads", d.Threads)
	if d.Ready != nil {
		d.Ready(addr)
	}
	return nil
}

// watch returns when it is time to stop.
func (d *daemon) watch(ctx context.Context) error {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for rested := false; ; {
		idle := d.service.Idle()
		var reason any
		switch {
		case ctx.Err() != nil:
			reason = context.Cause(ctx)
		case !d.lease.Intact():
			reason = "its home was deleted"
		case d.IdleExit > 0 && idle > d.IdleExit:
			reason = "it was idle"
		}
		if reason != nil {
			d.Logger.Info("stopping", "because", reason)
			return nil
		}
		if idle > restAfter && !rested {
			debug.FreeOSMemory()
		}
		rested = idle > restAfter
		d.Home.TrimLog()
		d.service.Report() // keeps its recent rates recent
		select {
		case err := <-d.bus.Failed():
			return err
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

func (d *daemon) close() error {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		for _, closePart := range slices.Backward(d.closers) {
			closePart()
		}
	}()
	select {
	case <-closed:
		return nil
	case <-time.After(stopWithin):
		return errors.New("gave up on a clean stop: a read or write is stuck")
	}
}
