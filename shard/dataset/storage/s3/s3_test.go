package s3_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardfeed/shardfeed/shard/dataset"
	dt "github.com/shardfeed/shardfeed/shard/dataset/datasettest"
	"github.com/shardfeed/shardfeed/shard/dataset/storage"
	"github.com/shardfeed/shardfeed/shard/dataset/storage/s3"
)

// bucket is a server's bucket, and a folder with the same files.
type bucket struct {
	endpoint, twin string
	put            func(key, content string)
}

func (b bucket) write(t *testing.T, key, content string) {
	b.put(key, content)
	dt.Write(t, b.twin, key, content)
}

func TestSeaweedFS(t *testing.T) {
	b := bucket{twin: t.TempDir()}
	b.endpoint, b.put = s3.Serve(t)
	t.Run("walks as a folder does", b.walks)
	t.Run("notices changes", b.changes)
	t.Run("rides out faults", b.faults)
	t.Run("keeps to its roots", b.roots)
	t.Run("feeds every source", b.sources)
}

func walk(t *testing.T, store storage.Store, root string, f storage.Filter) (seen []string) {
	dt.Must(t, store.Walk(t.Context(), root, f, func(rel []byte, info storage.Info) error {
		seen = append(seen, fmt.Sprintf("%s %d %d", rel, info.Type, info.Size))
		return nil
	}))
	return seen
}

func (b bucket) walks(t *testing.T) {
	for _, key := range []string{"a/x.png", "a-b/x.png", "a.png", "a/b/c/d.png", "a/b-c.png", "a/b/e.txt", "a/n/e.txt", "é/1 + 1%20.png", ".git/x.png", "a/._x.png"} {
		b.write(t, "tree/"+key, key)
	}
	var group errgroup.Group
	group.SetLimit(8)
	for n := range 1010 { // more than a page
		group.Go(func() error {
			b.write(t, fmt.Sprintf("tree/many/%d.png", n), "x")
			return nil
		})
	}
	dt.Must(t, group.Wait())
	for _, f := range []storage.Filter{{}, {Keep: dataset.IsImage}, {Depth: 1}, {Depth: 2, Keep: dataset.IsImage}} {
		dt.Equal(t, "the walk", walk(t, s3.New(nil), "s3://data/tree", f), walk(t, storage.NewLocal(nil), b.twin+"/tree", f))
	}
	for url, want := range map[string]storage.Type{"": storage.Folder, "/tree": storage.Folder, "/tree/a/b/": storage.Folder, "/tree/é/1 + 1%20.png": storage.Regular} {
		info, err := s3.New(nil).Stat(t.Context(), "s3://data"+url)
		dt.Must(t, err)
		dt.Equal(t, url, info.Type, want)
	}
	_, err := s3.New(nil).Stat(t.Context(), "s3://data/tre")
	dt.Equal(t, "missing", errors.Is(err, fs.ErrNotExist), true)

	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
	_, err = s3.New(nil).Stat(t.Context(), "s3://data/tree/a.png")
	dt.Says(t, err, "s3://data/tree/a.png", "refused")
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	_, err = s3.New(nil).Stat(t.Context(), "s3://data/tree/a.png")
	dt.Says(t, err, "no AWS credentials")
}

func (b bucket) changes(t *testing.T) {
	store := s3.New(nil)
	b.put("edited", "one")
	info, err := store.Stat(t.Context(), "s3://data/edited")
	dt.Must(t, err)
	b.put("edited", "two")
	for _, url := range []string{"s3://data/edited", "s3://data/deleted"} {
		dt.Equal(t, url, errors.Is(store.ReadAt(t.Context(), url, info, make([]byte, 3), 0), storage.ErrChanged), true)
	}
}

func (b bucket) faults(t *testing.T) {
	content := make([]byte, 9<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	b.put("large", string(content))
	info, err := s3.New(nil).Stat(t.Context(), "s3://data/large")
	dt.Must(t, err)
	var down atomic.Bool
	count := s3.Proxy(t, b.endpoint, func(n int64, w http.ResponseWriter, r *http.Request, forward http.Handler) {
		time.Sleep(20 * time.Millisecond)
		switch {
		case down.Load():
			w.WriteHeader(http.StatusGone)
		case n == 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case n == 2:
			w.WriteHeader(http.StatusTooManyRequests)
		case n == 3: // no answer
			<-r.Context().Done()
		case n == 4:
			panic(http.ErrAbortHandler)
		case n <= 6: // half an answer, then a reset or silence
			whole := httptest.NewRecorder()
			forward.ServeHTTP(whole, r)
			maps.Copy(w.Header(), whole.Header())
			w.WriteHeader(whole.Code)
			if _, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2]); n == 6 {
				<-r.Context().Done()
			}
		default:
			forward.ServeHTTP(w, r)
		}
	})
	store, got := s3.Impatient(), make([]byte, len(content)-5)
	dt.Must(t, store.ReadAt(t.Context(), "s3://data/large", info, got, 5))
	if !bytes.Equal(got, content[5:]) || count.Load() < 6+3 {
		t.Errorf("the bytes differ after %d requests", count.Load())
	}
	down.Store(true)
	dt.Says(t, store.ReadAt(t.Context(), "s3://data/large", info, got[:1], 0), "s3://data/large", "410")
}

func (b bucket) roots(t *testing.T) {
	b.put("open/a", "a")
	count := s3.Proxy(t, b.endpoint, nil)
	for _, roots := range [][]string{{"/data"}, {"s3://data/open"}} {
		store := s3.New(roots)
		for _, url := range []string{"s3://data", "s3://data/open2/a", "s3://data/open/../edited", `s3://data/open/..\edited`, "s3://data2/open/a"} {
			_, stat := store.Stat(t.Context(), url)
			_, open := store.Open(t.Context(), url, storage.Info{})
			for _, err := range []error{stat, open, store.ReadAt(t.Context(), url, storage.Info{}, []byte{0}, 0), store.Walk(t.Context(), url, storage.Filter{}, nil)} {
				dt.Equal(t, url, errors.Is(err, storage.ErrOutside), true)
			}
		}
	}
	dt.Equal(t, "requests", count.Load(), 0)
	dt.Equal(t, "the walk", walk(t, s3.New([]string{"s3://data/open/"}), "s3://data/open", storage.Filter{}), []string{"a 0 1"})
}

func TestFollowsABucketToItsRegion(t *testing.T) {
	count := s3.Proxy(t, "", func(_ int64, w http.ResponseWriter, r *http.Request, _ http.Handler) {
		w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
		if w.Header().Set("Content-Length", "7"); !strings.Contains(r.Header.Get("Authorization"), "/eu-north-1/") {
			w.WriteHeader(http.StatusMovedPermanently)
		}
	})
	store := s3.New(nil)
	for range 2 {
		info, err := store.Stat(t.Context(), "s3://data/a")
		dt.Must(t, err)
		dt.Equal(t, "size", info.Size, 7)
	}
	dt.Equal(t, "requests", count.Load(), 3)
}
