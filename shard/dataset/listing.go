package dataset

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sort"

	"github.com/zeebo/xxh3"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// Listing is the samples of a source, or of a mix of them, numbered from 0. It is safe for concurrent use.
type Listing struct {
	id, cacheID, digest string
	fields              []sample.Field
	classes             []string
	parts               []part
	length              int
	release             func()
}

// part is the stretch of a listing that one source fills.
type part struct {
	*source
	start, length int
	rows          []uint32 // the source's samples that a subset keeps; nil for all
	// The rest serve a mix.
	prefix  string
	weight  float64
	fieldOf []int   // the source's number for each of the listing's fields; -1 for SourceIndex
	relabel []int64 // the listing's number for each of the source's classes
	labeled int     // the source's field to which that applies
	number  []int64 // the value of SourceIndex
	salt    uint64
}

// locate returns the source of sample i, and its number there.
func (l *Listing) locate(i int) (*part, int) {
	p := &l.parts[0]
	if len(l.parts) > 1 {
		p = &l.parts[sort.Search(len(l.parts), func(k int) bool { return l.parts[k].start > i })-1]
	}
	return p, p.row(i - p.start)
}

func (p *part) row(k int) int {
	if p.rows != nil {
		return int(p.rows[k])
	}
	return k
}

func (p *part) field(field int) int {
	if p.fieldOf != nil && field >= 0 {
		return p.fieldOf[field]
	}
	return field
}

// ID names this state of the source's files, for Library.Open.
func (l *Listing) ID() string { return l.id }

// Len returns the number of samples.
func (l *Listing) Len() int { return l.length }

// Fields returns the fields of every sample.
func (l *Listing) Fields() []sample.Field { return l.fields }

// Classes returns the name of each class number, or nil.
func (l *Listing) Classes() []string { return l.classes }

// Exif reports whether pictures are to be turned upright.
func (l *Listing) Exif() bool { return l.parts[0].table.head.Exif }

// Digest covers keys, sizes, listed values, fields and classes. It is equal for a copy of the source on another host.
func (l *Listing) Digest() string { return l.digest }

// CacheID covers where the source lies and the settings that change its bytes, but not which files it has.
func (l *Listing) CacheID() string { return l.cacheID }

// Decoder names the outside program that decodes samples, with its version, for ranks to compare; "" if there is none.
func (l *Listing) Decoder() string {
	for k := range l.parts {
		if s := l.parts[k].sequences; s != nil && s.Decoder() != "" {
			return s.Decoder()
		}
	}
	return ""
}

// MaxBoxes returns the most boxes that a sample has.
func (l *Listing) MaxBoxes() (most int) {
	for k := range l.parts {
		most = max(most, l.parts[k].table.head.MaxBoxes)
	}
	return most
}

// AppendKey appends the relative path or id of sample i.
func (l *Listing) AppendKey(dst []byte, i int) []byte {
	p, j := l.locate(i)
	return p.table.AppendKey(append(dst, p.prefix...), j)
}

// Path says where a field of sample i lies, for messages.
func (l *Listing) Path(i, field int) string {
	p, j := l.locate(i)
	return p.table.path(j, p.field(field))
}

// RowHash is sample i's share of Digest.
func (l *Listing) RowHash(i int) uint64 {
	p, j := l.locate(i)
	return p.table.rowHash(j)
}

// Identity changes whenever one of the sample's files does.
func (l *Listing) Identity(i int) [2]uint64 {
	p, j := l.locate(i)
	identity := p.table.identities.at(j)
	return [2]uint64{binary.LittleEndian.Uint64(identity) ^ p.salt, binary.LittleEndian.Uint64(identity[8:])}
}

// DeclaredSize returns the size that the annotations give for the sample's picture, if they do.
func (l *Listing) DeclaredSize(i int) (sample.Size, bool) {
	p, j := l.locate(i)
	return p.table.DeclaredSize(j)
}

// Weighted reports whether the listing is a mix with weights.
func (l *Listing) Weighted() bool { return l.parts[0].weight > 0 }

// Weight returns sample i's equal part of its source's weight, or 1 if there are no weights.
func (l *Listing) Weight(i int) float64 {
	if p, _ := l.locate(i); p.weight > 0 {
		return p.weight / float64(p.length)
	}
	return 1
}

// Frames returns the length of sample i: 1 for a still. That of a Sequential sample is unknown until it is decoded.
func (l *Listing) Frames(i int) (n int, exact bool) {
	if l.Sequential(i) {
		return 0, false
	}
	p, j := l.locate(i)
	return p.table.Frames(j), true
}

// Sequential reports whether sample i is a video file, whose frames come from EachFrame.
func (l *Listing) Sequential(i int) bool {
	p, j := l.locate(i)
	return p.sequences != nil && p.sequences.Sequential(j)
}

// EachFrame visits every decoded frame of a Sequential sample in order, as a (H,W,3) uint8 Tensor valid during the call.
func (l *Listing) EachFrame(ctx context.Context, i, field int, visit func(t int, d sample.Data) error) error {
	p, j := l.locate(i)
	if err := p.table.fault(p.table.Location(j, p.field(field), 0)); err != nil {
		return err
	}
	return p.sequences.EachFrame(ctx, j, p.field(field), visit)
}

// Read returns a field of sample i, or one frame of it, in *buf, which it grows or replaces.
// A Listed field is a read-only view that lasts as long as the listing, and leaves buf alone.
func (l *Listing) Read(ctx context.Context, i, field, frame int, buf *[]byte) (sample.Data, error) {
	p, j := l.locate(i)
	if field = p.field(field); field < 0 {
		return sample.Data{Tensor: sample.Tensor{Type: sample.Int64, Bytes: sample.Bytes(p.number)}}, nil
	}
	if !p.table.head.Fields[field].Listed {
		return p.read(ctx, j, field, frame, buf)
	}
	data, err := p.table.listed(j, field)
	if p.relabel != nil && field == p.labeled && err == nil {
		// Values outside the classes, such as -1 for "unlabelled", stay as they are.
		if class := binary.LittleEndian.Uint64(data.Tensor.Bytes); class < uint64(len(p.relabel)) {
			data.Tensor.Bytes = sample.Bytes(p.relabel[class : class+1])
		}
	}
	return data, err
}

// Select returns the samples that keep accepts. In a mix, keep sees keys as their own sources have them, so a split is
// the same in and out of it. Closing either listing closes both.
func (l *Listing) Select(keep func(key []byte) bool) *Listing {
	subset := *l
	subset.parts, subset.length = slices.Clone(l.parts), 0
	var key []byte
	for k := range subset.parts {
		p := &subset.parts[k]
		rows := make([]uint32, 0, p.length)
		for n := range p.length {
			if key = p.table.AppendKey(key[:0], p.row(n)); keep(key) {
				rows = append(rows, uint32(p.row(n)))
			}
		}
		p.rows, p.start, p.length = slices.Clone(rows), subset.length, len(rows)
		subset.length += len(rows)
	}
	subset.digest = digest(l.fields, l.classes, subset.length, subset.RowHash)
	return &subset
}

// Close releases the listing. It may be called more than once.
func (l *Listing) Close() { l.release() }

func digest(fields []sample.Field, classes []string, n int, rowHash func(i int) uint64) string {
	h := xxh3.New()
	_, _ = h.WriteString(describe(fields) + fmt.Sprintf("%q", classes))
	var word [8]byte
	for i := range n {
		binary.LittleEndian.PutUint64(word[:], rowHash(i))
		_, _ = h.Write(word[:])
	}
	return fmt.Sprintf("%x", h.Sum128().Bytes())
}

// describe spells out what fields mean. Loader states hold digests of it, so its form never changes.
func describe(fields []sample.Field) (text string) {
	for _, f := range fields {
		text += fmt.Sprintf("%q %s %t %v %d %g %v;", f.Name, f.Kind, f.Time, f.Colors, f.Stray, f.Scale, f.Invalid)
	}
	return text
}

func hashOf(parts ...string) string {
	return fmt.Sprintf("%x", xxh3.HashString128(fmt.Sprintf("%q", parts)).Bytes())
}
