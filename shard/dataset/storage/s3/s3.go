// Package s3 is the storage.Store for s3:// URLs. It takes credentials and endpoints from where AWS's tools do.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"github.com/zeebo/xxh3"

	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

// Scheme begins every URL of this store.
const Scheme = "s3://"

const (
	attempts    = 8
	maxBackoff  = 4 * time.Second
	connections = 256
)

// Store reads buckets with the daemon's credentials.
type Store struct {
	roots []string
	// silence is how long a request may go without a byte before it is made again.
	silence time.Duration

	mu      sync.Mutex
	client  *sdk.Client
	regions sync.Map // bucket → its region, where that is not the configured one
}

// New returns a store, confined to the s3:// URLs among roots if there are any roots at all. It connects at first use.
func New(roots []string) *Store { return &Store{roots: roots, silence: 15 * time.Second} }

func (s *Store) connect(ctx context.Context) (*sdk.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client != nil {
		return s.client, nil
	}
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithDefaultRegion("us-east-1"),
		config.WithLogger(logging.Nop{}),
		config.WithResponseChecksumValidation(aws.ResponseChecksumValidationWhenRequired), // Ranges have none.
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
			t.MaxIdleConns, t.MaxIdleConnsPerHost, t.MaxConnsPerHost, t.ResponseHeaderTimeout = connections, connections, connections, s.silence
		})),
		config.WithRetryer(func() aws.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) {
				o.MaxAttempts, o.MaxBackoff, o.RateLimiter = attempts, maxBackoff, ratelimit.None
				o.Retryables = append(o.Retryables, retry.RetryableHTTPStatusCode{Codes: map[int]struct{}{http.StatusTooManyRequests: {}}})
			})
		}))
	if err != nil {
		return nil, fmt.Errorf("cannot read the daemon's AWS settings: %w", err)
	}
	if public, _ := strconv.ParseBool(os.Getenv("AWS_NO_SIGN_REQUEST")); public || strings.EqualFold(os.Getenv("AWS_NO_SIGN_REQUEST"), "yes") {
		cfg.Credentials = aws.AnonymousCredentials{}
	}
	s.client = sdk.NewFromConfig(cfg, func(o *sdk.Options) {
		o.UsePathStyle = o.BaseEndpoint != nil // Few other servers have a DNS name for each bucket.
	})
	return s.client, nil
}

// object is a key in a bucket.
type object struct{ url, bucket, key string }

func parse(url string) object {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(url, Scheme), "/")
	// Some servers resolve dots themselves, which must not lead out of a root.
	if slices.ContainsFunc(strings.Split(key, "/"), func(name string) bool { return name == "." || name == ".." }) {
		key = path.Clean("/" + key)[1:]
	}
	return object{url, bucket, key}
}

// folder returns the key as the prefix of what lies below it.
func (o object) folder() string {
	if o.key == "" {
		return ""
	}
	return strings.TrimSuffix(o.key, "/") + "/"
}

// locate refuses what the roots do not hold, before any request, since that would spend the daemon's credentials.
func (s *Store) locate(url string) (object, error) {
	o := parse(url)
	held := func(root string) bool {
		r := parse(root)
		return strings.HasPrefix(root, Scheme) && r.bucket == o.bucket && strings.HasPrefix(o.folder(), r.folder()) && !strings.Contains(o.key, `\`)
	}
	if len(s.roots) > 0 && !slices.ContainsFunc(s.roots, held) {
		return o, storage.Outside(url, s.roots)
	}
	if o.bucket == "" {
		return o, fmt.Errorf("%s names no bucket; write s3://BUCKET/KEY", url)
	}
	return o, nil
}

// call makes a request, and makes it again in the bucket's own region if the answer names another.
func call[In, Out any](ctx context.Context, s *Store, bucket string,
	request func(*sdk.Client, context.Context, In, ...func(*sdk.Options)) (Out, error), in In,
) (out Out, err error) {
	client, err := s.connect(ctx)
	if err != nil {
		return out, err
	}
	for range 2 {
		known, _ := s.regions.Load(bucket)
		region, _ := known.(string)
		out, err = request(client, ctx, in, func(o *sdk.Options) {
			region = cmp.Or(region, o.Region)
			o.Region = region
		})
		_, header := answer(err)
		own := cmp.Or(header.Get("X-Amz-Bucket-Region"), region)
		if own == region {
			break
		}
		s.regions.Store(bucket, own)
	}
	return out, err
}

// answer returns what the server said with an error, if it said anything.
func answer(err error) (status int, header http.Header) {
	if e, ok := errors.AsType[*awshttp.ResponseError](err); ok && e.Response != nil && e.Response.Response != nil {
		return e.Response.StatusCode, e.Response.Header
	}
	return 0, nil
}

func status(err error) int {
	code, _ := answer(err)
	return code
}

// explain names the object. Of a server's answer it repeats only the code, since the rest may tell of the daemon's account.
func explain(ctx context.Context, o object, err error) error {
	code := ""
	if e, ok := errors.AsType[smithy.APIError](err); ok {
		code = e.ErrorCode()
	}
	const remedy = "the daemon reads with the AWS settings that it was started with; mend them and run `shardfeed stop`"
	switch status := status(err); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case status == http.StatusNotFound:
		return &fs.PathError{Op: "cannot find", Path: o.url, Err: fs.ErrNotExist}
	case status == http.StatusForbidden || status == http.StatusUnauthorized || status == http.StatusBadRequest:
		return fmt.Errorf("cannot read %s: access was refused (%d %.60s); %s", o.url, status, code, remedy)
	case status >= http.StatusMultipleChoices:
		return fmt.Errorf("cannot read %s: the server keeps answering %d %.60s", o.url, status, code)
	case strings.Contains(err.Error(), "get identity"): // The SDK has no type for it. Its text may quote a helper's output.
		return fmt.Errorf("cannot read %s: no AWS credentials were found, or they have expired; %s. A public bucket needs AWS_NO_SIGN_REQUEST=true", o.url, remedy)
	}
	return fmt.Errorf("cannot read %s: %w", o.url, err)
}

func describe(size *int64, etag *string) storage.Info {
	return storage.Info{Size: aws.ToInt64(size), Version: xxh3.HashString(strings.Trim(aws.ToString(etag), `"`))}
}

// Stat implements storage.Store. A folder is a prefix that some key has.
func (s *Store) Stat(ctx context.Context, url string) (storage.Info, error) {
	o, err := s.locate(url)
	if err != nil {
		return storage.Info{}, err
	}
	var refusal error
	if o.key != o.folder() && !s.isRoot(o) {
		head, err := call(ctx, s, o.bucket, (*sdk.Client).HeadObject, &sdk.HeadObjectInput{Bucket: &o.bucket, Key: &o.key})
		switch code := status(err); {
		case err == nil && aws.ToInt64(head.ContentLength) > 0:
			return describe(head.ContentLength, head.ETag), nil
		case err == nil: // Tools leave empty objects to stand for folders.
			info, err := s.statFolder(ctx, o)
			if errors.Is(err, fs.ErrNotExist) {
				return describe(head.ContentLength, head.ETag), nil
			}
			return info, err
		case code == http.StatusForbidden: // A policy may allow only what lies below it.
			refusal = explain(ctx, o, err)
		case code != http.StatusNotFound:
			return storage.Info{}, explain(ctx, o, err)
		}
	}
	info, err := s.statFolder(ctx, o)
	if errors.Is(err, fs.ErrNotExist) {
		err = cmp.Or(refusal, err)
	}
	return info, err
}

// isRoot reports whether o is a root itself, which grants the folder of that name and not an object beside it.
func (s *Store) isRoot(o object) bool {
	return slices.ContainsFunc(s.roots, func(root string) bool { r := parse(root); return r.bucket == o.bucket && r.folder() == o.folder() })
}

func (s *Store) statFolder(ctx context.Context, o object) (storage.Info, error) {
	found, err := call(ctx, s, o.bucket, (*sdk.Client).ListObjectsV2,
		&sdk.ListObjectsV2Input{Bucket: &o.bucket, Prefix: new(o.folder()), MaxKeys: new(int32(1))})
	if err != nil {
		return storage.Info{}, explain(ctx, o, err)
	}
	if len(found.Contents) == 0 && !aws.ToBool(found.IsTruncated) && o.key != "" {
		return storage.Info{}, &fs.PathError{Op: "cannot find", Path: o.url, Err: fs.ErrNotExist}
	}
	return storage.Info{Type: storage.Folder}, nil
}
