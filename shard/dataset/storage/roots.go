package storage

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// open opens path if the roots allow it.
func (l *Local) open(path string, flags int) (int, error) {
	if len(l.roots) == 0 {
		return unix.Open(path, flags, 0)
	}
	pinned, err := l.pin(path)
	if err != nil {
		return -1, err
	}
	defer func() { _ = unix.Close(pinned) }()
	return unix.Open(descriptorPath(pinned), flags, 0)
}

// stat follows links to path if the roots allow it.
func (l *Local) stat(path string, st *unix.Stat_t) error {
	if len(l.roots) == 0 {
		return unix.Stat(path, st)
	}
	pinned, err := l.pin(path)
	if err != nil {
		return err
	}
	return errors.Join(unix.Fstat(pinned, st), unix.Close(pinned))
}

// pin returns a descriptor for a path within the roots, without opening it for reading.
// The kernel says where that very descriptor leads, so swapping a link between check and use gains nothing.
func (l *Local) pin(path string) (int, error) {
	fd, err := unix.Open(path, pinFlags, 0)
	if err != nil {
		return -1, l.conceal(path, err)
	}
	target, err := os.Readlink(descriptorPath(fd))
	if err != nil {
		err = fmt.Errorf("--root needs Linux with /proc mounted: %s", err.Error())
	} else if !l.holds(target) {
		err = Outside(path, l.roots)
	}
	if err != nil {
		_ = unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// conceal turns a failure outside the roots into the usual refusal, which does not tell what exists there.
func (l *Local) conceal(path string, failure error) error {
	if passing(failure) {
		return failure
	}
	const maxLinks = 40
	for at, links := path, 0; links < maxLinks; {
		if found, err := filepath.EvalSymlinks(at); err == nil {
			if l.holds(found) {
				return failure
			}
			break
		}
		dir, _ := filepath.Split(strings.TrimRight(at, "/"))
		if target, err := os.Readlink(strings.TrimRight(at, "/")); err == nil {
			if links++; filepath.IsAbs(target) {
				dir = ""
			}
			at = dir + target
		} else if at = dir; at == "" {
			break
		}
	}
	if errors.Is(failure, unix.ELOOP) {
		return failure
	}
	return Outside(path, l.roots)
}

// holds reports whether a path with no links in it lies within a root.
func (l *Local) holds(target string) bool {
	within := func(root string) bool { return strings.HasPrefix(target+"/", strings.TrimSuffix(root, "/")+"/") }
	for _, root := range l.roots {
		if filepath.IsAbs(root) && within(root) {
			return true
		}
	}
	// A root may itself be a link, or be mounted after the daemon starts.
	for _, root := range l.roots {
		if absolute, err := filepath.Abs(root); err == nil && !IsURL(root) {
			if resolved, err := filepath.EvalSymlinks(absolute); err == nil && within(resolved) {
				return true
			}
		}
	}
	return false
}

func descriptorPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }
