package shm

import (
	"errors"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Supported says whether regions can be shared on this system.
const Supported = true

// headroom is left free, for the daemon's own work on the batches.
const headroom = 64 << 20

// arriving counts the bytes of regions that were granted and that the kernel's figures may not show yet.
var arriving atomic.Int64

// Reserve makes a region whose pages all exist, so that writing to it later cannot run out of memory.
// It returns a *NoRoomError where the kernel would answer by killing a process.
func Reserve(size int) (*Region, error) {
	others := arriving.Add(int64(size)) - int64(size)
	defer arriving.Add(-int64(size))
	if free := max(0, freeMemory(os.DirFS("/"))-others-headroom); int64(size) > free {
		return nil, &NoRoomError{Want: uint64(size), Free: uint64(free)}
	}
	fd, err := unix.MemfdCreate("shardfeed-slots", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	r := &Region{file: os.NewFile(uintptr(fd), "slots")}
	if err := r.populate(fd, size); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Region) populate(fd, size int) (err error) {
	if err = r.file.Truncate(int64(size)); err != nil {
		return err
	}
	const seals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL
	if _, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, seals); err != nil {
		return os.NewSyscallError("sealing a memfd", err)
	}
	if r.Bytes, err = mapFile(fd, size); err != nil {
		return err
	}
	_ = unix.Madvise(r.Bytes, unix.MADV_HUGEPAGE) // a wish, which the host's settings may deny
	err = unix.Madvise(r.Bytes, unix.MADV_POPULATE_WRITE)
	if errors.Is(err, unix.EINVAL) { // before Linux 5.14
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			err = unix.Fallocate(fd, 0, 0, int64(size))
		}
	}
	return os.NewSyscallError("reserving memory", err)
}
