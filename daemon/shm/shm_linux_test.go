package shm

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// offer serves a region at a path that is too long for a socket's address.
func offer(t *testing.T) (path string, o *Offer, gone <-chan struct{}) {
	path = filepath.Join(t.TempDir(), strings.Repeat("long", 40), "shm.sock")
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	server, err := Listen(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	region, err := Reserve(8192)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(region.Close)
	left := make(chan struct{})
	o = server.Offer(region, func() { close(left) })
	t.Cleanup(o.Withdraw)
	return path, o, left
}

func TestAWorkerSharesTheRegionAndItsLeavingIsNoticed(t *testing.T) {
	path, o, gone := offer(t)
	mine, socket, err := Claim(path, o.Ticket)
	if err != nil {
		t.Fatal(err)
	}
	defer mine.Close()
	o.region.Bytes[8191] = 7
	_ = socket.Close()
	<-gone
	if len(mine.Bytes) != 8192 || mine.Bytes[8191] != 7 {
		t.Error("the worker maps other memory")
	}
	if o.region.file.Truncate(0) == nil || o.region.file.Truncate(1<<20) == nil {
		t.Error("the region's size is not sealed")
	}
}

func TestATicketWorksOnce(t *testing.T) {
	path, o, _ := offer(t)
	withdrawn := o.server.Offer(o.region, func() {})
	withdrawn.Withdraw()
	for i, ticket := range []string{"", "a guess", strings.Repeat("x", 1000), withdrawn.Ticket, o.Ticket, o.Ticket} {
		region, socket, err := Claim(path, ticket)
		if (err == nil) != (i == 4) {
			t.Errorf("claim %d gave %v", i, err)
		}
		if err == nil {
			region.Close()
			defer socket.Close()
		}
	}
}

func TestReserveRefusesMoreThanIsFree(t *testing.T) {
	if _, err := Reserve(1 << 50); !errors.As(err, new(*NoRoomError)) {
		t.Errorf("got %v", err)
	}
}

func TestFreeMemoryIsTheLeastThatAnyLimitLeaves(t *testing.T) {
	const host = "MemTotal: 99 kB\nMemAvailable: 10 kB\n"
	for want, files := range map[int64]map[string]string{
		math.MaxInt64: {},
		10240:         {"proc/meminfo": host, "proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"},
		700: {
			"proc/meminfo": host, "proc/self/cgroup": "0::/job/step\n", "sys/fs/cgroup/job/step/memory.max": "5000\n",
			"sys/fs/cgroup/job/memory.max": "1000\n", "sys/fs/cgroup/job/memory.stat": "anon 200\nfile 600\nshmem 100\n",
		},
		1500: { // A container sees its own group at the top of the mount.
			"proc/meminfo": host, "proc/self/cgroup": "3:cpu,memory:/docker/1\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "2000\n", "sys/fs/cgroup/memory/memory.stat": "total_rss 500\n",
		},
	} {
		root := fstest.MapFS{}
		for name, content := range files {
			root[name] = &fstest.MapFile{Data: []byte(content)}
		}
		if got := freeMemory(root); got != want {
			t.Errorf("got %d, want %d for %v", got, want, files)
		}
	}
}
