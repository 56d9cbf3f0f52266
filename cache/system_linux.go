package cache

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const viewsAreStable = true

// diskSpace returns -1 for a folder that is gone.
func diskSpace(dir string) (free, total int64) {
	var fs unix.Statfs_t
	if unix.Statfs(dir, &fs) != nil {
		return -1, -1
	}
	return int64(fs.Bavail) * fs.Bsize, int64(fs.Blocks) * fs.Bsize
}

// allocate gives a range of file its blocks. Where the file system cannot, the margin must do.
func allocate(file *os.File, offset, n int64) error {
	for {
		switch err := unix.Fallocate(int(file.Fd()), 0, offset, n); {
		case errors.Is(err, unix.EOPNOTSUPP):
			return nil
		case !errors.Is(err, unix.EINTR):
			return err
		}
	}
}

func startWriteback(file *os.File, from, to int64) {
	if to > from {
		_ = unix.SyncFileRange(int(file.Fd()), from, to-from, unix.SYNC_FILE_RANGE_WRITE)
	}
}

// logMappings finds Badger's mappings of the logs in dir, by file name.
func logMappings(dir string) map[string][]byte {
	maps, _ := os.ReadFile("/proc/self/maps")
	found := map[string][]byte{}
	for line := range strings.Lines(string(maps)) {
		_, name, ok := strings.Cut(strings.TrimSpace(line), "/"+filepath.Base(dir)+"/")
		if !ok || !strings.HasSuffix(name, logSuffix) {
			continue
		}
		span, _, _ := strings.Cut(line, " ")
		from, to, _ := strings.Cut(span, "-")
		start, _ := strconv.ParseUint(from, 16, 64)
		end, _ := strconv.ParseUint(to, 16, 64)
		found[name] = mapped(uintptr(start), int(end-start))
	}
	return found
}

// The advice below only saves time, so a kernel that refuses it is no error.

func useHugePages(mapping []byte, on bool) {
	advice := unix.MADV_NOHUGEPAGE
	if on {
		advice = unix.MADV_HUGEPAGE
	}
	_ = unix.Madvise(mapping, advice)
}

// populate maps a value in one call, if it is larger than what one fault maps anyway.
func populate(view []byte) {
	if len(view) > 64<<10 {
		_ = unix.Madvise(wholePages(view), unix.MADV_POPULATE_READ)
	}
}

func readAhead(view []byte) {
	const step = 128 << 10 // The kernel cuts a request to the device's read-ahead, which is often this.
	for pages := wholePages(view); len(pages) > 0; pages = pages[min(step, len(pages)):] {
		_ = unix.Madvise(pages[:min(step, len(pages))], unix.MADV_WILLNEED)
	}
}

func wholePages(view []byte) []byte {
	before := address(view) % uintptr(os.Getpagesize())
	return mapped(address(view)-before, len(view)+int(before))
}
