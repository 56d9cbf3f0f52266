package export

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/gofrs/flock"
)

// MaxShards keeps the files' numbers to five digits, so that their names sort.
const MaxShards = 99_999

// shards writes files into a hidden folder, and moves them out once all are whole.
type shards struct {
	Options
	drafts string
	lock   *flock.Flock

	rows, total int // also those that were left out
	files       int
	file        *os.File
	buffer      *bufio.Writer
	size        int64
	result      Result
}

func newShards(o Options, total int) (*shards, error) {
	if err := os.MkdirAll(o.Dir, 0o777); err != nil {
		return nil, err
	}
	s := &shards{Options: o, total: total, drafts: filepath.Join(o.Dir, ".export-"+o.Name)}
	s.lock = flock.New(s.drafts + ".lock")
	if alone, err := s.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("cannot write to %s: %w", o.Dir, err)
	} else if !alone {
		return nil, fmt.Errorf("another export is writing %s to %s; wait for it, or give another --prefix", o.Name, o.Dir)
	}
	// A killed export may have left its drafts.
	err := errors.Join(s.refuseEarlier(), os.RemoveAll(s.drafts), os.Mkdir(s.drafts, 0o777))
	if err != nil {
		s.discard()
	}
	return s, err
}

// refuseEarlier keeps an earlier export, whose files would otherwise be lost or read along with the new ones.
func (s *shards) refuseEarlier() error {
	entries, err := os.ReadDir(s.Dir)
	earlier := regexp.MustCompile(`(?s)^(.*)-\d+-of-\d+\.tfrecord$`)
	for _, e := range entries {
		if m := earlier.FindStringSubmatch(e.Name()); m != nil && m[1] == s.Name {
			return fmt.Errorf("%s is there from an earlier export; remove its files, or give another --out or --prefix", filepath.Join(s.Dir, e.Name()))
		}
	}
	return err
}

func (s *shards) draft(n int) string { return filepath.Join(s.drafts, fmt.Sprintf("%d.draft", n)) }

// add writes a row's record, which is empty if the row is left out. A file begins with what first returns instead.
func (s *shards) add(record []byte, first func() ([]byte, error)) (err error) {
	due := s.size >= s.ShardBytes && s.files < MaxShards
	if s.Shards > 0 {
		due = s.files < s.Shards && s.rows*s.Shards >= s.files*s.total
	}
	if s.rows++; len(record) == 0 {
		return nil
	}
	if s.file == nil || due {
		if record, err = first(); err != nil {
			return err
		}
		if err = s.finish(); err != nil {
			return err
		}
		if s.file, err = os.Create(s.draft(s.files)); err != nil {
			return err
		}
		s.buffer, s.files, s.size = bufio.NewWriterSize(s.file, 1<<20), s.files+1, 0
	}
	s.size, s.result.Bytes, s.result.Records = s.size+int64(len(record)), s.result.Bytes+int64(len(record)), s.result.Records+1
	_, err = s.buffer.Write(record)
	return err
}

// finish syncs the current file, so that its final name cannot outlive its content in a power cut.
func (s *shards) finish() error {
	file := s.file
	if s.file = nil; file == nil {
		return nil
	}
	return errors.Join(s.buffer.Flush(), file.Sync(), file.Close())
}

func (s *shards) commit() (Result, error) {
	if err := s.finish(); err != nil {
		return Result{}, err
	}
	for n := range s.files {
		name := filepath.Join(s.Dir, fmt.Sprintf("%s-%05d-of-%05d.tfrecord", s.Name, n, s.files))
		if err := os.Rename(s.draft(n), name); err != nil {
			for _, moved := range s.result.Files {
				err = errors.Join(err, os.Remove(moved))
			}
			return Result{}, err
		}
		s.result.Files = append(s.result.Files, name)
	}
	return s.result, nil
}

// discard removes whatever commit has not moved. What it cannot remove is hidden, and the next export does.
func (s *shards) discard() {
	if s.file != nil {
		_ = s.file.Close()
	}
	_ = errors.Join(os.RemoveAll(s.drafts), os.Remove(s.lock.Path()), s.lock.Close())
}
