package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"

	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

// A long read is made of parts, some at once, because one connection is slower than the network.
const (
	partSize    = 4 << 20
	partsAtOnce = 8
	// sip is how much must come within the store's silence.
	sip = 64 << 10
)

// errBroken is an answer that began and did not end. The SDK retries only until it begins.
var errBroken = errors.New("the connection broke or stalled")

// ReadAt implements storage.Store.
func (s *Store) ReadAt(ctx context.Context, url string, want storage.Info, dst []byte, offset int64) error {
	o, err := s.locate(url)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(partsAtOnce)
	for start := 0; start < len(dst); start += partSize {
		group.Go(func() error {
			return storage.Retry(ctx, func(err error) bool { return errors.Is(err, errBroken) }, func() error {
				return s.get(ctx, o, want, dst[start:min(len(dst), start+partSize)], offset+int64(start))
			})
		})
	}
	return group.Wait()
}

func (s *Store) get(ctx context.Context, o object, want storage.Info, dst []byte, offset int64) error {
	request, cancel := context.WithCancel(ctx)
	defer cancel()
	span := fmt.Sprintf("%d-%d", offset, offset+int64(len(dst))-1)
	out, err := call(request, s, o.bucket, (*sdk.Client).GetObject, &sdk.GetObjectInput{Bucket: &o.bucket, Key: &o.key, Range: new("bytes=" + span)})
	if code := status(err); code == http.StatusNotFound || code == http.StatusRequestedRangeNotSatisfiable {
		return storage.Changed(o.url)
	} else if err != nil {
		return explain(ctx, o, err)
	}
	defer func() { _ = out.Body.Close() }()
	if describe(&want.Size, out.ETag) != want {
		return storage.Changed(o.url)
	}
	whole := out.ContentRange == nil && offset == 0
	if !whole && !strings.HasPrefix(aws.ToString(out.ContentRange), "bytes "+span+"/") {
		return fmt.Errorf("cannot read %s: asked for bytes %s, the server sent %.60q", o.url, span, aws.ToString(out.ContentRange))
	}
	watchdog := time.AfterFunc(s.silence, cancel)
	defer watchdog.Stop()
	for len(dst) > 0 {
		n, err := io.ReadFull(out.Body, dst[:min(len(dst), sip)])
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return fmt.Errorf("cannot read %s: %w (%s)", o.url, errBroken, err.Error())
		}
		dst = dst[n:]
		watchdog.Reset(s.silence)
	}
	return nil
}

// Open implements storage.Store.
func (s *Store) Open(ctx context.Context, url string, want storage.Info) (storage.File, error) {
	if _, err := s.locate(url); err != nil {
		return nil, err
	}
	return &file{ctx: ctx, store: s, url: url, want: want}, nil
}

// file holds no connection between reads.
type file struct {
	ctx   context.Context
	store *Store
	url   string
	want  storage.Info

	position       int64
	buffer, unread []byte
}

func (f *file) ReadAt(dst []byte, offset int64) (int, error) {
	n := int(max(0, min(int64(len(dst)), f.want.Size-offset)))
	if err := f.store.ReadAt(f.ctx, f.url, f.want, dst[:n], offset); err != nil {
		return 0, err
	} else if n < len(dst) {
		return n, io.EOF
	}
	return n, nil
}

func (f *file) Read(dst []byte) (int, error) {
	if len(f.unread) == 0 {
		if f.buffer == nil {
			f.buffer = make([]byte, min(f.want.Size+1, 4*partSize))
		}
		n, err := f.ReadAt(f.buffer, f.position)
		if f.unread, f.position = f.buffer[:n], f.position+int64(n); n == 0 {
			return 0, err
		}
	}
	n := copy(dst, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}

func (f *file) Close() error { return nil }
