package cache

import (
	"bytes"
	"math/rand/v2"
	"testing"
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
