package main

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

const (
	// Each stream takes a few descriptors, and each cache one for every file of its log.
	enoughFiles = 4096
	littleDisk  = 1 << 30
)

// remoteSystems names, by their magic numbers, the file systems on which a mapped file is slow or unsafe.
var remoteSystems = map[uint32]string{
	unix.NFS_SUPER_MAGIC: "NFS", unix.CIFS_SUPER_MAGIC: "SMB", unix.SMB2_SUPER_MAGIC: "SMB", unix.CEPH_SUPER_MAGIC: "CephFS",
	unix.FUSE_SUPER_MAGIC: "FUSE", unix.V9FS_MAGIC: "9P", 0x0bd00bd0: "Lustre", 0x47504653: "GPFS", 0x19830326: "BeeGFS",
}

// disk checks the cache's folder, which may grow by room bytes. If mine is set, this user's daemon is to write there.
func (f *findings) disk(folder string, room int64, mine bool) {
	const move = "Point --cache-dir at a local disk."
	var disk unix.Statfs_t
	existing := folder
	err := unix.Statfs(existing, &disk)
	for ; errors.Is(err, fs.ErrNotExist) || !mine && errors.Is(err, fs.ErrPermission); err = unix.Statfs(existing, &disk) {
		if existing == filepath.Dir(existing) {
			break
		}
		existing = filepath.Dir(existing)
	}
	if err == nil && mine {
		err = unix.Access(existing+"/", unix.W_OK)
	}
	free := disk.Bavail * uint64(disk.Bsize)
	found := fmt.Sprintf("%s has %s free", folder, humanize.Bytes(free))
	switch remote := remoteSystems[uint32(disk.Type)]; {
	case err != nil:
		f.fail("cache", fmt.Sprintf("cannot write to %s: %v", existing, err), "Make it a folder that this user may write to, or give another --cache-dir.")
	case remote != "":
		f.warn("cache", fmt.Sprintf("%s is on %s", folder, remote), move)
	case room > 0 && free < uint64(room):
		f.warn("cache", fmt.Sprintf("%s, and the cache may grow by %s", found, humanize.Bytes(uint64(room))), "Free some space, or lower --cache-size.")
	case free < littleDisk:
		f.warn("cache", found, "Free some space, or point --cache-dir at a larger disk.")
	case disk.Type == unix.TMPFS_MAGIC:
		f.warn("cache", folder+" is in memory, which training cannot take back", move)
	default:
		f.ok("cache", found)
	}
}

// limits checks those of the daemon with this process id, or else those that a daemon started from here would inherit.
func (f *findings) limits(pid int) {
	limit := func(resource int) uint64 {
		var l unix.Rlimit
		if unix.Prlimit(pid, resource, nil, &l) != nil {
			_ = unix.Getrlimit(resource, &l)
		}
		return l.Cur
	}
	if files := limit(unix.RLIMIT_NOFILE); files < enoughFiles {
		f.warn("limits", fmt.Sprintf("%d open files", files), "Raise the hard limit: `ulimit -n 65536`, or LimitNOFILE for systemd.")
	} else {
		f.ok("limits", fmt.Sprintf("%d open files", files))
	}
	if space := limit(unix.RLIMIT_AS); space != unix.RLIM_INFINITY {
		f.warn("limits", humanize.Bytes(space)+" of address space", "The whole cache is mapped: use `ulimit -v unlimited`, or LimitAS for systemd.")
	}
	if size := limit(unix.RLIMIT_FSIZE); size != unix.RLIM_INFINITY {
		f.warn("limits", humanize.Bytes(size)+" in a file", "The cache and batch slots are large files: use `ulimit -f unlimited`, or LimitFSIZE for systemd.")
	}
}
