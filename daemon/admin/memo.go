package admin

import (
	"context"
	"sync"
	"time"
)

// memo shares one load among all who ask while it runs, or within age of its end. A load that hangs holds one
// goroutine, however many callers give up on it.
type memo[T any] struct {
	age  time.Duration
	load func(context.Context) T

	mu   sync.Mutex
	last *loading[T]
}

type loading[T any] struct {
	done  chan struct{}
	value T
	ended time.Time // under the memo's lock
}

func (m *memo[T]) get(ctx context.Context) (value T, ok bool) {
	l := m.current()
	select {
	case <-l.done:
		return l.value, true
	case <-ctx.Done():
		return value, false
	}
}

func (m *memo[T]) current() *loading[T] {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.last != nil && (m.last.ended.IsZero() || time.Since(m.last.ended) < m.age) {
		return m.last
	}
	l := &loading[T]{done: make(chan struct{})}
	m.last = l
	go func() {
		defer close(l.done)
		l.value = m.load(context.Background())
		m.mu.Lock()
		defer m.mu.Unlock()
		l.ended = time.Now()
	}()
	return l
}
