package shard

import (
	"cmp"
	"slices"
)

// Row is one row of a batch.
type Row struct {
	// Index is the sample's place in the listing.
	Index int
	// Copy numbers the repeats of a sample in a weighted epoch, from 0, so that each gets its own random draws.
	Copy int
	// Valid is false for padding.
	Valid bool

	place int32  // in the epoch's first line
	turn  uint64 // orders the rows of a batch
}

// Epoch is what is left of one epoch for one rank. It is safe for concurrent use.
//
// Its steps are numbered as in the whole epoch: they run from FirstStep to FirstStep + Steps - 1.
type Epoch struct {
	order  *Order
	number int
	rank   int

	before    []stretch // dealt in other shapes
	deal      deal
	dealStart int // the steps in before
	firstStep int
	endStep   int

	first     *line
	remainder *line // nil while before is empty
	rowKey    uint64
}

// Epoch continues from a state of this order, for a rank below its world size.
// If the state leaves no step for this order's shape, the result is the whole of the next epoch.
func (o *Order) Epoch(s State, rank int) *Epoch {
	e := &Epoch{order: o, number: s.epoch, rank: rank, before: s.done, rowKey: epochKey(tagRow, o.cfg.Seed, s.epoch)}
	shape := stretch{ranks: o.cfg.WorldSize, rows: o.cfg.BatchSize}
	if last := len(s.done) - 1; last >= 0 && o.sameShape(s.done[last], shape) {
		e.before, shape.steps = s.done[:last], s.done[last].steps
	}
	left := o.full.length
	for _, done := range e.before {
		left -= o.deal(left, done.ranks, done.rows).taken(done.steps)
		e.dealStart += done.steps
	}
	e.deal = o.keyedDeal(left, shape, s.epoch, len(e.before))
	e.firstStep, e.endStep = e.dealStart+shape.steps, e.dealStart+e.deal.steps(o.cfg.DropLast)
	if e.Steps() <= 0 {
		return o.Epoch(o.Start(s.epoch+1), rank)
	}
	if len(e.before) == 0 {
		e.first = o.firstLine(o.full, s.epoch)
		return e
	}
	e.first = o.firstLine(o.deal(o.full.length, e.before[0].ranks, e.before[0].rows), s.epoch)
	e.remainder = o.remainder(s.epoch, e.before)
	return e
}

// Number returns the epoch's number.
func (e *Epoch) Number() int { return e.number }

// FirstStep returns the number of batches that were done before this Epoch.
func (e *Epoch) FirstStep() int { return e.firstStep }

// Steps returns the number of batches left, which is at least 1.
func (e *Epoch) Steps() int { return e.endStep - e.firstStep }

// Rows returns the rank's rows in a step, reusing the memory of dst.
func (e *Epoch) Rows(step int, dst []Row) []Row {
	dst = slices.Grow(dst[:0], e.deal.rows)[:e.deal.rows]
	for i := range dst {
		place, valid := e.deal.place(step-e.dealStart, e.rank*e.deal.rows+i)
		dst[i] = Row{Valid: valid, place: int32(place)}
	}
	// A loop of its own lets the CPU overlap these reads, which mostly miss its cache.
	for i := range dst {
		row := &dst[i]
		place, _ := e.remainder.at(int(row.place))
		row.place = int32(place)
		row.Index, row.Copy = e.first.at(place)
	}
	if e.deal.shuffled {
		e.mixRows(dst)
	}
	if step == e.endStep-1 {
		return dst[:e.order.lastRows(e.deal)]
	}
	return dst
}

// mixRows puts valid rows first, and otherwise gives each lane a varying place in the batch.
func (e *Epoch) mixRows(rows []Row) {
	for i := range rows {
		row := &rows[i]
		row.turn = fold(e.rowKey, uint64(row.Copy)<<32|uint64(row.Index)) >> 1
		if !row.Valid {
			row.turn |= 1 << 63
		}
	}
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Compare(a.turn, b.turn) })
}

// State returns the position before the first step that is left.
func (e *Epoch) State() State { return e.After(e.firstStep - 1) }

// After returns the position after a step. After the last one, it is the start of the next epoch.
func (e *Epoch) After(step int) State {
	if step+1 >= e.endStep {
		return e.order.Start(e.number + 1)
	}
	s := e.order.Start(e.number)
	s.done = e.before
	if steps := step + 1 - e.dealStart; steps > 0 {
		s.done = append(slices.Clip(e.before), stretch{e.deal.ranks, e.deal.rows, steps})
	}
	return s
}

// StandIn returns the sample that lies attempt places after an unreadable row's own in the epoch's line, wrapping at
// its end. Attempts count from 1, and ok is false once the line has been gone round.
func (e *Epoch) StandIn(row Row, attempt int) (index int, ok bool) {
	length := e.order.full.length
	index, _ = e.first.at((int(row.place) + attempt) % length)
	return index, attempt < length
}
