package dataset

import (
	"errors"
	"io/fs"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/unicode/norm"

	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

// statters is the number of files that Refer looks up at once; network storage answers each slowly.
const statters = 32

// references are the files that were added by name alone.
type references struct {
	waiting        []string
	total, missing int
	firstMissing   string
}

// File adds the file base/rel, as a walk or Stat found it, and returns its number for a Location.
func (b *Builder) File(base string, rel []byte, info storage.Info) int {
	b.lookUp()
	b.addInfo(info)
	return b.addName(base, rel)
}

// Path returns the full path of a file that File added.
func (b *Builder) Path(file int) string {
	f := &b.table.files
	return storage.Join(b.bases.list[f.base.at(file)], string(f.names.appendTo(nil, file)))
}

// Refer is File for a name that a manifest or the like gives, relative to base unless it is absolute or a URL.
// Such files are looked up many at a time. A missing one is a bad sample; if all are missing, base must be wrong.
func (b *Builder) Refer(base, name string) int {
	if strings.HasPrefix(name, "/") || storage.IsURL(name) {
		base = ""
	}
	r := &b.references
	if r.waiting = append(r.waiting, storage.Join(base, name)); len(r.waiting) == chunkLen {
		b.lookUp()
	}
	return b.addName(base, []byte(name))
}

func (b *Builder) addName(base string, rel []byte) int {
	t := b.table
	t.files.base.add(int64(b.bases.intern(base)))
	t.files.names.add(rel)
	b.lastFile = append(b.lastFile[:0], rel...)
	t.head.Files++
	return t.head.Files - 1
}

func (b *Builder) addInfo(info storage.Info) {
	f := &b.table.files
	f.size.add(info.Size)
	f.version.add(int64(info.Version))
	f.kind.add(int64(info.Type))
}

// lookUp finds the files that are waiting.
func (b *Builder) lookUp() {
	r := &b.references
	if len(r.waiting) == 0 {
		return
	}
	infos := make([]storage.Info, len(r.waiting))
	var next atomic.Int64
	group, ctx := errgroup.WithContext(b.ctx)
	for range min(statters, len(infos)) {
		group.Go(func() (err error) {
			for k := int(next.Add(1)) - 1; k < len(infos) && ctx.Err() == nil; k = int(next.Add(1)) - 1 {
				if infos[k], err = b.Stat(ctx, r.waiting[k]); errors.Is(err, fs.ErrNotExist) {
					infos[k].Type = storage.Missing
				} else if err != nil {
					return err
				}
				if k%statters == 0 {
					b.Progress("finding files", b.seen.Add(statters))
				}
			}
			return ctx.Err()
		})
	}
	b.fail(group.Wait())
	for k, info := range infos {
		if b.addInfo(info); info.Type == storage.Missing {
			if r.missing++; r.missing == 1 {
				r.firstMissing = r.waiting[k]
			}
		}
	}
	r.total += len(infos)
	r.waiting = r.waiting[:0]
}

func (b *Builder) endReferences() error {
	b.lookUp()
	if r := &b.references; r.total > 0 && r.missing == r.total {
		return Configf("none of the %d files that the source names exists, beginning with %s; check the folder that the names start from%s",
			r.total, r.firstMissing, accentHint(r.firstMissing))
	}
	return nil
}

// accentHint says why a missing file's name may look just like that of one which exists.
func accentHint(path string) string {
	if norm.NFC.String(path) == norm.NFD.String(path) {
		return ""
	}
	return "; if it seems to be there, its accents are encoded another way (macOS writes NFD, most others NFC)"
}
