// Package shm holds batch slots in memory that a daemon shares with one worker.
//
// A region is a sealed memfd, handed over a Unix socket. It has no name in any file system, so it cannot outlive the
// processes that map it, and a worker cannot shrink it under the daemon.
package shm

import (
	"fmt"
	"os"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

// Region is a mapping outside Go's heap.
type Region struct {
	Bytes []byte
	file  *os.File // nil if the region cannot be offered
}

// Close unmaps the region. Other processes keep their mappings.
func (r *Region) Close() {
	_ = unix.Munmap(r.Bytes) // fails only for a range that is not mapped
	if r.file != nil {
		_ = r.file.Close()
	}
}

// NoRoomError says that a region does not fit in the memory that is left.
type NoRoomError struct{ Want, Free uint64 }

func (e *NoRoomError) Error() string {
	return fmt.Sprintf("%s of memory is needed and %s is free", humanize.IBytes(e.Want), humanize.IBytes(e.Free))
}

func mapFile(fd, size int) ([]byte, error) {
	bytes, err := unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return bytes, os.NewSyscallError("mmap", err)
}
