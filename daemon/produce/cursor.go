package produce

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"

	"github.com/shardfeed/shardfeed/daemon/wire"
	"github.com/shardfeed/shardfeed/shard"
)

// Cursor makes one rank's batches, in order and from epoch to epoch, into slots that its caller provides.
type Cursor struct {
	*supply
	order  *shard.Order
	rank   int
	maxBad int
	start  json.RawMessage
	shard  func() []int32

	// next is the position of the batch that Fill will start next.
	next atomic.Pointer[position]
	// Only the waits, which run one at a time, use these.
	badEpoch, badSoFar int

	fetching    chan struct{} // one for each row that is being completed from the source
	filling     sync.Once
	unfinished  atomic.Int64 // batches that are started and not ready
	hits        atomic.Int64
	misses      atomic.Int64
	weighed     atomic.Int64
	sampleBytes atomic.Int64 // a running mean of what one sample takes in the cache

	mu      sync.Mutex
	queue   []*batch // with rows that nobody has claimed
	runners int
}

type position struct {
	epoch *shard.Epoch
	step  int
}

func (p *position) last() bool { return p.step == p.epoch.FirstStep()+p.epoch.Steps()-1 }

// Start returns a cursor at a position, where the rank has already met badSoFar unreadable samples in that epoch.
func (f *Feed) Start(rank, worldSize int, p wire.Position, badSoFar int) (*Cursor, error) {
	order, state, err := f.place(worldSize, p)
	if err != nil {
		return nil, err
	}
	if err := checkRank(rank, worldSize); err != nil {
		return nil, err
	}
	epoch := order.Epoch(state, rank)
	c := &Cursor{
		supply: f.newSupply(context.Background()), order: order, rank: rank, maxBad: order.DefaultMaxBad(rank),
		start: epoch.State().AppendJSON(nil), shard: sync.OnceValue(func() []int32 { return order.Shard(rank) }),
		badEpoch: state.Epoch(), badSoFar: badSoFar,
	}
	if f.spec.MaxBad != nil {
		c.maxBad = *f.spec.MaxBad
	}
	c.fetching = make(chan struct{}, c.width())
	c.next.Store(&position{epoch, epoch.FirstStep()})
	return c, nil
}

// State returns the position of the first batch.
func (c *Cursor) State() json.RawMessage { return c.start }

// Done grows with any progress.
func (c *Cursor) Done() int64 { return c.crew.done.Load() }

// Close makes a blocked wait return. Afterwards nothing writes to any slot.
func (c *Cursor) Close() { c.close() }

// Stats returns the cursor's totals so far.
func (c *Cursor) Stats() CursorStats {
	samples := len(c.shard())
	return CursorStats{c.hits.Load(), c.misses.Load(), samples, int64(samples) * c.sampleBytes.Load()}
}

// Fill starts the next batch and returns at once. Fill is for one goroutine, and so are the waits, in order.
func (c *Cursor) Fill(slot []byte) (wait func() (wire.Batch, error)) {
	at := c.next.Load()
	if at.step == at.epoch.FirstStep()+at.epoch.Steps() {
		epoch := c.order.Epoch(at.epoch.After(at.step-1), c.rank)
		at = &position{epoch, epoch.FirstStep()}
	}
	c.next.Store(&position{at.epoch, at.step + 1})

	b := &batch{slot: slot, epoch: at.epoch, step: at.step, rows: at.epoch.Rows(at.step, nil), done: make(chan struct{})}
	b.left.Store(int64(len(b.rows)))
	for k, out := range c.plan.Outputs() {
		if out.Text {
			b.text = append(b.text, make([][]string, k+1-len(b.text))...)
			b.text[k] = make([]string, len(b.rows))
		}
	}
	c.unfinished.Add(1)
	c.enqueue(b)
	return func() (wire.Batch, error) {
		select {
		case <-b.done:
		case <-c.crew.ctx.Done():
		}
		c.unfinished.Add(-1)
		if err := c.crew.ctx.Err(); err != nil {
			return wire.Batch{}, classify(err)
		}
		return c.announce(b, at.last())
	}
}

func (c *Cursor) announce(b *batch, last bool) (wire.Batch, error) {
	if c.badEpoch != b.epoch.Number() {
		c.badEpoch, c.badSoFar = b.epoch.Number(), 0
	}
	bad, err := b.outcome()
	if c.badSoFar+len(bad) > c.maxBad && len(bad) > 0 {
		over := bad[max(0, c.maxBad-c.badSoFar)]
		return wire.Batch{}, wire.Errorf(wire.DataError, "%s is unreadable: %s. Rank %d has now met more unreadable samples in "+
			"epoch %d than max_bad, which is %d; mend or remove them (`shardfeed inspect --check` lists them all), or raise max_bad",
			over.Path, over.Reason, c.rank, c.badEpoch, c.maxBad)
	}
	if err != nil {
		return wire.Batch{}, classify(err)
	}
	c.badSoFar += len(bad)
	c.engine.counters.batches.Add(1)
	out := wire.Batch{
		Rows: len(b.rows), Epoch: b.epoch.Number(), Step: b.step, Last: last,
		State: b.epoch.After(b.step).AppendJSON(nil), Bad: bad, BadSoFar: c.badSoFar,
	}
	for k, column := range b.text {
		if column != nil {
			if out.Text == nil {
				out.Text = map[string][]string{}
			}
			out.Text[c.plan.Outputs()[k].Name] = column
		}
	}
	return out, nil
}
