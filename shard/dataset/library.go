package dataset

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

// linger keeps an unused table in memory, since a stream that seeks closes its listing and at once asks for it again.
const linger = 20 * time.Second

// Library opens listings, and shares scans and tables among its callers.
type Library struct {
	files *Files

	mu     sync.Mutex
	scans  map[scanKey]*scan
	held   map[string]*holding // by id
	closed bool
}

// holding counts the users of a source.
type holding struct {
	*source
	users int
	idle  *time.Timer
}

// NewLibrary returns an empty library.
func NewLibrary(env Env) *Library {
	if env.Logger == nil {
		env.Logger = slog.New(slog.DiscardHandler)
	}
	return &Library{files: &Files{env, newStores(env)}, scans: map[scanKey]*scan{}, held: map[string]*holding{}}
}

// Open returns a listing of cfg. With no id, the source is listed afresh. Otherwise the result is the listing that had
// that ID, from memory, from disk, or failing those from a scan that finds the same files.
// progress, which may be nil, is called on the caller's goroutine.
func (l *Library) Open(ctx context.Context, cfg Config, id string, progress func(doing string, done int64)) (*Listing, error) {
	if mix, ok := cfg.(*Mix); ok {
		return l.openMix(ctx, mix, id, progress)
	}
	return l.open(ctx, cfg, id, progress)
}

func (l *Library) open(ctx context.Context, cfg Config, id string, progress func(string, int64)) (*Listing, error) {
	settings, err := json.Marshal(cfg)
	if err != nil {
		return nil, &ConfigError{err}
	}
	key := scanKey{fmt.Sprintf("%T%s", cfg, settings), id}
	l.mu.Lock()
	if h := l.held[id]; h != nil && string(h.table.head.Config) == key.config {
		h.users++
		l.mu.Unlock()
		return l.lend(h), nil
	}
	s := l.join(key, cfg)
	l.mu.Unlock()
	h, err := l.await(ctx, s, progress)
	if errors.Is(err, storage.ErrOutside) {
		return nil, &ConfigError{err}
	} else if err != nil {
		return nil, err
	}
	return l.lend(h), nil
}

// fetch loads or lists a source.
func (l *Library) fetch(ctx context.Context, key scanKey, cfg Config, report func(string, int64)) (*source, error) {
	if key.id != "" {
		t, err := l.load(key, report)
		if err == nil {
			return newSource(ctx, cfg, t, key.id)
		}
		l.files.env.Logger.Info("listing a source again", "cause", err)
	}
	b := &Builder{Files: l.files, ctx: ctx, report: report}
	b.table = &Table{Files: l.files, head: header{Config: []byte(key.config), Exif: true}}
	if err := cfg.List(ctx, b); err != nil {
		return nil, err
	}
	t, err := b.finish()
	if err != nil {
		return nil, err
	}
	id, err := l.save(t, report)
	if err != nil {
		return nil, err
	}
	if key.id != "" && key.id != id {
		return nil, fmt.Errorf("the source of %s %w", t.path(0, -1), storage.ErrChanged)
	}
	return newSource(ctx, cfg, t, id)
}

// hold adds users to a source, or to its twin if that is in memory already. The caller has the lock.
func (l *Library) hold(s *source, users int) *holding {
	h := l.held[s.id]
	if h == nil {
		h = &holding{source: s}
		l.held[s.id] = h
	} else {
		go s.close()
	}
	h.users += users
	return h
}

func (l *Library) lend(h *holding) *Listing {
	return h.listing(sync.OnceFunc(func() { l.release(h) }))
}

func (l *Library) release(h *holding) {
	l.mu.Lock()
	h.users--
	if h.idle != nil {
		h.idle.Stop()
	}
	closed := l.closed
	if h.users == 0 && !closed {
		h.idle = time.AfterFunc(linger, func() { l.drop(h) })
	}
	l.mu.Unlock()
	if closed {
		l.drop(h)
	}
}

// drop forgets a source unless it is in use.
func (l *Library) drop(h *holding) {
	l.mu.Lock()
	unused := h.users == 0 && l.held[h.id] == h
	if unused {
		delete(l.held, h.id)
	}
	l.mu.Unlock()
	if unused {
		h.close()
	}
}

// Close frees the sources that are not in use, and the others as soon as their listings are closed.
func (l *Library) Close() {
	l.mu.Lock()
	l.closed = true
	all := slices.Collect(maps.Values(l.held))
	l.mu.Unlock()
	for _, h := range all {
		l.drop(h)
	}
}
