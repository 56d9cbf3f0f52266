package home

import (
	"io"
	"os"
	"strings"
)

// logBytes is the size at which the log of a daemon started on demand moves to daemon.log.1.
const logBytes = 4 << 20

// logTail is the log, open for a new daemon to append to.
type logTail struct {
	*os.File
	start int64
}

func (d Dir) openLog() (logTail, error) {
	d.TrimLog()
	file, err := os.OpenFile(d.path(logFile), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return logTail{}, err
	}
	start, _ := file.Seek(0, io.SeekEnd)
	return logTail{file, start}, nil
}

// news returns the beginning of what was written since the log was opened.
func (l logTail) news() string {
	said, _ := io.ReadAll(io.NewSectionReader(l, l.start, 4096))
	return strings.TrimSpace(string(said))
}

// TrimLog bounds the log. It copies and truncates, because the file is also where the Go runtime reports a crash.
func (d Dir) TrimLog() {
	path := d.path(logFile)
	if info, err := os.Stat(path); err != nil || info.Size() < logBytes {
		return
	}
	if old, err := os.ReadFile(path); err == nil {
		_ = os.WriteFile(path+".1", old, 0o600) // on a full disk, the old lines are lost
	}
	_ = os.Truncate(path, 0)
}
