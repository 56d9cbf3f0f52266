package dataset

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

// Builder collects a format's description of its samples. After the fields are added, each sample is a call of
// Sample, then for every field one of Locate (again for each frame), Label, Number, Tensor, Text or Bad.
// It copies what it is given. Only Progress, Walk and the methods of Files may be called concurrently.
type Builder struct {
	*Files
	ctx    context.Context
	table  *Table
	report func(doing string, done int64)
	seen   atomic.Int64
	err    error

	bases, reasons words
	fields         []fieldState
	lastFile       []byte
	references     references
	frames         int
	size           sample.Size
	scratch        []byte
}

// fieldState is what a Builder remembers of a field.
type fieldState struct {
	given     int // values or locations of the current sample
	locations int
	forms     words
	labels    words
}

// Progress tells the waiting workers what a long step is doing. A wait with no change in done counts as a hang.
func (b *Builder) Progress(doing string, done int64) { b.report(doing, done) }

// Advance is Progress for one more step of any kind.
func (b *Builder) Advance(doing string) { b.report(doing, b.seen.Add(1)) }

// Walk is Files.Walk for a folder that the spec gives, with progress.
func (b *Builder) Walk(ctx context.Context, root string, f storage.Filter, visit func(rel []byte, info storage.Info) error) error {
	if _, err := b.Find(ctx, root, storage.Folder); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	f.Found = func(n int) {
		seen := b.seen.Add(int64(n))
		if b.Progress("finding files", seen); seen > MaxFiles {
			cancel(Configf("%s holds more than %d files and folders; split it", root, MaxFiles))
		}
	}
	return b.Files.Walk(ctx, root, f, visit)
}

// AddField declares a field, before the first sample, and returns its number.
func (b *Builder) AddField(f sample.Field) int {
	h := &b.table.head
	h.Fields, h.Forms, h.Names = append(h.Fields, f), append(h.Forms, nil), append(h.Names, "")
	b.table.columns, b.fields = append(b.table.columns, column{}), append(b.fields, fieldState{})
	return len(h.Fields) - 1
}

// SetExif says whether pictures are turned upright by their EXIF orientation.
func (b *Builder) SetExif(apply bool) { b.table.head.Exif = apply }

// SetClasses names the class numbers: those of the first Label field if it was given by Number, and of masks and boxes.
func (b *Builder) SetClasses(names []string) { b.table.head.classes = names }

// SetExtra keeps bytes with the table for the format's Reader. They must be equal whenever the files are.
func (b *Builder) SetExtra(extra []byte) { b.table.head.extra = extra }

// Len returns the number of samples so far.
func (b *Builder) Len() int { return b.table.head.Samples }

// Sample begins the next sample. Its key must not depend on where the source lies; it takes no space if it is the
// name of the file added last. The error covers the calls since the previous Sample, the limit and the context.
func (b *Builder) Sample(key []byte) error {
	t := b.table
	n := t.head.Samples
	if n > 0 {
		b.endSample()
	}
	if n%256 == 0 {
		b.fail(context.Cause(b.ctx))
		if int64(n) > b.seen.Load() {
			b.Progress("listing samples", int64(n))
		}
	}
	if n == MaxSamples {
		b.fail(Configf("the source has more than %d samples; split it", MaxSamples))
	}
	if t.head.Files > 0 && bytes.Equal(key, b.lastFile) {
		t.keyFile.add(int64(t.head.Files - 1 - n))
		key = nil
	} else {
		t.keyFile.add(ownKey)
	}
	t.keys.add(key)
	t.head.Samples++
	return b.err
}

func (b *Builder) fail(err error) { b.err = cmp.Or(b.err, err) }

func (b *Builder) endSample() {
	t := b.table
	frames := b.frames
	for field := range b.fields {
		state, f := &b.fields[field], &t.head.Fields[field]
		if state.given == 0 {
			b.Bad(field, "it has no "+f.Name)
		}
		if !f.Listed {
			t.columns[field].end.add(int64(state.locations))
			if state.given > 1 && frames > 0 && frames != state.given {
				b.fail(fmt.Errorf("%s has %d frames of %s, but %d of another field; give each field the same frames",
					t.AppendKey(nil, t.head.Samples-1), state.given, f.Name, frames))
			} else if state.given > 1 {
				frames = state.given
			}
		}
		state.given = 0
	}
	t.frames.add(int64(max(frames, 1)))
	t.height.add(int64(b.size.H))
	t.width.add(int64(b.size.W))
	b.frames, b.size = 0, sample.Size{}
}

// SetFrames gives the length of a sample whose frames share one location.
func (b *Builder) SetFrames(n int) { b.frames = n }

// SetSize records the size that an annotation declares for the sample's picture.
func (b *Builder) SetSize(size sample.Size) { b.size = size }

// Locate says where a field that is not Listed, or its next frame, lies.
func (b *Builder) Locate(field int, at Location) {
	c := &b.table.columns[field]
	c.file.add(int64(at.File))
	c.offset.add(at.Offset)
	c.length.add(at.Length)
	b.fields[field].given++
	b.fields[field].locations++
}

// Bad makes reading a field of this sample fail as a bad sample. A field that is given nothing is Bad too.
func (b *Builder) Bad(field int, reason string) {
	if code := ^b.reasons.intern(reason); b.table.head.Fields[field].Listed {
		b.hold(field, code, nil)
	} else {
		b.Locate(field, Location{File: code})
	}
}

// Number gives a Listed field one int64.
func (b *Builder) Number(field int, value int64) {
	word := [1]int64{value}
	b.Tensor(field, sample.Tensor{Type: sample.Int64, Bytes: sample.Bytes(word[:])})
}

// Text gives a Listed field its UTF-8.
func (b *Builder) Text(field int, text []byte) { b.Tensor(field, sample.Tensor{Bytes: text}) }

// Tensor gives a Listed field its value.
func (b *Builder) Tensor(field int, value sample.Tensor) {
	h := &b.table.head
	b.scratch = append(b.scratch[:0], byte(value.Type))
	for _, length := range value.Shape {
		b.scratch = appendInts(b.scratch, int64(length))
	}
	form := b.fields[field].forms.intern(string(b.scratch))
	if form == len(h.Forms[field]) {
		h.Forms[field] = append(h.Forms[field], sample.Tensor{Type: value.Type, Shape: slices.Clone(value.Shape)})
		if h.Fields[field].Kind == sample.Boxes {
			h.MaxBoxes = max(h.MaxBoxes, value.Shape[0])
		}
	}
	b.hold(field, form, value.Bytes)
}

func (b *Builder) hold(field, form int, value []byte) {
	c := &b.table.columns[field]
	c.form.add(int64(form))
	c.values.add(value)
	b.fields[field].given++
}

// finish completes the table.
func (b *Builder) finish() (*Table, error) {
	t := b.table
	if t.head.Samples == 0 {
		return nil, Configf("the source has no samples; check its path and type")
	}
	b.endSample()
	b.fail(b.endReferences())
	b.fail(b.numberLabels())
	if b.err != nil {
		return nil, b.err
	}
	t.head.bases, t.head.reasons = b.bases.list, b.reasons.list
	for i := range t.head.Samples {
		if i%chunkLen == 0 {
			if b.Progress("indexing samples", int64(i)); b.ctx.Err() != nil {
				return nil, context.Cause(b.ctx)
			}
		}
		b.scratch = t.appendIdentity(b.scratch[:0], i)
		identity := xxh3.Hash128(b.scratch).Bytes()
		t.identities.add(identity[:])
	}
	t.head.Digest = digest(t.head.Fields, t.head.classes, t.head.Samples, t.rowHash)
	t.seal()
	return t, nil
}
