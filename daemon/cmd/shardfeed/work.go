package main

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"strings"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"

	"github.com/shardfeed/shardfeed/daemon"
	"github.com/shardfeed/shardfeed/ops/kernel/cpu"
)

// spareProcs lets messages and gossip run while every worker thread is in a kernel, which Go cannot preempt.
const spareProcs = 2

// workFlags say what a daemon may use of its host.
type workFlags struct {
	CacheDir  string `help:"Folder for the cache, on a local disk. Default: cache in home." type:"path" placeholder:"DIR"`
	CacheSize string `help:"Most that the cache may hold, such as 200GB. 0 caches nothing. Default: from free disk and memory." placeholder:"SIZE"`
	Threads   int    `help:"Samples to work on at once. Default: one for each core." placeholder:"N"`
	CPU       string `help:"Force the generic, avx2, avx512 or neon kernels. All give the same bytes." placeholder:"KERNELS"`
}

// apply sets up this process to run a daemon, and returns that daemon's Config.
func (f *workFlags) apply() (daemon.Config, error) {
	cfg := daemon.Config{CacheDir: f.CacheDir, CacheSize: daemon.DefaultCacheSize, Threads: cmp.Or(f.Threads, runtime.GOMAXPROCS(0))}
	if f.CacheSize != "" {
		size, err := humanize.ParseBytes(f.CacheSize)
		if err != nil || size > math.MaxInt64 || strings.Contains(f.CacheSize, ",") { // 1,5GB would be read as 15GB
			return cfg, fmt.Errorf("--cache-size is %q: give bytes, or a size such as 500MB, 1.5TB or 64GiB", f.CacheSize)
		}
		cfg.CacheSize = int64(size)
	}
	if f.CPU != "" {
		if err := cpu.Use(strings.ToLower(f.CPU)); err != nil {
			return cfg, err
		}
	}
	runtime.GOMAXPROCS(min(max(cfg.Threads, 1), daemon.MaxThreads) + spareProcs)
	_, _ = memlimit.Set() // Without a cgroup there is no limit to keep.
	return cfg, nil
}
