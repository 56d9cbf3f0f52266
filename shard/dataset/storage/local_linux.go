package storage

import "golang.org/x/sys/unix"

const pinFlags = unix.O_PATH | unix.O_CLOEXEC

// inodesLast reports whether the file system at path keeps a file's inode number. Some make the numbers up.
func inodesLast(path string) bool {
	var fs unix.Statfs_t
	if unix.Statfs(path, &fs) != nil {
		return false
	}
	switch uint32(fs.Type) {
	case unix.FUSE_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.V9FS_MAGIC, unix.MSDOS_SUPER_MAGIC,
		unix.EXFAT_SUPER_MAGIC:
		return false
	default:
		return true
	}
}
