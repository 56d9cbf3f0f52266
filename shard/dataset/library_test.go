package dataset_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
	dt "github.com/shardfeed/shardfeed/shard/dataset/datasettest"
	"github.com/shardfeed/shardfeed/shard/dataset/folder"
	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

func at(path string) *folder.Config { return &folder.Config{Path: path, Labels: true} }

// reopen opens a source in a new library, as a daemon does after a restart.
func reopen(t *testing.T, env dataset.Env, source dataset.Config, id string) (*dataset.Listing, error) {
	library := dataset.NewLibrary(env)
	defer library.Close()
	l, err := library.Open(t.Context(), source, id, nil)
	if err == nil {
		t.Cleanup(l.Close)
	}
	return l, err
}

func TestAChangedFileIsAnErrorAndNoBadSample(t *testing.T) {
	root := dt.Tree(t, "a/edited.png", "a/gone.png", "a/kept.png", "a/swapped.png")
	before := dt.Open(t, at(root))
	info, err := os.Stat(root + "/a/swapped.png")
	dt.Must(t, err)
	dt.Write(t, root, "a/edited.png", "longer than before")
	dt.Write(t, root, "twin", "A/SWAPPED.PNG")
	dt.Must(t, errors.Join(os.Chtimes(root+"/twin", info.ModTime(), info.ModTime()), os.Rename(root+"/twin", root+"/a/swapped.png"),
		os.Remove(root+"/a/gone.png")))
	for _, i := range []int{0, 1, 3} {
		if _, err := dt.Read(t, before, i, "image", 0); !errors.Is(err, storage.ErrChanged) || sample.IsBad(err) {
			t.Errorf("reading %s gave %v", dt.Keys(before)[i], err)
		}
	}
	after := dt.Open(t, at(root))
	dt.Equal(t, "the edited file has its old identity", after.Identity(0) == before.Identity(0), false)
	dt.Equal(t, "the swapped file has its old identity", after.Identity(2) == before.Identity(3), false)
	dt.Equal(t, "identity of the kept file", after.Identity(1), before.Identity(2))
	dt.Equal(t, "cache", after.CacheID(), before.CacheID())
}

func TestTheDigestIsOfTheDataAndNotOfItsPlace(t *testing.T) {
	digest := func(names ...string) string { return dt.Open(t, at(dt.Tree(t, names...))).Digest() }
	want := digest("a/x.png", "b/y.png")
	dt.Equal(t, "a copy's digest", digest("a/x.png", "b/y.png"), want)
	for _, other := range [][]string{{"a/x.png"}, {"a/x.png", "b/z.png"}, {"a/x.png", "aa/", "b/y.png"}} {
		dt.Equal(t, fmt.Sprint(other, " has the same digest"), digest(other...) == want, false)
	}
}

func TestASavedListingOutlivesItsLibrary(t *testing.T) {
	root, env := dt.Tree(t, "a/x.png", "b/\xff.png", "b/z.png -> nowhere"), dataset.Env{Dir: t.TempDir()}
	first, err := reopen(t, env, at(root), "")
	dt.Must(t, err)
	dt.Write(t, root, "a/new.png", "")
	again, err := reopen(t, env, at(root), first.ID())
	dt.Must(t, err)
	dt.Equal(t, "keys", dt.Keys(again), dt.Keys(first))
	dt.Equal(t, "labels", dt.Numbers[int64](t, again, "label"), []int64{0, 1, 1})
	dt.Equal(t, "content", dt.Contents(t, again, 2, "image"), []string{"b/\xff.png"})
	dt.Equal(t, "summary", []any{again.Digest(), again.Classes(), again.Identity(2)}, []any{first.Digest(), first.Classes(), first.Identity(2)})

	_, err = reopen(t, dataset.Env{Dir: env.Dir, Roots: []string{t.TempDir()}}, at(root), first.ID())
	dt.Says(t, err, "lies outside")
}

func TestADamagedListingIsMadeAgainOnlyFromTheSameFiles(t *testing.T) {
	root, env := dt.Tree(t, "a/x.png"), dataset.Env{Dir: t.TempDir()}
	first, err := reopen(t, env, at(root), "")
	dt.Must(t, err)
	damage := func() {
		saved, _ := filepath.Glob(env.Dir + "/*")
		dt.Equal(t, "saved files", len(saved), 1)
		dt.Must(t, os.Truncate(saved[0], 100))
	}
	damage()
	again, err := reopen(t, env, at(root), first.ID())
	dt.Must(t, err)
	dt.Equal(t, "id", again.ID(), first.ID())
	damage()
	dt.Write(t, root, "a/new.png", "")
	_, err = reopen(t, env, at(root), first.ID())
	dt.Says(t, err, "changed after the source was listed")
}

func TestRootsHoldThroughLinks(t *testing.T) {
	top := dt.Tree(t, "data/ok/a/x.png", "data/ok/a/y.png -> x.png", "data-private/a/x.png", "alias -> data",
		"data/file/a/x.png -> ../../../data-private/a/x.png", "data/dir/a -> ../../data-private/a", "data/probe/a/x.png -> ../../../absent.png")
	for _, root := range []string{top + "/data", top + "/alias"} {
		dt.Equal(t, "content", dt.Contents(t, dt.Open(t, at(top+"/alias/ok"), root), 1, "image"), []string{"data/ok/a/x.png"})
		for _, path := range []string{"data-private", "data/../data-private", "data/file", "data/dir", "data/probe", "absent"} {
			_, err := dt.Try(t, at(top+"/"+path), root)
			dt.Says(t, err, "lies outside")
		}
	}
	l := dt.Open(t, at(top+"/data/ok"), top+"/data")
	dt.Must(t, errors.Join(os.Remove(top+"/data/ok/a/y.png"), os.Symlink(top+"/data-private/a/x.png", top+"/data/ok/a/y.png")))
	_, err := dt.Read(t, l, 1, "image", 0)
	dt.Says(t, err, "lies outside")
}

// made is a source of so many samples with names like ImageNet's, whose files need not exist.
type made struct {
	Samples int
	before  func(ctx context.Context, b *dataset.Builder)
}

func (m made) List(ctx context.Context, b *dataset.Builder) error {
	if m.before != nil {
		m.before(ctx, b)
	}
	image, label := b.AddField(sample.Field{Name: "image", Kind: sample.Image}), b.AddField(sample.Field{Name: "label", Kind: sample.Label, Listed: true})
	var name []byte
	for i := range m.Samples {
		name = fmt.Appendf(name[:0], "n%08d/n%08d_%d.JPEG", i/1300, i/1300, i)
		file := b.File("/data", name, storage.Info{Size: int64(i) * 7919 % (1 << 24), Version: uint64(i) * 0x9e3779b97f4a7c15})
		if err := b.Sample(name); err != nil {
			return err
		}
		b.Locate(image, dataset.Location{File: file, Length: dataset.Whole})
		b.Number(label, int64(i/1300))
	}
	return nil
}

func heap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func TestASampleTakesAtMost120Bytes(t *testing.T) {
	const n = 60_000
	before := heap()
	l := dt.Open(t, made{Samples: n})
	if each := (heap() - before) / n; each > 120 {
		t.Errorf("a sample takes %.0f bytes", each)
	}
	dt.Equal(t, "the last key", string(l.AppendKey(nil, n-1)), "n00000046/n00000046_59999.JPEG")
	dt.Equal(t, "the last label", dt.Numbers[int64](t, l, "label")[n-1], 46)
}

func BenchmarkFiftyMillionSamples(b *testing.B) {
	const n = 50_000_000
	for b.Loop() {
		before := heap()
		dt.Equal(b, "samples", dt.Open(b, made{Samples: n}).Len(), n)
		b.ReportMetric((heap()-before)/n, "B/sample")
	}
}

func TestAHungScanShowsItsProgressAndHoldsNobody(t *testing.T) {
	library, hung := dataset.NewLibrary(dataset.Env{}), make(chan struct{})
	defer library.Close()
	defer close(hung)
	ctx, cancel := context.WithCancel(t.Context())
	source := made{1, func(_ context.Context, b *dataset.Builder) {
		b.Progress("waiting", 7)
		<-hung
	}}
	_, err := library.Open(ctx, source, "", func(doing string, done int64) {
		dt.Equal(t, "progress", fmt.Sprint(doing, done), "waiting7")
		cancel()
	})
	dt.Equal(t, "error", err, context.Canceled)
}

func TestCallersWhoArriveTogetherShareAScan(t *testing.T) {
	const callers = 8
	library, gate := dataset.NewLibrary(dataset.Env{}), make(chan struct{})
	defer library.Close()
	var waiting, scans atomic.Int64
	source := made{3, func(ctx context.Context, b *dataset.Builder) {
		for tick := int64(0); ctx.Err() == nil; tick++ {
			select {
			case <-gate:
				scans.Add(1)
				return
			case <-time.After(time.Millisecond):
				b.Progress("waiting", tick)
			}
		}
	}}
	var group sync.WaitGroup
	for range callers {
		arrived := sync.OnceFunc(func() {
			if waiting.Add(1) == callers {
				close(gate)
			}
		})
		group.Go(func() {
			if l, err := library.Open(t.Context(), source, "", func(string, int64) { arrived() }); err != nil {
				t.Error(err)
			} else {
				l.Close()
			}
		})
	}
	if group.Wait(); scans.Load() > 2 { // A slow machine lets some arrive late, and those share a second one.
		t.Errorf("%d callers caused %d scans", callers, scans.Load())
	}
}

func TestAParsersPanicIsAnError(t *testing.T) {
	dt.Refused(t, made{1, func(context.Context, *dataset.Builder) { panic("broken") }}, "broken")
}
