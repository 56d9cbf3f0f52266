package storage

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// readFlags never wait for a pipe's writer, whatever has taken a file's place.
const readFlags = unix.O_RDONLY | unix.O_CLOEXEC | unix.O_NONBLOCK | unix.O_NOCTTY

// Local is the file system.
type Local struct {
	roots  []string
	inodes sync.Map // device → whether its inode numbers last
}

// NewLocal returns the file system, confined to roots if there are any.
func NewLocal(roots []string) *Local { return &Local{roots: roots} }

// Stat implements Store.
func (l *Local) Stat(ctx context.Context, path string) (Info, error) {
	var st unix.Stat_t
	if err := Retry(ctx, passing, func() error { return l.stat(path, &st) }); err != nil {
		return Info{}, named("find", path, err)
	}
	return l.describe(&st, path, ""), nil
}

// describe turns the status of dir/name into its identity.
func (l *Local) describe(st *unix.Stat_t, dir, name string) Info {
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return Info{Type: Folder}
	case unix.S_IFREG:
	default:
		return Info{Type: Special}
	}
	var stamp [24]byte
	binary.LittleEndian.PutUint64(stamp[0:], uint64(st.Mtim.Nano()))
	binary.LittleEndian.PutUint64(stamp[8:], uint64(st.Ctim.Nano()))
	// Files written within one clock tick share their times, so only the inode shows that two were swapped.
	lasting, known := l.inodes.Load(st.Dev)
	if !known {
		lasting, _ = l.inodes.LoadOrStore(st.Dev, inodesLast(Join(dir, name)))
	}
	if lasting == true {
		binary.LittleEndian.PutUint64(stamp[16:], st.Ino)
	}
	return Info{Size: st.Size, Version: xxh3.Hash(stamp[:])}
}

// ReadAt implements Store.
func (l *Local) ReadAt(ctx context.Context, path string, want Info, dst []byte, offset int64) error {
	return named("read", path, Retry(ctx, passing, func() error {
		fd, err := l.openListed(path, want)
		if err != nil {
			return err
		}
		return errors.Join(l.fill(fd, path, want, dst, offset), unix.Close(fd))
	}))
}

// openListed opens a file that a listing saw.
func (l *Local) openListed(path string, want Info) (int, error) {
	fd, err := l.open(path, readFlags)
	var st unix.Stat_t
	switch {
	case gone(err):
		return -1, Changed(path)
	case errors.Is(err, unix.EACCES) && l.stat(path, &st) == nil:
		if l.describe(&st, path, "") != want {
			return -1, Changed(path)
		}
		// Expired credentials also give EACCES; only the file's own mode makes it a bad sample.
		if st.Mode&0o444 != 0o444 {
			return -1, sample.Badf("permission denied")
		}
	}
	return fd, err
}

// fill reads, then checks the identity, so that a write during the read shows too.
func (l *Local) fill(fd int, path string, want Info, dst []byte, offset int64) error {
	var failure error
	for len(dst) > 0 && failure == nil {
		switch n, err := unix.Pread(fd, dst, offset); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			failure = err
		case n == 0:
			failure = io.ErrUnexpectedEOF
		default:
			dst, offset = dst[n:], offset+int64(n)
		}
	}
	if err := l.check(fd, path, want); err != nil {
		return err
	}
	return failure
}

func (l *Local) check(fd int, path string, want Info) error {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	if l.describe(&st, path, "") != want {
		return Changed(path)
	}
	return nil
}

// Open implements Store. The result is a *LocalFile.
func (l *Local) Open(ctx context.Context, path string, want Info) (File, error) {
	var fd int
	err := Retry(ctx, passing, func() (err error) {
		if fd, err = l.openListed(path, want); err != nil {
			return err
		}
		if err = l.check(fd, path, want); err != nil {
			_ = unix.Close(fd)
		}
		return err
	})
	if err != nil {
		return nil, named("open", path, err)
	}
	return &LocalFile{OS: os.NewFile(uintptr(fd), path), fd: fd, ctx: ctx, local: l, want: want}, nil
}

// LocalFile is an open file of the file system.
type LocalFile struct {
	// OS is for handing the file to a program. What is read through it needs a Check afterwards.
	OS *os.File

	ctx      context.Context
	local    *Local
	want     Info
	fd       int
	position int64
}

// Check returns Changed if the file has been written to since it was listed.
func (f *LocalFile) Check() error {
	return named("read", f.OS.Name(), f.local.check(f.fd, f.OS.Name(), f.want))
}

// ReadAt implements io.ReaderAt.
func (f *LocalFile) ReadAt(dst []byte, offset int64) (int, error) {
	if f.ctx.Err() != nil {
		return 0, context.Cause(f.ctx)
	}
	n := int(max(0, min(int64(len(dst)), f.want.Size-offset)))
	path := f.OS.Name()
	if err := Retry(f.ctx, passing, func() error { return f.local.fill(f.fd, path, f.want, dst[:n], offset) }); err != nil {
		return 0, named("read", path, err)
	}
	if n < len(dst) {
		return n, io.EOF
	}
	return n, nil
}

func (f *LocalFile) Read(dst []byte) (int, error) {
	n, err := f.ReadAt(dst, f.position)
	f.position += int64(n)
	return n, err
}

// Close implements io.Closer.
func (f *LocalFile) Close() error { return f.OS.Close() }

// named adds the path to the errors that lack it.
func named(op, path string, err error) error {
	if err == nil || errors.Is(err, ErrChanged) || errors.Is(err, ErrOutside) || sample.IsBad(err) {
		return err
	}
	if errors.Is(err, unix.ENOTDIR) {
		err = errors.Join(err, fs.ErrNotExist)
	}
	return &fs.PathError{Op: "cannot " + op, Path: path, Err: err}
}

func gone(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) }

// passing reports whether trying again may cure err.
func passing(err error) bool {
	switch errno, _ := errors.AsType[unix.Errno](err); errno {
	case unix.EIO, unix.ESTALE, unix.EINTR, unix.EAGAIN, unix.EBUSY, unix.ETIMEDOUT, unix.ENOMEM, unix.ENOBUFS, unix.EMFILE,
		unix.ENFILE, unix.ENOTCONN, unix.ECONNRESET, unix.ECONNABORTED, unix.EHOSTDOWN, unix.EHOSTUNREACH, unix.ENETUNREACH:
		return true
	default:
		return false
	}
}
