package codec

import (
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/zlib"
)

// inflater unpacks the zlib stream of a PNG.
type inflater struct {
	fast   libdeflate
	source bytes.Reader
	reader io.ReadCloser
}

// inflate fills dst. libdeflate takes only a flawless stream of exactly that length, so that every doubtful one is
// judged by the same code in all builds.
func (f *inflater) inflate(dst, src []byte) error {
	if f.fast.inflate(dst, src) {
		return nil
	}
	err := f.open(src)
	if err == nil {
		_, err = io.ReadFull(f.reader, dst)
	}
	if isEnd(err) {
		return truncated(PNG)
	}
	if err == nil {
		// Read on to the checksum. Like Pillow, forgive surplus data, and a file that ends after its last pixel.
		_, err = io.CopyN(io.Discard, f.reader, int64(len(dst)))
	}
	if err != nil && !isEnd(err) {
		return corrupt(PNG, "%w", err)
	}
	return nil
}

func (f *inflater) open(src []byte) (err error) {
	f.source.Reset(src)
	if resetter, ok := f.reader.(zlib.Resetter); ok {
		return resetter.Reset(&f.source, nil)
	}
	f.reader, err = zlib.NewReader(&f.source)
	return err
}

func (f *inflater) close() { f.fast.close() }

func isEnd(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }
