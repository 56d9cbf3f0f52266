package cache

import (
	"encoding/binary"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	modified = unix.IN_MODIFY
	closed   = unix.IN_CLOSE_WRITE
)

// watcher notices when another program changes or deletes a log. A value is verified only once,
// so nothing else would. Badger's writes go through mappings and raise no event.
// A nil watcher does nothing.
type watcher struct {
	file    *os.File
	fd      int
	damaged func(error)

	mu     sync.Mutex
	own    uint32 // Events that we are causing, on the logs numbered from ownLog.
	ownLog int
	done   bool
	events [4096]byte
}

func watch(dir string, damaged func(error)) (*watcher, error) {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	w := &watcher{file: os.NewFile(uintptr(fd), "inotify"), fd: fd, damaged: damaged}
	conn, err := w.file.SyscallConn()
	if err == nil {
		_, err = unix.InotifyAddWatch(fd, dir, modified|closed|unix.IN_DELETE|unix.IN_MOVE)
	}
	if err != nil {
		w.close()
		return nil, err
	}
	go func() {
		_ = conn.Read(func(uintptr) bool { // Returns when the file is closed.
			w.mu.Lock()
			defer w.mu.Unlock()
			w.drain()
			return false
		})
	}()
	return w, nil
}

// expect says which events are our own from now on.
func (w *watcher) expect(log int, events uint32) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.drain()
	w.ownLog, w.own = log, events
}

func (w *watcher) drain() {
	for !w.done {
		n, _ := unix.Read(w.fd, w.events[:])
		if n <= 0 {
			return
		}
		for rest := w.events[:n]; len(rest) > 0; {
			mask := binary.NativeEndian.Uint32(rest[4:])
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			name := unix.ByteSliceToString(rest[unix.SizeofInotifyEvent:end])
			rest = rest[end:]
			digits, isLog := strings.CutSuffix(name, logSuffix)
			if log, _ := strconv.Atoi(digits); isLog && (mask&w.own == 0 || log < w.ownLog) {
				w.done = true
				w.damaged(fmt.Errorf("another program changed or deleted %s", name))
				return
			}
		}
	}
}

func (w *watcher) close() {
	if w == nil {
		return
	}
	w.mu.Lock()
	w.done = true
	w.mu.Unlock()
	_ = w.file.Close()
}
