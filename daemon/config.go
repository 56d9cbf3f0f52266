package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"time"

	"github.com/shardfeed/shardfeed/daemon/admin"
	"github.com/shardfeed/shardfeed/daemon/bus"
	"github.com/shardfeed/shardfeed/daemon/home"
	"github.com/shardfeed/shardfeed/daemon/wire"
)

// DefaultCacheSize sizes the cache from the free disk and the memory.
const DefaultCacheSize = -1

// MaxThreads is the most that Config.Threads may be.
const MaxThreads = 4096

// Config describes a daemon. Only Home is required.
type Config struct {
	Home home.Dir
	// Name tells the members of a cluster apart. Default: the host's name.
	Name string
	// Threads is how many samples are worked on at once. Default: GOMAXPROCS.
	Threads int

	// CacheDir defaults to "cache" in Home. CacheSize is in bytes: 0 caches nothing.
	CacheDir  string
	CacheSize int64

	// Roots, if any, are the only folders whose files are read.
	Roots []string
	// Group is a Unix group whose members may use the daemon. It needs Roots.
	Group string
	// Cluster is the daemon's place among others. Run fills in its name, token and logger.
	Cluster bus.Config
	// HTTP is where metrics, health and the dashboard are served.
	HTTP admin.Config

	// OnDemand marks a daemon that a client started. It gives way to one that is not.
	OnDemand bool
	// IdleExit, if positive, ends the daemon once it has served nobody for so long.
	IdleExit time.Duration
	// Settings, if set, is a config file that is saved once the daemon is ready, for clients to restart it with.
	Settings []byte

	Logger *slog.Logger
	// Ready, if set, is called once clients can connect.
	Ready func(wire.Address)
}

func (c *Config) complete() (err error) {
	if c.Threads < 0 || c.Threads > MaxThreads {
		return fmt.Errorf("--threads is %d: give 1 to %d, or 0 for one on each core", c.Threads, MaxThreads)
	}
	if c.Group != "" && len(c.Roots) == 0 {
		return errors.New("--group needs --root, or the group's members could read every file that the daemon's user can")
	}
	if c.HTTP.Pprof && c.HTTP.Addr == "" {
		return errors.New("--pprof needs --http, such as --http 9464")
	}
	for _, root := range c.Roots {
		// A missing one may be mounted later.
		if info, err := os.Stat(root); err == nil && !info.IsDir() {
			return fmt.Errorf("--root %s is not a folder", root)
		}
	}
	c.Threads = cmp.Or(c.Threads, runtime.GOMAXPROCS(0))
	c.CacheDir = cmp.Or(c.CacheDir, c.Home.Cache())
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.Name == "" {
		c.Name, err = os.Hostname()
	}
	return err
}
