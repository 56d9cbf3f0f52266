package produce

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/shardfeed/shardfeed/daemon/wire"
	"github.com/shardfeed/shardfeed/ops/codec"
	"github.com/shardfeed/shardfeed/ops/sample"
)

// decoded is one field, or one frame of it. The field's kind says which member is set.
type decoded struct {
	plane  sample.Plane
	tensor sample.Tensor
	text   []byte
}

// maxPooledBytes keeps one huge file from pinning its buffer.
const maxPooledBytes = 32 << 20

func (e *Engine) recycle(buffers ...*[]byte) {
	for _, buffer := range buffers {
		if cap(*buffer) <= maxPooledBytes {
			e.buffers.Put(buffer)
		}
	}
}

// fetch shows use the stored bytes of one field. It gives up the turn's worker to wait for them.
func (f *Feed) fetch(t *turn, i, field, frame int, use func(sample.Data) error) error {
	t.yield()
	buffer, start := f.engine.buffers.Get().(*[]byte), time.Now()
	defer f.engine.recycle(buffer)
	data, err := f.listing.Read(t.ctx, i, field, frame, buffer)
	f.engine.counters.spent(reading, start)
	if err != nil {
		return inField(field, err)
	}
	return use(data)
}

// read fetches and decodes. What use sees lasts only for the call.
func (f *Feed) read(t *turn, i, field, frame int, use func(decoded) error) error {
	return f.fetch(t, i, field, frame, func(data sample.Data) error { return f.decode(t, i, field, data, use) })
}

// decode leaves the turn holding a worker.
func (f *Feed) decode(t *turn, i, field int, data sample.Data, use func(decoded) error) error {
	about := &f.listing.Fields()[field]
	upright, err := f.turnsUpright(t, i, about, data)
	if err != nil {
		return err
	}
	if err := t.hold(); err != nil {
		return err
	}
	var d decoded
	start := time.Now()
	switch {
	case about.Kind.Spatial():
		d.plane, err = t.Decoder.Plane(data, about, codec.Options{Channels: f.channels, Upright: upright})
		f.engine.counters.decoded.Add(1)
	case about.Kind == sample.Text:
		d.text = data.Encoded
	default:
		d.tensor, err = t.Decoder.Tensor(data)
	}
	start = f.engine.counters.spent(decoding, start)
	if err == nil {
		err = use(d)
		f.engine.counters.spent(preparing, start)
	}
	t.done.Add(1)
	return inField(field, err)
}

// turnsUpright reports whether to apply a picture's EXIF orientation. Annotations that fit only the stored image were
// drawn on that one, so they overrule it.
func (f *Feed) turnsUpright(t *turn, i int, about *sample.Field, data sample.Data) (bool, error) {
	size, declared := f.listing.DeclaredSize(i)
	companion := -1
	for field, other := range f.listing.Fields() {
		if companion < 0 && other.Kind.Spatial() && other.Kind != sample.Image {
			companion = field
		}
	}
	if !f.listing.Exif() || about.Kind != sample.Image || !declared && companion < 0 {
		return f.listing.Exif(), nil
	}
	header, err := codec.Probe(data.Encoded)
	if err != nil || header.Upright() == header.Size {
		return true, nil //nolint:nilerr // Decoding reports what is wrong with the file.
	}
	if !declared {
		err = f.read(t, i, companion, 0, func(d decoded) error {
			size = sample.Size{H: d.plane.H, W: d.plane.W}
			return nil
		})
	}
	if sample.IsBad(err) {
		err = nil
	}
	return size != header.Size, err
}

// fieldError remembers which of a sample's files an error is about.
type fieldError struct {
	error
	field int
}

func (e fieldError) Unwrap() error { return e.error }

func inField(field int, err error) error {
	if err == nil {
		return nil
	}
	return fieldError{err, field}
}

// blame names the file behind an unreadable sample.
func (f *Feed) blame(i int, err error) wire.BadSample {
	field := f.mainField()
	if e, ok := errors.AsType[fieldError](err); ok {
		field = e.field
	}
	return wire.BadSample{Path: f.listing.Path(i, field), Reason: err.Error()}
}

func (f *Feed) mainField() int {
	if len(f.needs) == 0 {
		return 0
	}
	return f.needs[0]
}

// errFault is a memory fault, which means that a file of the cache was cut short under its mapping.
var errFault = errors.New("the cache's files were damaged while in use")

// guarded keeps a panic, on whatever bytes, from taking down every other stream of the daemon.
func guarded(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch r := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = errFault
		default:
			err = &wire.Error{Kind: wire.DaemonError, Message: fmt.Sprintf("this is a bug in shardfeed: %v\n%s", r, debug.Stack())}
		}
	}()
	return work()
}
