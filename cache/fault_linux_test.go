package cache

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.checks", "20") // Each check opens real databases.
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func scribble(margin int64) func(string, int64) error {
	return func(path string, size int64) error {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		for at := margin; at < min(size-margin, 1<<20) && err == nil; at += 1009 {
			_, err = f.WriteAt(bytes.Repeat([]byte{0xa5}, int(min(16, size-at))), at)
		}
		_ = f.Close()
		return err
	}
}

var damages = map[string]func(path string, size int64) error{
	"garbage":        scribble(0),
	"garbage inside": scribble(600),
	"halved":         func(path string, size int64) error { return os.Truncate(path, size/2) },
	"emptied":        func(path string, _ int64) error { return os.Truncate(path, 0) },
	"deleted":        func(path string, _ int64) error { return os.Remove(path) },
}

func damage(t *testing.T, s *Store, pattern string, how func(string, int64) error) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(s.root.path, "*", pattern))
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			_ = how(path, info.Size())
		}
	}
}

// recovers checks that db serves no wrong value, and ends up serving them all.
func recovers(t *testing.T, db *DB, n, size int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	await(ctx, func() bool {
		hits(t, db, 0, n, size)
		fill(t, db, 0, n, size)
		return hits(t, db, 0, n, size) == n
	})
	want(t, "recovered", ctx.Err(), nil)
}

func TestDamageBetweenRunsCostsOnlySpeed(t *testing.T) {
	for name, how := range damages {
		for _, pattern := range []string{"*", "000001.vlog", "*.sst", "MANIFEST"} {
			t.Run(name+" "+pattern, func(t *testing.T) {
				dir := t.TempDir()
				for run := range 3 {
					s := open(t, dir, 64<<20)
					db := s.Acquire("a", "")
					recovers(t, db, 30*min(run+1, 2), 3001)
					db.Release()
					want(t, "close", s.Close(), nil)
					if run == 1 {
						damage(t, s, pattern, how)
					}
				}
			})
		}
	}
}

func TestOneFlippedBitIsOneMiss(t *testing.T) {
	dir := t.TempDir()
	for run := range 4 {
		s := open(t, dir, 64<<20)
		db := s.Acquire("a", "")
		want(t, "hits", hits(t, db, 0, 10, 5000), []int{0, 10, 9, 10}[run])
		fill(t, db, 0, 10, 5000)
		db.Release()
		want(t, "close", s.Close(), nil)
		if run == 1 { // The first log is no longer the newest, which Badger checks itself.
			damage(t, s, "000001.vlog", func(path string, _ int64) error {
				log, _ := os.ReadFile(path)
				log[2000] ^= 1
				return os.WriteFile(path, log, 0o600)
			})
		}
	}
}

func TestDamageWhileRunningCostsOnlySpeed(t *testing.T) {
	run := func(name string, harm func(*testing.T, *Store)) {
		t.Run(name, func(t *testing.T) {
			s := open(t, t.TempDir(), 64<<20)
			db := s.Acquire("a", "")
			defer db.Release()
			fill(t, db, 0, 30, 3001)
			harm(t, s)
			fill(t, db, 30, 60, 3001)
			recovers(t, db, 60, 3001)
			if s.Stats().Damaged == 0 {
				t.Fatal("the damage went unnoticed")
			}
		})
	}
	for name, how := range damages {
		run(name, func(t *testing.T, s *Store) { damage(t, s, "*", how) })
	}
	run("journal emptied", func(t *testing.T, s *Store) { damage(t, s, "*.mem", damages["emptied"]) })
	run("folder deleted", func(t *testing.T, s *Store) { want(t, "remove", os.RemoveAll(filepath.Dir(s.root.path)), nil) })
}

func TestGarbageIsNoticedWithoutAnyWrite(t *testing.T) {
	s := open(t, t.TempDir(), 64<<20)
	db := s.Acquire("a", "")
	defer db.Release()
	fill(t, db, 0, 30, 3001)
	damage(t, s, "*.vlog", damages["garbage inside"])
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	await(ctx, func() bool { return s.Stats().Damaged > 0 })
	want(t, "hits", hits(t, db, 0, 30, 3001), 0)
}

func TestADatabaseThatKilledItsOpenerOrHasAnotherFormatIsDeleted(t *testing.T) {
	for file, text := range map[string]string{openingFile: "", labelFile: `{"format":0,"id":"a"}`} {
		dir := t.TempDir()
		s := open(t, dir, 64<<20)
		db := s.Acquire("a", "")
		fill(t, db, 0, 3, 100)
		db.Release()
		want(t, "close", s.Close(), nil)
		want(t, "write", os.WriteFile(filepath.Join(s.root.volumes()[0], file), []byte(text), 0o600), nil)
		s = open(t, dir, 64<<20)
		want(t, "close", s.Close(), nil)
		want(t, "folders", len(s.root.volumes()), 0)
	}
}

const childDir = "SHARDFEED_TEST_CACHE_DIR"

func child(t *testing.T, dir string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), childDir+"="+dir)
	return cmd
}

func TestFlushedValuesSurviveAKill(t *testing.T) {
	if dir := os.Getenv(childDir); dir != "" {
		db := open(t, dir, 64<<20).Acquire("a", "")
		fill(t, db, 0, 100, 3000)
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	dir := t.TempDir()
	want(t, "child", fmt.Sprint(child(t, dir).Run()), "signal: killed")
	s := open(t, dir, 64<<20)
	db := s.Acquire("a", "")
	defer db.Release()
	want(t, "hits", hits(t, db, 0, 100, 3000), 100)
	if used := s.Stats().Bytes; used > 320_000 {
		t.Fatalf("%d bytes counted", used)
	}
}

func TestAFullDiskCostsOnlySpeed(t *testing.T) {
	dir := os.Getenv(childDir)
	if dir == "" {
		cmd := child(t, t.TempDir())
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		out, err := cmd.CombinedOutput()
		if cmd.ProcessState == nil || bytes.Contains(out, []byte("--- SKIP")) {
			t.Skipf("cannot mount a small disk in a user namespace: %v %s", err, out)
		}
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	for _, megabytes := range []int{1, 8, 24} {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("size=%dm", megabytes)); err != nil {
			t.Skip(err)
		}
		const n, size = 300, 100_000
		s := open(t, dir, 1<<30)
		db := s.Acquire("a", "")
		fill(t, db, 0, n, size)
		kept := hits(t, db, 0, n, size)
		if kept == n || kept == 0 && megabytes > 1 {
			t.Fatalf("%d MiB kept %d values", megabytes, kept)
		}
		// Another program takes what is left, and the store closes and restarts on a full disk.
		filler := filepath.Join(dir, "filler")
		for range 2 {
			want(t, "filled", isFull(os.WriteFile(filler, make([]byte, megabytes<<20+1), 0o600)), true)
			db.current.Load().pausedUntil.Store(0)
			fill(t, db, n, n+5, size)
			want(t, "new values", hits(t, db, n, n+5, size), 0)
			db.Release()
			want(t, "close", s.Close(), nil)
			s = open(t, dir, 1<<30)
			db = s.Acquire("a", "")
		}
		want(t, "remove", os.Remove(filler), nil)
		want(t, "kept", hits(t, db, 0, n, size), kept)
		db.Release()
	}
}
