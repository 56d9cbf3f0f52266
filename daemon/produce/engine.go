// Package produce turns an order, a source, a plan and the cache into batches. It knows nothing of how they travel.
//
// An Engine owns the cores. A Feed is one spec on one listing, and a Cursor is one rank's endless run through it.
// Rows whose values are cached are drawn straight into their slot, a few at a time. Any other row gets a goroutine that
// reads without holding a core, builds exactly the values that the cache would have held, and draws from those.
package produce

import (
	"log/slog"
	"runtime"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/shardfeed/shardfeed/cache"
	"github.com/shardfeed/shardfeed/shard"
	"github.com/shardfeed/shardfeed/shard/dataset"
)

// Config is what an Engine works with.
type Config struct {
	Cache   *cache.Store
	Library *dataset.Library
	// Threads is how many cores decode and draw at once. Zero means all.
	Threads int
	Logger  *slog.Logger
}

// Engine produces the batches of every stream of a daemon. It is safe for concurrent use.
type Engine struct {
	Config
	idle     chan *worker  // first come, first served
	videos   chan struct{} // one for each running video decoder
	disk     chan struct{} // one for each read of a far value
	router   router
	building singleflight.Group // so that jobs which miss the same value decode it once
	buffers  sync.Pool          // *[]byte, for files on their way to a decoder, and for far values
	lines    shard.Lines
	feeds    shelf
	counters counters
}

// New returns an Engine. It starts no goroutine.
func New(cfg Config) *Engine {
	if cfg.Threads <= 0 {
		cfg.Threads = runtime.GOMAXPROCS(0)
	}
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	e := &Engine{Config: cfg, idle: make(chan *worker, cfg.Threads), videos: make(chan struct{}, cfg.Threads)}
	e.disk = make(chan struct{}, max(16, cfg.Threads))
	e.buffers.New = func() any { return new([]byte) }
	for range cfg.Threads {
		e.idle <- newWorker()
	}
	return e
}

// Close frees the Engine. Its cursors and feeds must have been closed.
func (e *Engine) Close() {
	e.feeds.clear()
	for range e.Threads {
		(<-e.idle).Close()
	}
}
