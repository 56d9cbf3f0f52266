package cache

import "sync/atomic"

// use watches how much of a volume its jobs read, to tell when it is mostly made of entries that
// nobody will ask for again: those of edited files, or of a shard that moved to another host.
// A round lasts from the database's first Acquire to its last Release.
type use struct {
	round atomic.Uint32 // Read by every hit; the counters keep off its cache line.
	_     [cacheLine]byte

	seen    atomic.Int64 // Distinct entries read or written in this round.
	starved atomic.Int64 // Misses in this round that the budget had no room for.
	drought atomic.Int64 // Those of them since seen last grew.
}

func (u *use) restart() {
	u.round.Add(1)
	u.seen.Store(0)
	u.starved.Store(0)
	u.drought.Store(0)
}

func (u *use) see(n int64) {
	u.seen.Add(n)
	u.drought.Store(0)
}

// starve counts a miss without room and tells whether starting afresh now would pay. A shard far
// larger than the budget also misses a lot, but it keeps finding entries until it has seen them all.
func (u *use) starve(entries int64) bool {
	u.starved.Add(1)
	return u.drought.Add(1) > max(entries, minDrought) && u.seen.Load() < entries/2
}

// minDrought keeps a run of bad luck from emptying a cache of a few entries.
const minDrought = 256

// wasMostlyStale judges a finished round, which may have been too short for starve to decide.
func (u *use) wasMostlyStale(entries int64) bool {
	return u.starved.Load() >= entries/2 && u.seen.Load() < entries/2
}
