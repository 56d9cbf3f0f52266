// Package coordinator makes the ranks of a job agree before they start, and keeps them informed while they run.
//
// There is no leader and nothing lasting. Each daemon tells the others which workers it holds at this moment, and
// judges a meeting from what it hears. A worker that has gone therefore counts for nothing, and a daemon that
// restarts has nothing to recover.
package coordinator

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// AutoRank asks the meeting to number a worker.
const AutoRank = -1

// Config connects a Coordinator to those of the other daemons.
type Config struct {
	Conn *nats.Conn
	// Prefix starts every subject.
	Prefix string
	// Daemon is this daemon's name, unique in the cluster.
	Daemon    string
	Clustered bool
	// Problems, if set, says what keeps this daemon from others. It helps to explain missing ranks.
	Problems func() []string
}

// Seat is a loader's place in a job.
type Seat struct {
	Job, Name string
	// Worker is a name that a loader keeps for life, so that asking again is not a second arrival.
	Worker          string
	Rank, WorldSize int
}

// Setting is something that every rank must have alike.
type Setting struct{ Name, Value string }

// Rows is a listing of samples.
type Rows interface {
	Len() int
	AppendKey(dst []byte, i int) []byte
	// RowHash covers all that Digest covers of one sample.
	RowHash(i int) uint64
	Digest() string
}

// Terms are what a loader reads, and how.
type Terms struct {
	Settings []Setting
	Rows     Rows
}

// pace holds the protocol's times.
type pace struct {
	// resend is the least interval at which a waiting daemon repeats itself. NATS may lose any message.
	resend time.Duration
	// forget is how long after a few missed repeats a silent daemon's workers stop counting.
	forget time.Duration
	// linger holds a seat between its meeting and its stream.
	linger time.Duration
	// settle is how long a difference must last, so that it is not one with a worker that has just died.
	settle time.Duration
	// alone and together are how long after the last arrival ranks that may never come are awaited.
	alone, together time.Duration
	// report is the interval of progress reports.
	report time.Duration
}

var normalPace = pace{
	resend: 250 * time.Millisecond, forget: time.Second, linger: 2 * time.Second, settle: 2500 * time.Millisecond,
	alone: 4 * time.Second, together: 10 * time.Second, report: time.Second,
}

// Coordinator is one daemon's part in all its jobs.
type Coordinator struct {
	cfg     Config
	pace    pace
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	subs    []*nats.Subscription
	board   board

	mu       sync.Mutex
	rooms    map[string]*room
	attached map[*Attachment]struct{}
}

// New starts a Coordinator.
func New(cfg Config) (*Coordinator, error) { return start(cfg, normalPace) }

func start(cfg Config, p pace) (*Coordinator, error) {
	c := &Coordinator{cfg: cfg, pace: p, rooms: map[string]*room{}, attached: map[*Attachment]struct{}{}}
	c.ctx, c.stop = context.WithCancel(context.Background())
	for subject, handle := range map[string]nats.MsgHandler{
		c.questionSubject(cfg.Daemon): c.answer,
		c.pollSubject():               func(*nats.Msg) { c.report(false) },
	} {
		sub, err := cfg.Conn.Subscribe(subject, handle)
		if err != nil {
			c.Close()
			return nil, fmt.Errorf("cannot start the coordinator: %w", err)
		}
		c.subs = append(c.subs, sub)
	}
	c.running.Go(c.keepReporting)
	return c, nil
}

// Close ends every meeting on this daemon with context.Canceled.
func (c *Coordinator) Close() {
	c.mu.Lock()
	c.stop()
	c.mu.Unlock()
	for _, sub := range c.subs {
		_ = sub.Unsubscribe() // It fails only once the connection has closed.
	}
	c.running.Wait()
	c.board.unwatch(0)
}

// send publishes without waiting or reporting. Whatever matters is sent again, or ends in a timeout that says so.
func (c *Coordinator) send(subject, reply string, message any) {
	data, _ := json.Marshal(message)
	_ = c.cfg.Conn.PublishMsg(&nats.Msg{Subject: subject, Reply: reply, Data: data})
}

// hash makes a subject token or a digest of any texts.
func hash(texts ...string) string {
	h := sha256.New()
	for _, text := range texts {
		_, _ = fmt.Fprintf(h, "%d:%s", len(text), text)
	}
	return hex.EncodeToString(h.Sum(nil)[:12])
}
