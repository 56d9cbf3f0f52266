package cache

import (
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	sst "github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/ristretto/v2/z"
)

const (
	logSuffix     = ".vlog"
	journalSuffix = ".mem"
	tableSuffix   = ".sst"
	discardFile   = "DISCARD" // Badger's statistics for a garbage collection that we never run.
	ballastFile   = "ballast" // Holds the room that closing needs, should the disk fill up meanwhile.
	openingFile   = "opening" // Found at a start, it means that opening killed the process.
)

// files is an open Badger database together with what keeps it from killing the process. Badger
// writes through mappings of sparse files, on goroutines of its own, so that a full disk or a file
// cut short is a fatal signal, and it trusts its index files.
type files struct {
	badger  *badger.DB
	dir     string
	version uint64 // Above that of every inherited entry, so that a damaged one can be replaced.
	sizes
	frozen   bool // Opened on a disk too full for compactions, and so for writes.
	watcher  *watcher
	logs     atomic.Pointer[[]logFile] // By address.
	flushing atomic.Bool

	// Used only by the writer.
	log, journal tail
	logEnd       int64
	writing      *logFile // nil until the next survey
	spilled      int64    // Where in it far values have left memory.
}

// sizes scales Badger's fixed costs down for small budgets and small disks.
type sizes struct {
	logFile  int64
	memTable int64
	commit   int64
	value    int64 // The largest that is admitted.
	margin   int64 // Free bytes left for Badger's index files and for others on the disk.
}

func sizesFor(budget, disk int64) (s sizes) {
	s.logFile = min(max(budget, 1<<20), 256<<20)
	s.memTable = min(max(min(budget, disk)/256, 1<<20), 8<<20)
	s.margin = 2*s.memTable + min(disk/20, 1<<30)
	// A commit ends with the value that passes its size, and must be smaller than a log file.
	s.commit, s.value = min(s.memTable, s.logFile/4), s.logFile/2
	return s
}

func openFiles(v *volume) (*files, error) {
	s := v.db.store
	if v.inherited {
		if _, ok := readLabel(v.dir); !ok {
			return nil, errors.New("its label is missing or damaged")
		}
	} else if err := s.root.makeVolume(v.dir); err != nil {
		return nil, err
	}
	free, _ := diskSpace(v.dir)
	f := &files{dir: v.dir, sizes: s.sizes}
	f.frozen = free < f.margin+3*f.memTable
	// Opening writes out the journals that a crash left.
	if free < 4*f.memTable || f.frozen && !v.inherited {
		return nil, errFull
	}
	if err := f.prepare(label{ID: v.db.id, About: v.db.about, Entries: v.entries.Load(), LastUsed: time.Now()}); err != nil {
		return nil, err
	}
	err := guard(func() (err error) {
		if err = checkTables(f.dir); err == nil {
			f.badger, err = badger.OpenManaged(f.options())
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	f.version = f.badger.MaxVersion() + 1
	f.log, f.journal = newTail(f.dir, logSuffix), newTail(f.dir, journalSuffix)
	f.watcher, err = watch(f.dir, func(cause error) { v.db.retire(v, cause) })
	if err != nil {
		s.log.Warn("cannot watch the cache for changes by other programs", "error", err)
	}
	_ = os.Remove(filepath.Join(f.dir, openingFile))
	return f, nil
}

func (f *files) prepare(l label) error {
	_ = os.Remove(filepath.Join(f.dir, discardFile))
	ballast, err := os.OpenFile(filepath.Join(f.dir, ballastFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(allocate(ballast, 0, f.memTable), ballast.Close()); err != nil {
		return err
	}
	if err := l.write(f.dir); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(f.dir, openingFile), nil, 0o600)
}

func (f *files) options() badger.Options {
	compactors := 2
	if f.frozen {
		compactors = 0
	}
	return badger.DefaultOptions(f.dir).
		WithLogger(nil).
		WithMetricsEnabled(false).
		WithDetectConflicts(false).
		WithValueThreshold(1). // Only values in the log are read without a copy.
		WithValueLogFileSize(f.logFile).
		WithMemTableSize(f.memTable).
		WithNumMemtables(2).
		WithNumCompactors(compactors).
		WithNumLevelZeroTablesStall(1 << 20). // Without compactors, a stall would never end.
		WithCompression(options.None).
		WithBlockCacheSize(0).
		WithChecksumVerificationMode(options.OnBlockRead)
}

// checkTables verifies the index files here, where a panic can be caught, before Badger reads
// them on its own goroutines.
func checkTables(dir string) error {
	for _, path := range filesIn(dir, tableSuffix) {
		if _, ok := sst.ParseFileID(path); !ok {
			continue
		}
		if err := checkTable(path); err != nil {
			return err
		}
	}
	return nil
}

func checkTable(path string) error {
	file, err := z.OpenMmapFile(path, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer func() {
		_ = z.Munmap(file.Data)
		_ = file.Fd.Close()
	}()
	table, err := sst.OpenTable(file, sst.Options{})
	if err != nil {
		return err
	}
	return table.VerifyChecksum()
}

// storedBytes measures a database that has just been opened, whose newest log is still empty.
func (f *files) storedBytes() (n int64) {
	for _, path := range append(filesIn(f.dir, logSuffix), filesIn(f.dir, tableSuffix)...) {
		if info, err := os.Stat(path); err == nil && path != f.log.path(f.log.number) {
			n += info.Size()
		}
	}
	return n
}

func (f *files) close() error {
	f.watcher.close()
	f.log.close()
	f.journal.close()
	// Closing writes an index file, and tries for ever if the folder has been deleted.
	// Without room for it, as when the ballast was deleted too, it is a fatal signal. Callers stop waiting.
	for _ = os.Remove(filepath.Join(f.dir, ballastFile)); ; time.Sleep(retryAfter) {
		_ = os.MkdirAll(f.dir, 0o700)
		if free, _ := diskSpace(f.dir); free < 0 || free >= f.memTable {
			break
		}
	}
	err := f.badger.Close()
	_ = os.Remove(filepath.Join(f.dir, discardFile))
	return err
}
