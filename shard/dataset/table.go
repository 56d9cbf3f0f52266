package dataset

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

// Location is where a field, or one frame of it, lies. A format with its own Reader may give Offset any meaning.
type Location struct {
	File   int
	Offset int64
	Length int64 // or Whole
}

// Whole, as a Length, is the entire file.
const Whole = -1

// Table is a source's listing as its format described it. It never changes once built.
type Table struct {
	*Files
	head header

	keys       paths // empty where the key is a file's name
	keyFile    ints  // that file less the sample's number, or ownKey
	frames     ints
	height     ints
	width      ints
	identities blobs
	columns    []column
	files      struct {
		names                     paths
		base, size, version, kind ints
	}
}

const ownKey = -1 << 31

// header is the part of a table that does not grow with its samples.
type header struct {
	Config   []byte // the settings that were listed
	Samples  int
	Files    int
	Fields   []sample.Field
	Forms    [][]sample.Tensor // by field: the types and shapes that its listed values have
	Names    []string          // by field: a hash of the names that its labels number, if they do
	Exif     bool
	MaxBoxes int
	Digest   string
	// These are saved as bytes, since they need not be UTF-8.
	classes, bases, reasons []string
	extra                   []byte
}

// column holds one field of every sample.
type column struct {
	// A listed field has a value and its form. A negative form stands for a reason why it is bad.
	values blobs
	form   ints
	// Any other has a run of locations, which ends at end. A negative file stands for a reason.
	end, file, offset, length ints
}

// Len returns the number of samples.
func (t *Table) Len() int { return t.head.Samples }

// Fields returns the fields of every sample.
func (t *Table) Fields() []sample.Field { return t.head.Fields }

// Extra returns what the format gave to Builder.SetExtra.
func (t *Table) Extra() []byte { return t.head.extra }

// Frames returns the number of frames that sample i was listed with.
func (t *Table) Frames(i int) int { return int(t.frames.at(i)) }

// DeclaredSize returns the size that the annotations give for the picture of sample i, if they do.
func (t *Table) DeclaredSize(i int) (sample.Size, bool) {
	size := sample.Size{H: int(t.height.at(i)), W: int(t.width.at(i))}
	return size, size.H > 0 && size.W > 0
}

// NumFiles returns the number of files.
func (t *Table) NumFiles() int { return t.head.Files }

// File returns the full path of a file, and what it was when listed.
func (t *Table) File(file int) (string, storage.Info) {
	var room [256]byte
	return storage.Join(t.head.bases[t.files.base.at(file)], string(t.files.names.appendTo(room[:0], file))), t.info(file)
}

func (t *Table) info(file int) storage.Info {
	f := &t.files
	return storage.Info{Size: f.size.at(file), Version: uint64(f.version.at(file)), Type: storage.Type(f.kind.at(file))}
}

// AppendKey appends the key of sample i.
func (t *Table) AppendKey(dst []byte, i int) []byte {
	if shift := t.keyFile.at(i); shift != ownKey {
		return t.files.names.appendTo(dst, i+int(shift))
	}
	return t.keys.appendTo(dst, i)
}

// span returns the range of a sample's locations in the column.
func (c *column) span(i int) (first, end int) {
	if i > 0 {
		first = int(c.end.at(i - 1))
	}
	return first, int(c.end.at(i))
}

func (c *column) location(k int) Location {
	return Location{int(c.file.at(k)), c.offset.at(k), c.length.at(k)}
}

// Location returns where a frame of a field lies. A field that was located once has that location for every frame.
func (t *Table) Location(i, field, frame int) Location {
	c := &t.columns[field]
	first, end := c.span(i)
	if end-first > 1 {
		first += frame
	}
	return c.location(first)
}

// ReadRange returns the bytes at a location, in *buf, which it grows.
func (t *Table) ReadRange(ctx context.Context, at Location, buf *[]byte) ([]byte, error) {
	if err := t.fault(at); err != nil {
		return nil, err
	}
	path, info := t.File(at.File)
	if at.Length == Whole {
		at.Length = info.Size
	}
	if at.Length > MaxRecord {
		return nil, sample.Badf("it has %d bytes, and the limit for one file or record is %d", at.Length, MaxRecord)
	}
	*buf = slices.Grow((*buf)[:0], int(at.Length))[:at.Length]
	if at.Length == 0 {
		return *buf, nil
	}
	return *buf, t.ReadAt(ctx, path, info, *buf, at.Offset)
}

// fault returns why a location is bad, if the listing already shows that.
func (t *Table) fault(at Location) error {
	if at.File < 0 {
		return t.reason(at.File)
	}
	switch storage.Type(t.files.kind.at(at.File)) {
	case storage.Regular:
		return nil
	case storage.Dangling:
		return sample.Badf("it is a link to nothing")
	case storage.Missing:
		path, _ := t.File(at.File)
		return sample.Badf("the file does not exist%s", accentHint(path))
	default:
		return sample.Badf("it is not a regular file")
	}
}

func (t *Table) reason(code int) error { return sample.Badf("%s", t.head.reasons[^code]) }

// listed returns a view of a value that the table holds.
func (t *Table) listed(i, field int) (sample.Data, error) {
	c := &t.columns[field]
	form := int(c.form.at(i))
	switch {
	case form < 0:
		return sample.Data{}, t.reason(form)
	case t.head.Forms[field][form].Type == 0:
		return sample.Data{Encoded: c.values.at(i)}, nil
	}
	tensor := t.head.Forms[field][form]
	tensor.Bytes = c.values.at(i)
	return sample.Data{Tensor: tensor}, nil
}

// path names a sample's field in messages.
func (t *Table) path(i, field int) string {
	key := string(t.AppendKey(nil, i))
	if field < 0 || field >= len(t.columns) || t.head.Fields[field].Listed {
		if field = slices.IndexFunc(t.head.Fields, func(f sample.Field) bool { return !f.Listed }); field < 0 {
			return key
		}
	}
	at := t.Location(i, field, 0)
	if at.File < 0 {
		return key
	}
	path, _ := t.File(at.File)
	if first, end := t.columns[field].span(i); at.Length != Whole {
		return fmt.Sprintf("%s (%s)", path, key)
	} else if end-first > 1 {
		return path + " or a later frame"
	}
	return path
}

func appendInts(dst []byte, values ...int64) []byte {
	for _, v := range values {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(v))
	}
	return dst
}

// appendRow appends what must be equal for sample i in another host's copy: key, sizes and listed values.
func (t *Table) appendRow(dst []byte, i int) []byte {
	dst = appendInts(t.AppendKey(dst, i), t.frames.at(i), t.height.at(i), t.width.at(i))
	for field := range t.columns {
		c := &t.columns[field]
		if t.head.Fields[field].Listed {
			value := c.values.at(i)
			dst = append(appendInts(dst, int64(len(value))), value...)
			continue
		}
		for k, end := c.span(i); k < end; k++ {
			at := c.location(k)
			if at.File >= 0 && at.Length == Whole {
				at.Length = t.files.size.at(at.File)
			}
			dst = appendInts(dst, at.Length)
		}
	}
	return dst
}

// appendIdentity appends all that a sample's decoded fields depend on.
func (t *Table) appendIdentity(dst []byte, i int) []byte {
	dst = appendInts(t.AppendKey(dst, i), t.height.at(i), t.width.at(i))
	for field := range t.columns {
		if t.head.Fields[field].Listed {
			continue
		}
		c := &t.columns[field]
		for k, end := c.span(i); k < end; k++ {
			if at := c.location(k); at.File >= 0 {
				info := t.info(at.File)
				dst = appendInts(t.files.names.appendTo(dst, at.File), at.Offset, at.Length, info.Size, int64(info.Version))
			}
		}
	}
	return dst
}

func (t *Table) rowHash(i int) uint64 {
	var room [256]byte
	return xxh3.Hash(t.appendRow(room[:0], i))
}

// seal ends every column and returns their chunks, in the order in which they are saved.
func (t *Table) seal() []*[][]byte {
	f := &t.files
	all := slices.Concat(t.keys.seal(), t.keyFile.seal(), t.frames.seal(), t.height.seal(), t.width.seal(), t.identities.seal(),
		f.names.seal(), f.base.seal(), f.size.seal(), f.version.seal(), f.kind.seal())
	for field := range t.columns {
		c := &t.columns[field]
		all = slices.Concat(all, c.values.seal(), c.form.seal(), c.end.seal(), c.file.seal(), c.offset.seal(), c.length.seal())
	}
	return all
}
