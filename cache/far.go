package cache

import (
	"cmp"
	"maps"
	"math"
	"path/filepath"
	"slices"
)

// When the databases in use outgrow memory, a page cache would keep nothing: an epoch reads every value once, and so
// pushes each out before its next use. Instead, the start of each database is near, and stays mapped. The rest is far:
// it leaves memory once written, and is read around the page cache, which also leaves room there for source files.

const (
	allNear = math.MaxInt64
	// block is what reads around the page cache are aligned to.
	block = 4096
	// writeLag is how far behind the writer far values leave memory, so that it seldom waits for the disk.
	writeLag = 16 << 20
)

// logFile is one of a volume's logs.
type logFile struct {
	path    string
	mapping []byte
	start   int64 // The bytes in earlier logs.
}

// shareMemory gives each database in use the same near fraction. The caller holds s.mu.
func (s *Store) shareMemory() {
	var inUse int64
	for _, db := range s.dbs {
		if db.refs > 0 {
			inUse += db.current.Load().bytes.Load()
		}
	}
	for _, db := range s.dbs {
		v, near := db.current.Load(), int64(allNear)
		if room := resident(s.memory); inUse > room {
			near = int64(float64(room) / float64(inUse) * float64(v.bytes.Load()))
		}
		if v.far.Load() != allNear-near { // Every hit reads it, so it is not written for nothing.
			v.far.Store(allNear - near)
		}
	}
}

// near returns how many of the volume's first bytes stay in memory.
func (v *volume) near() int64 { return allNear - v.far.Load() }

func (v *volume) spills() bool { return v.far.Load() != 0 }

// locate returns the log and offset of a far view, or nil for a near one.
func (v *volume) locate(view []byte) (*logFile, int64) {
	if !v.spills() {
		return nil, 0
	}
	logs := *v.files.Load().logs.Load()
	i, exact := slices.BinarySearchFunc(logs, address(view), func(l logFile, at uintptr) int {
		return cmp.Compare(address(l.mapping), at)
	})
	if !exact {
		i--
	}
	if i >= 0 {
		offset := int64(address(view) - address(logs[i].mapping))
		if offset < int64(len(logs[i].mapping)) && logs[i].start+offset >= v.near() {
			return &logs[i], offset
		}
	}
	return nil, 0
}

// fetch returns a view's bytes: in buf if it is far, and nil if the disk fails.
func (v *volume) fetch(view []byte, buf *[]byte) []byte {
	log, offset := v.locate(view)
	if log == nil {
		populate(view)
		return view
	}
	file, err := openUncached(log.path)
	if err != nil {
		return nil
	}
	defer file.Close()
	before := int(offset % block)
	size := (before + len(view) + block - 1) &^ (block - 1)
	*buf = slices.Grow((*buf)[:0], size+block)[:size+block]
	blocks := (*buf)[-address(*buf)%block:][:size]
	if n, _ := file.ReadAt(blocks, offset-int64(before)); n < before+len(view) { // The last block may be short.
		return nil
	}
	return blocks[before:][:len(view):len(view)]
}

// survey lists the logs, whenever there is a new one. Those that are written or near get large pages. In the others,
// a large page would be read from disk for the sake of a value's header.
func (f *files) survey(near int64) {
	if f.writing != nil {
		return
	}
	mappings, start := logMappings(f.dir), int64(0)
	var logs []logFile
	for _, name := range slices.Sorted(maps.Keys(mappings)) {
		log := logFile{filepath.Join(f.dir, name), mappings[name], start}
		logs, start = append(logs, log), start+int64(len(log.mapping))
		if log.path == f.log.path(f.log.number) {
			f.writing = &log
		}
		useHugePages(log.mapping, f.writing == &log || log.start < near)
	}
	slices.SortFunc(logs, func(a, b logFile) int { return cmp.Compare(address(a.mapping), address(b.mapping)) })
	f.logs.Store(&logs)
}

// spill takes what is far out of memory, in the log that is being written and up to an offset in it.
func (f *files) spill(near, upTo int64) {
	if f.writing == nil || near == allNear {
		return
	}
	from := (max(near-f.writing.start, f.spilled) + hugePage - 1) &^ (hugePage - 1)
	if from < upTo {
		evict(f.log.file, f.writing.mapping, from, upTo)
		f.spilled = upTo
	}
}
