//go:build !linux

package shm

import (
	"os"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"golang.org/x/sys/unix"
)

// Supported says whether regions can be shared on this system.
const Supported = false

// Reserve makes a private region, for the nats transport.
func Reserve(size int) (*Region, error) {
	if total, err := memlimit.FromSystem(); err == nil && uint64(size) > total {
		return nil, &NoRoomError{Want: uint64(size), Free: total}
	}
	bytes, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	return &Region{Bytes: bytes}, nil
}
