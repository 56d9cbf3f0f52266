package cache

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// hugePage is the most that one write to a mapping can make the file system allocate.
const hugePage = 2 << 20

var errFull = syscall.ENOSPC

func isFull(err error) bool { return errors.Is(err, errFull) || errors.Is(err, syscall.EDQUOT) }

// tail follows the newest of a series of numbered files, which is the one that Badger writes.
type tail struct {
	dir, suffix string
	digits      int
	number      int
	file        *os.File // Opened by the first reserve.
	reserved    int64
}

func newTail(dir, suffix string) tail {
	t := tail{dir: dir, suffix: suffix}
	for _, path := range filesIn(dir, suffix) {
		digits := strings.TrimSuffix(filepath.Base(path), suffix)
		if n, _ := strconv.Atoi(digits); n > t.number {
			t.number, t.digits = n, len(digits)
		}
	}
	return t
}

func (t *tail) path(number int) string {
	return filepath.Join(t.dir, fmt.Sprintf("%0*d%s", t.digits, number, t.suffix))
}

// reserve allocates the first n bytes of a file that must still be in place and size bytes long.
func (t *tail) reserve(n, size int64) error {
	path := t.path(t.number)
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.Size() != size {
		return fmt.Errorf("%s has changed size", path)
	}
	if t.file == nil {
		if t.file, err = os.OpenFile(path, os.O_WRONLY, 0); err != nil {
			return err
		}
	}
	if n = min((n+hugePage-1)&^(hugePage-1), size); n > t.reserved {
		if err := allocate(t.file, t.reserved, n-t.reserved); err != nil {
			return err
		}
		t.reserved = n
	}
	return nil
}

// finished tells whether Badger has moved on to the next file.
func (t *tail) finished() bool {
	_, err := os.Stat(t.path(t.number + 1))
	return err == nil
}

func (t *tail) advance() {
	t.close()
	t.number, t.reserved = t.number+1, 0
}

func (t *tail) close() {
	if t.file != nil {
		_ = t.file.Close()
		t.file = nil
	}
}

// appending runs write, which adds at most n bytes to the log and returns the last value's view,
// once the disk has given the room. A full disk is then an error here and not a signal there.
func (f *files) appending(n, near int64, write func() (last []byte, err error)) error {
	if free, _ := diskSpace(f.dir); f.frozen || free >= 0 && free < f.margin+n {
		return errFull
	}
	f.watcher.expect(f.log.number, modified)
	defer f.watcher.expect(0, 0)
	if err := f.journal.reserve(2*f.memTable, 2*f.memTable); err != nil {
		return err
	}
	start := f.logEnd
	if err := f.log.reserve(start+n+entryOverhead, 2*f.logFile); err != nil {
		return err
	}
	last, err := write()
	if err != nil {
		return err
	}
	f.logEnd += n
	if f.writing != nil {
		f.logEnd = int64(address(last)-address(f.writing.mapping)) + int64(len(last))
		f.writeBack(start&^(hugePage-1), f.logEnd&^(hugePage-1))
	}
	if f.journal.finished() {
		f.journal.advance()
	}
	f.watcher.expect(f.log.number, modified|closed)
	if f.log.finished() {
		f.spill(near, f.logEnd)
		f.log.advance()
		f.logEnd, f.spilled, f.writing = 0, 0, nil
	}
	f.spill(near, (f.logEnd-writeLag)&^(hugePage-1))
	f.survey(near)
	return nil
}

// writeBack sends part of the log to the disk now. Badger waits for the disk when it finishes a log file, and the
// queue would overflow meanwhile if there were much left to write, or to flush from the disk's own cache.
func (f *files) writeBack(from, to int64) {
	if to <= from {
		return
	}
	mapping := f.writing.mapping
	startWriteback(f.log.file, mapping, from, to)
	if f.flushing.CompareAndSwap(false, true) {
		go func() {
			defer f.flushing.Store(false)
			flush(mapping[:to])
		}()
	}
}
