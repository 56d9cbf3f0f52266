//go:build linux

package cache

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"pgregory.net/rapid"
)

func key(i int) Key { return Key{Sample: [2]uint64{uint64(i), 7}, Field: uint32(i % 3)} }

func value(i, size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(i), byte(i >> 8), byte(i >> 16)}).Read(b)
	return b
}

func open(t testing.TB, dir string, budget int64) *Store {
	t.Helper()
	s, err := Open(Config{Dir: dir, Budget: budget})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// fill offers the values from..to-1 and returns how many were taken.
func fill(t testing.TB, db *DB, from, to, size int) (taken int) {
	for i := from; i < to; i++ {
		if db.PutWait(t.Context(), key(i), value(i, size)) {
			taken++
		}
	}
	db.Flush(t.Context())
	return taken
}

// hits counts the values from..to-1 that db has, and fails on a wrong one.
func hits(t testing.TB, db *DB, from, to, size int) (n int) {
	t.Helper()
	for i := from; i < to; i++ {
		err := guard(func() error {
			if got := db.Get(key(i)); got != nil {
				if !bytes.Equal(got, value(i, size)) {
					t.Fatalf("value %d is wrong", i)
				}
				n++
			}
			return nil
		})
		if err != nil {
			db.Discard()
		}
	}
	return n
}

func want[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func TestValuesOfEverySizeSurviveRestarts(t *testing.T) {
	for _, size := range []int{1, 100, 3072, 300_000} {
		dir := t.TempDir()
		for run := range 3 {
			s := open(t, dir, 1<<30)
			db := s.Acquire("a", "about a")
			want(t, "inherited", hits(t, db, 0, 60, size), 20*run)
			want(t, "has", db.Has(key(0)), run > 0)
			want(t, "taken", fill(t, db, 20*run, 20*run+20, size), 20)
			want(t, "hits", hits(t, db, 0, 60, size), 20*run+20)
			want(t, "entries", s.List()[0].Entries, int64(20*run+20))
			db.Release()
			want(t, "damaged", s.Stats().Damaged, 0)
			want(t, "close", s.Close(), nil)
		}
	}
}

// The table relies on this. A Badger that remapped its logs would fail here.
func TestViewsStayPutWhileLogsFillAndRotate(t *testing.T) {
	const size = 200_000
	s := open(t, t.TempDir(), 1<<20)
	db := s.Acquire("a", "")
	defer db.Release()
	// Hand the budget back as we go, to write many of the smallest logs.
	var views [][]byte
	for i := range 40 {
		want(t, "taken", fill(t, db, i, i+1, size), 1)
		s.used.Store(0)
		views = append(views, db.Get(key(i)))
	}
	v := db.current.Load()
	if logs := len(filesIn(v.dir, logSuffix)); logs < 5 {
		t.Fatalf("only %d logs", logs)
	}
	v.inherited = true
	for i, view := range views {
		want(t, "bytes", bytes.Equal(view, value(i, size)), true)
		want(t, "found", v.lookUp(key(i), func(now []byte, _ uint64) { want(t, "address", address(now), address(view)) }), true)
	}
	want(t, "damaged", s.Stats().Damaged, 0)
}

func TestAHitAllocatesNothing(t *testing.T) {
	db := open(t, t.TempDir(), 1<<30).Acquire("a", "")
	defer db.Release()
	fill(t, db, 0, 1, 10)
	want(t, "allocations", testing.AllocsPerRun(100, func() { _ = db.Get(key(0))[0] }), 0)
}

func TestTheTableAgreesWithAMapInAtMost100BytesAnEntry(t *testing.T) {
	var table table
	const n = 100_000
	for i := range n {
		table.settle(key(i), mapped(uintptr(4096+i), i%50+1), 0)
	}
	for i := range 2 * n {
		if s := table.find(key(i)); s == nil != (i >= n) || s != nil && s.addr.Load() != uintptr(4096+i) {
			t.Fatalf("entry %d is wrong", i)
		}
	}
	size := unsafe.Sizeof(table)
	for i := range table.slots {
		size += uintptr(len(*table.slots[i].Load())) * unsafe.Sizeof(slot{})
	}
	if size > 100*n {
		t.Fatalf("%d bytes an entry", size/n)
	}
}

func TestAValueIsVisibleFromItsPutOnwards(t *testing.T) {
	s := open(t, t.TempDir(), 1<<30)
	var workers sync.WaitGroup
	for w := range 8 {
		workers.Go(func() {
			db := s.Acquire("a", "")
			defer db.Release()
			for i := w * 250; i < w*250+500; i++ { // Neighbours overlap.
				if !db.Put(key(i), value(i, 500)) {
					t.Errorf("value %d was dropped", i)
				}
				for _, j := range []int{i, (i + w*250) / 2} {
					if !bytes.Equal(db.Get(key(j)), value(j, 500)) {
						t.Errorf("value %d is missing or wrong", j)
					}
				}
			}
			db.Flush(t.Context())
		})
	}
	workers.Wait()
	want(t, "entries", s.List()[0].Entries, 2250)
	want(t, "bytes", s.Stats().Bytes, 2250*(500+entryOverhead))
	want(t, "pending", s.Stats().Pending, 0)
}

func abouts(s *Store) string {
	var names []string
	for _, info := range s.List() {
		names = append(names, info.About)
	}
	return strings.Join(names, " ")
}

func TestAFullBudgetEvictsIdleDatabasesOldestFirstThenStopsAdmitting(t *testing.T) {
	const size = 10_000 - entryOverhead
	s := open(t, t.TempDir(), 500_000)
	for _, id := range []string{"old", "new"} {
		db := s.Acquire(id, id)
		fill(t, db, 0, 10, size)
		db.Release()
	}
	held, db := s.Acquire("held", "held"), s.Acquire("big", "big")
	defer held.Release()
	defer db.Release()
	fill(t, held, 0, 10, size)
	want(t, "taken", fill(t, db, 0, 25, size), 25)
	want(t, "left", abouts(s), "big held new")
	want(t, "taken", fill(t, db, 25, 100, size), 15)
	want(t, "left", abouts(s), "big held")
	want(t, "admits", db.Admits(), false)
	want(t, "hits", hits(t, db, 0, 100, size)+hits(t, held, 0, 10, size), 50)
	want(t, "bytes", s.Stats().Bytes, 500_000)
}

func TestNoBudgetOrAnOversizedValueStoresAndEvictsNothing(t *testing.T) {
	for _, budget := range []int64{0, 5000} {
		s := open(t, t.TempDir(), budget)
		db := s.Acquire("small", "small")
		taken := fill(t, db, 0, 1, 100)
		db.Release()
		db = s.Acquire("large", "large")
		want(t, "taken", fill(t, db, 0, 3, 6000), 0)
		db.Release()
		want(t, "databases", len(s.List()), taken)
		want(t, "folders", len(s.root.volumes()), int(budget/5000))
	}
}

func TestASmallerBudgetAppliesAtTheNextStart(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, 1<<30)
	for _, id := range []string{"old", "new"} {
		db := s.Acquire(id, id)
		fill(t, db, 0, 10, 10_000)
		db.Release()
	}
	want(t, "close", s.Close(), nil)
	want(t, "left", abouts(open(t, dir, 150_000)), "new")
}

// epochs reads the values from..to-1 as a job would, and returns the hits of the last pass.
func epochs(t *testing.T, s *Store, passes, from, to int) (n int) {
	db := s.Acquire("a", "")
	defer db.Release()
	for pass := range passes {
		n = 0
		for _, i := range rand.New(rand.NewPCG(uint64(pass), uint64(passes))).Perm(to - from) {
			if db.Get(key(from+i)) != nil {
				n++
			} else {
				db.PutWait(t.Context(), key(from+i), value(from+i, 1000-entryOverhead))
			}
		}
		db.Flush(t.Context())
	}
	return n
}

func TestStaleEntriesGiveWayButAPartialCacheStays(t *testing.T) {
	s := open(t, t.TempDir(), 500_000)
	want(t, "a shard of ten budgets", epochs(t, s, 3, 0, 5000), 500)
	want(t, "the same again", epochs(t, s, 1, 0, 5000), 500)
	want(t, "one long job on edited files", epochs(t, s, 4, 10_000, 10_450), 450)
	for range 2 {
		epochs(t, s, 1, 20_000, 20_400)
	}
	want(t, "short jobs on edited files", epochs(t, s, 1, 20_000, 20_400), 400)
	want(t, "damaged", s.Stats().Damaged, 0)
}

func TestRemoveWaitsForRunningJobs(t *testing.T) {
	s := open(t, t.TempDir(), 1<<30)
	db := s.Acquire("a", "")
	fill(t, db, 0, 10, 1000)
	want(t, "unknown id", errors.Is(s.Remove("a"), ErrNotFound), true)
	want(t, "remove", s.Remove(s.List()[0].ID), nil)
	want(t, "hits", hits(t, db, 0, 10, 1000), 10)
	db.Release()
	want(t, "close", s.Close(), nil)
	want(t, "folders", len(s.root.volumes()), 0)
	want(t, "bytes", s.Stats().Bytes, 0)
}

func TestStoresKeepToPrivateFoldersOfTheirOwn(t *testing.T) {
	dir := t.TempDir()
	foreign := filepath.Join(dir, volumePrefix+"notes")
	want(t, "mkdir", os.Mkdir(foreign, 0o755), nil)
	want(t, "link", os.Symlink(dir, filepath.Join(dir, rootPrefix+"0")), nil)
	a, b := open(t, dir, 0), open(t, dir, 0)
	want(t, "first", filepath.Base(a.Stats().Dir), rootPrefix+"1")
	want(t, "second", filepath.Base(b.Stats().Dir), rootPrefix+"2")
	want(t, "close", errors.Join(a.Close(), b.Close()), nil)
	_, err := os.Stat(foreign)
	want(t, "the other folder", err, nil)
	info, _ := os.Stat(a.Stats().Dir)
	want(t, "mode", info.Mode().Perm(), 0o700)
}

func TestWhatOutgrowsMemoryIsReadFromTheDisk(t *testing.T) {
	const count, size = 40, 300_001
	dir := t.TempDir()
	for range 2 {
		s := open(t, dir, 1<<30)
		s.memory, s.sizes = 6<<20, sizesFor(4<<20, 1<<30) // Room for 14 values, in the first of three logs.
		db := s.Acquire("a", "")
		if !db.Has(key(0)) {
			fill(t, db, 0, count, size)
		}
		var buf []byte
		for i := range count {
			want(t, "far", db.Far(key(i)), true)
			want(t, "right", bytes.Equal(db.Read(key(i), &buf), value(i, size)), true)
		}
		want(t, "a missing value", db.Far(key(count)) || db.Read(key(count), &buf) != nil, false)
		if near := hits(t, db, 0, count, size); near < 13 || near > 16 {
			t.Fatalf("%d values are near", near)
		}
		db.Release()
		want(t, "close", s.Close(), nil)
	}
}

func TestAnyHistoryKeepsTheBudgetAndTheBytes(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		dir, budget := t.TempDir(), rapid.Int64Range(0, 100_000).Draw(r, "budget")
		s := open(t, dir, budget)
		defer func() { _ = s.Close() }()
		for range rapid.IntRange(1, 3).Draw(r, "jobs") {
			size := rapid.SampledFrom([]int{1, 900, 20_000}).Draw(r, "size")
			db := s.Acquire(strconv.Itoa(size), "")
			from := rapid.IntRange(0, 20).Draw(r, "from")
			taken := fill(t, db, from, from+10, size)
			if got := hits(t, db, from, from+10, size); got < taken {
				r.Fatalf("%d values taken, %d found", taken, got)
			}
			if rapid.IntRange(0, 5).Draw(r, "discard") == 0 {
				db.Discard()
			}
			db.Release()
			var sum int64
			for _, info := range s.List() {
				sum += info.Bytes
			}
			// An index file's fixed part shows only after a restart.
			if used := s.Stats().Bytes; used != sum || used > budget+1000 {
				r.Fatalf("%d bytes used, %d listed, budget %d", used, sum, budget)
			}
			if rapid.Bool().Draw(r, "restart") {
				_ = s.Close()
				s = open(t, dir, budget)
			}
		}
	})
}

func BenchmarkHit(b *testing.B) {
	const n = 100_000
	db := open(b, b.TempDir(), 1<<30).Acquire("a", "")
	defer db.Release()
	fill(b, db, 0, n, 3072)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for i := rand.IntN(n); pb.Next(); i = (i + 7919) % n {
			if db.Get(key(i)) == nil {
				b.Error("miss")
			}
		}
	})
}

func BenchmarkFill(b *testing.B) {
	for _, size := range []int{3072, 500_000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			db := open(b, b.TempDir(), 1<<40).Acquire("a", "")
			defer db.Release()
			pixels := value(0, size)
			b.SetBytes(int64(size))
			b.ResetTimer()
			for i := range b.N {
				db.PutWait(b.Context(), key(i), pixels)
			}
			db.Flush(b.Context())
			b.StopTimer()
		})
	}
}
