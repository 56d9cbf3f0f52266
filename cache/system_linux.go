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

func inMemory(dir string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(dir, &fs) == nil && fs.Type == unix.TMPFS_MAGIC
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

// startWriteback first unmaps the range in one go, or the kernel would interrupt every core to write-protect each page.
// Mapped again for reading, it can have large pages, which written mappings do not get.
func startWriteback(file *os.File, mapping []byte, from, to int64) {
	_ = unix.Madvise(mapping[from:to], unix.MADV_DONTNEED)
	_ = unix.SyncFileRange(int(file.Fd()), from, to-from, unix.SYNC_FILE_RANGE_WRITE)
	populate(mapping[from:to])
}

// flush returns once the disk has made a mapping's bytes durable. One that has since been unmapped is only an error.
func flush(mapping []byte) { _ = unix.Msync(mapping, unix.MS_SYNC) }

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
	if on {
		_ = unix.Madvise(mapping, unix.MADV_HUGEPAGE)
		return
	}
	_ = unix.Madvise(mapping, unix.MADV_NOHUGEPAGE)
	_ = unix.Madvise(mapping, unix.MADV_RANDOM)
}

// populate maps a value in one call, if it is larger than what one fault maps anyway.
func populate(view []byte) {
	if len(view) > 64<<10 {
		_ = unix.Madvise(wholePages(view), unix.MADV_POPULATE_READ)
	}
}

// evict writes out a range of a mapped file and frees its memory.
func evict(file *os.File, mapping []byte, from, to int64) {
	const wait = unix.SYNC_FILE_RANGE_WAIT_BEFORE | unix.SYNC_FILE_RANGE_WRITE | unix.SYNC_FILE_RANGE_WAIT_AFTER
	_ = unix.SyncFileRange(int(file.Fd()), from, to-from, wait)
	_ = unix.Madvise(mapping[from:to], unix.MADV_DONTNEED)
	_ = unix.Fadvise(int(file.Fd()), from, to-from, unix.FADV_DONTNEED)
}

// openUncached opens a file for reading around the page cache, where the file system allows that.
func openUncached(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECT, 0)
	if errors.Is(err, unix.EINVAL) {
		return os.Open(path)
	}
	return file, err
}

func wholePages(view []byte) []byte {
	before := address(view) % uintptr(os.Getpagesize())
	return mapped(address(view)-before, len(view)+int(before))
}
