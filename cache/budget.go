package cache

import (
	"math"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// entryOverhead is about what Badger adds to a value, in its log and its index together.
const entryOverhead = 112

// defaultBudget leaves half of the disk to others. A disk that is memory must also fit in that.
func defaultBudget(disk, memory int64, diskIsMemory bool) int64 {
	if diskIsMemory {
		return min(disk/2, resident(memory))
	}
	return disk / 2
}

// resident is how much of the cache can be expected to stay in the page cache.
func resident(memory int64) int64 { return memory / 3 * 2 }

func memoryLimit() int64 {
	limit := uint64(math.MaxInt64)
	for _, provider := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if n, err := provider(); err == nil && n > 0 {
			limit = min(limit, n)
		}
	}
	return int64(limit)
}

// reserve takes n bytes of the budget, evicting idle databases if it must.
func (s *Store) reserve(n int64) bool {
	for {
		used := s.used.Load()
		if used+n > s.budget {
			if !s.evictOldest() {
				return false
			}
		} else if s.used.CompareAndSwap(used, used+n) {
			return true
		}
	}
}

// hasRoom tells whether reserve(n) has a chance.
func (s *Store) hasRoom(n int64) bool {
	return n <= s.budget && (s.used.Load()+n <= s.budget || s.idle.Load() > 0)
}

// evictOldest deletes the database that has been idle for longest. Databases go whole because
// every epoch reads each value once: no choice of single values to keep is better than another.
func (s *Store) evictOldest() bool {
	if s.idle.Load() == 0 {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	db, _ := s.oldest(func(db *DB) bool { return db.refs == 0 })
	if db == nil {
		return false
	}
	s.log.Info("evicting an idle cache", "about", db.about, "bytes", db.current.Load().bytes.Load())
	s.evicted.Add(1)
	s.delete(db)
	return true
}
