package produce

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardfeed/shardfeed/ops"
)

// worker is the right to use one core, with the memory that goes with it.
type worker struct {
	*ops.Scratch
	row  [][]byte
	text []string
	job  *job // for rows that are drawn without leaving the core
}

func newWorker() *worker { return &worker{Scratch: ops.NewScratch(), job: new(job)} }

// crew is the goroutines that work for one cursor, or on one warming.
//
// However many they are, at most Threads of them queue for the engine's workers, so busy crews share the cores evenly.
// Only a goroutine that holds a worker touches a slot, and none holds one while it waits for a source. So a crew can be
// dismissed, and its slots freed, even while a read hangs.
type crew struct {
	engine  *Engine
	ctx     context.Context
	cancel  context.CancelFunc
	queuing chan struct{}
	running sync.WaitGroup
	done    atomic.Int64 // grows with any progress
}

func (e *Engine) newCrew(ctx context.Context) *crew {
	c := &crew{engine: e, queuing: make(chan struct{}, e.Threads)}
	c.ctx, c.cancel = context.WithCancel(ctx)
	return c
}

// enter takes a place in a semaphore, unless the crew is dismissed first.
func (c *crew) enter(places chan<- struct{}) bool {
	select {
	case places <- struct{}{}:
		return true
	case <-c.ctx.Done():
		return false
	}
}

// stuckAfter is how long dismiss waits for reads.
const stuckAfter = time.Second

// dismiss returns once no goroutine holds a worker or can get one. It calls after when the last of them has ended.
func (c *crew) dismiss(after func()) {
	c.cancel()
	for range cap(c.queuing) {
		c.queuing <- struct{}{}
	}
	ended := make(chan struct{})
	go func() {
		c.running.Wait()
		after()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(stuckAfter):
	}
}

// turn is one goroutine's hold on a worker.
type turn struct {
	*crew
	*worker // nil unless held
}

// hold gets a worker if the turn has none.
func (t *turn) hold() error {
	if t.worker != nil {
		return nil
	}
	if !t.enter(t.queuing) {
		return t.ctx.Err()
	}
	select {
	case t.worker = <-t.engine.idle:
	case <-t.ctx.Done():
		<-t.queuing
	}
	err := t.ctx.Err()
	if err != nil {
		t.yield()
	}
	return err
}

// yield gives back the worker if the turn has one.
func (t *turn) yield() {
	if t.worker != nil {
		t.engine.idle <- t.worker
		t.worker = nil
		<-t.queuing
	}
}
