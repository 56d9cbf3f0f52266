package video

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

// reader implements dataset.SequenceReader.
type reader struct {
	table *dataset.Table
	ffmpeg
}

// NewReader implements dataset.ReaderConfig. Frame folders need no ffmpeg.
func (c *Config) NewReader(ctx context.Context, t *dataset.Table) (_ dataset.Reader, err error) {
	r := &reader{table: t}
	if len(t.Extra()) > 0 {
		if r.ffmpeg, err = findFFmpeg(ctx, c.FPS); err != nil {
			return nil, fmt.Errorf("%s holds video files: %w", c.Path, err)
		}
	}
	return r, nil
}

func (r *reader) Decoder() string { return r.version }

func (r *reader) Sequential(i int) bool { return r.table.Location(i, 0, 0).Offset == isFile }

func (r *reader) Read(ctx context.Context, i, field, frame int, buf *[]byte) (data sample.Data, err error) {
	data.Encoded, err = r.table.ReadRange(ctx, r.table.Location(i, field, frame), buf)
	return data, err
}

func (*reader) Close() error { return nil }

func (r *reader) EachFrame(ctx context.Context, i, field int, visit func(t int, d sample.Data) error) error {
	path, info := r.table.File(r.table.Location(i, field, 0).File)
	if info.Size == 0 {
		return sample.Badf("the file is empty")
	}
	in, err := dataset.Shield(ctx, func() (*input, error) { return r.open(ctx, path, info) }, func(wait func() (*input, error)) {
		if in, err := wait(); err == nil {
			in.close()
		}
	})
	if err != nil {
		return err
	}
	defer func() { go in.close() }() // Closing, too, waits for a dead mount.

	shown, stopped := 0, false
	fresh := func(t int, d sample.Data) error {
		if t < shown {
			return nil
		}
		shown++
		err := visit(t, d)
		stopped = err != nil
		return err
	}
	// ffmpeg ends a video at a failed read just as where a file was cut. The file is to blame only if it can be
	// read in full and another run gets no further.
	for before := -1; ; before = shown {
		unread, err := r.decode(ctx, in.file, fresh)
		if stopped || ctx.Err() != nil {
			return err
		}
		if err := in.verify(ctx, unread); err != nil {
			return err
		}
		if !unread || shown == before {
			if err != nil && !sample.IsBad(err) {
				err = fmt.Errorf("cannot decode %s: %w", path, err)
			}
			return err
		}
	}
}

// input is a video as ffmpeg gets it: an open file that can seek.
type input struct {
	file  *os.File
	local *storage.LocalFile // nil for a copy of an object
}

func (r *reader) open(ctx context.Context, path string, info storage.Info) (*input, error) {
	file, err := r.table.Open(ctx, path, info)
	if err != nil {
		return nil, err
	}
	if local, ok := file.(*storage.LocalFile); ok {
		return &input{local.OS, local}, nil
	}
	defer file.Close()
	copied, err := os.CreateTemp("", "shardfeed-video-")
	if err != nil {
		return nil, fmt.Errorf("cannot copy %s for ffmpeg: %w", path, err)
	}
	if err = os.Remove(copied.Name()); err == nil {
		_, err = io.Copy(copied, file)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot copy %s for ffmpeg: %w", path, err), copied.Close())
	}
	return &input{file: copied}, nil
}

// verify checks that the file has not changed and, if whole is set, that all of it can be read.
func (in *input) verify(ctx context.Context, whole bool) error {
	if in.local == nil {
		return nil
	}
	_, err := dataset.Shield(ctx, func() (int64, error) {
		if whole {
			return io.Copy(io.Discard, io.NewSectionReader(in.local, 0, 1<<62))
		}
		return 0, in.local.Check()
	}, func(func() (int64, error)) {})
	return err
}

func (in *input) close() { _ = in.file.Close() }
