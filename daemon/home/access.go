package home

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// nobody is the group of a home that is not shared. Chown takes it as "leave unchanged".
const nobody = -1

func mine(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}

// Foreign reports whether the home exists and belongs to another user.
func (d Dir) Foreign() bool {
	info, err := os.Stat(string(d))
	return err == nil && !mine(info)
}

// lookUpGroup takes a name or a number, since a container may have no name for its group.
func lookUpGroup(name string) (int, error) {
	if name == "" {
		return nobody, nil
	}
	if gid, err := strconv.ParseUint(name, 10, 31); err == nil {
		return int(gid), nil
	}
	group, err := user.LookupGroup(name)
	if err != nil {
		return 0, fmt.Errorf("--group: %w", err)
	}
	return strconv.Atoi(group.Gid)
}

// prepare makes the home, or checks that nobody else can have put files in it. It reports whether the folder is
// the daemon's alone: the mode of any other, such as $HOME, is not ours to change.
func (d Dir) prepare() (dedicated bool, err error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return false, fmt.Errorf("cannot make the home %s: %w", d, err)
	}
	info, err := os.Stat(string(d))
	if err != nil {
		return false, err
	}
	if !mine(info) {
		return false, fmt.Errorf("the home %s belongs to another user: name a folder of your own, such as a new one inside it", d)
	}
	entries, err := os.ReadDir(string(d))
	if err != nil {
		return false, err
	}
	dedicated = true
	for _, entry := range entries {
		switch entry.Name() {
		case lockFile, startLockFile, pidFile, addressFile, tokenFile, stopKeyFile, socketFile, settingsFile,
			logFile, logFile + ".1", draftFile, "cache", "listings", "lost+found":
			if info, err := entry.Info(); err == nil && !mine(info) && entry.Name() != "lost+found" {
				return false, fmt.Errorf("%s belongs to another user: remove it, or name another home", d.path(entry.Name()))
			}
		default:
			dedicated = false
		}
	}
	if info.Mode()&0o022 == 0 {
		return dedicated, nil
	}
	if !dedicated || info.Mode()&fs.ModeSticky != 0 {
		return false, fmt.Errorf("others may write to the home %s: name a new folder inside it, or run chmod go-w on it", d)
	}
	return true, os.Chmod(string(d), 0o700)
}

// permit gives path the mode, less the group's part of it if there is no group.
func permit(path string, mode fs.FileMode, gid int) error {
	if gid == nobody {
		return os.Chmod(path, mode&0o700)
	}
	if err := os.Chown(path, -1, gid); err != nil {
		return fmt.Errorf("%w: the daemon's user must be a member of --group", err)
	}
	return os.Chmod(path, mode)
}

// draftFile is where the holder of the lock writes a file before it takes its name.
const draftFile = "draft"

// write replaces a file in one step, so that a client never reads half of it.
func (d Dir) write(name string, content []byte, gid int) error {
	draft := d.path(draftFile)
	_ = os.Remove(draft)
	if err := os.WriteFile(draft, content, 0o600); err != nil {
		return err
	}
	if err := permit(draft, 0o640, gid); err != nil {
		return err
	}
	return os.Rename(draft, d.path(name))
}
