package client_test

import (
	"bytes"
	"context"
	"errors"
	"log"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/shardfeed/shardfeed/daemon"
	"github.com/shardfeed/shardfeed/daemon/client"
	"github.com/shardfeed/shardfeed/daemon/daemontest"
	"github.com/shardfeed/shardfeed/daemon/home"
	"github.com/shardfeed/shardfeed/daemon/shm"
	"github.com/shardfeed/shardfeed/daemon/wire"
)

const samples, side, rows = 25, 8, 4

// TestMain runs the tests in a folder that holds "train", with a daemon at SHARDFEED_HOME.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "shardfeed-")
	if err != nil {
		log.Fatal(err)
	}
	stop, err := daemontest.Run(daemon.Config{Home: home.Dir(dir + "/home"), CacheSize: 1 << 26})
	err = errors.Join(err, os.Chdir(dir), os.Setenv("SHARDFEED_HOME", dir+"/home"), daemontest.WriteImages("train", samples, side))
	if err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := errors.Join(stop(), os.RemoveAll(dir), goleak.Find()); err != nil {
		log.Fatal(err)
	}
}

func eachTransport(t *testing.T, test func(*testing.T, client.Options)) {
	for _, transport := range []string{wire.Shm, wire.Nats} {
		t.Run(transport, func(t *testing.T) {
			if transport == wire.Shm && !shm.Supported {
				t.Skip("needs Linux")
			}
			test(t, client.Options{Spec: spec(), Transport: transport, Prefetch: 2, Program: "true"})
		})
	}
}

func spec() map[string]any { return map[string]any{"source": "train", "batch_size": rows} }

func open(t *testing.T, o client.Options) *client.Loader {
	t.Helper()
	loader, err := client.Open(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(loader.Close)
	return loader
}

func take(t *testing.T, loader *client.Loader, count int) (batches []*client.Batch) {
	t.Helper()
	for range count {
		b, err := loader.Next(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(b.Release)
		batches = append(batches, b)
	}
	return batches
}

// checkRun checks the batches of an unshuffled rank 0 of 1, the first of which has the given number in the run.
func checkRun(t *testing.T, batches []*client.Batch, first int) {
	t.Helper()
	const steps = (samples + rows - 1) / rows
	for k, b := range batches {
		epoch, step := (first+k)/steps, (first+k)%steps
		var want []byte
		for i := step * rows; i < min((step+1)*rows, samples); i++ {
			want = append(want, daemontest.Pixels(i, side)...)
		}
		got, err := client.Values[uint8](b, "image")
		if err != nil || b.Epoch != epoch || b.Step != step || b.Last != (step == steps-1) || !bytes.Equal(got, want) {
			t.Fatalf("batch %d is step %d of epoch %d, or has other pixels (error: %v)", first+k, b.Step, b.Epoch, err)
		}
	}
}

func checkError(t *testing.T, err error, kind wire.ErrorKind, text string) {
	t.Helper()
	if e, ok := errors.AsType[*wire.Error](err); !ok || e.Kind != kind || !strings.Contains(e.Message, text) {
		t.Fatalf("got %#v, want a %s error with %q", err, kind, text)
	}
}

func TestKeptBatchesNeverBlockAndOutliveTheLoader(t *testing.T) {
	eachTransport(t, func(t *testing.T, o client.Options) {
		loader := open(t, o)
		batches := take(t, loader, 30)
		loader.Close()
		checkRun(t, batches, 0)
	})
}

func TestReleasedMemoryIsUsedAgainWithoutMixingBatches(t *testing.T) {
	eachTransport(t, func(t *testing.T, o client.Options) {
		loader, places := open(t, o), map[*uint8]bool{}
		for k := range 50 {
			batch := take(t, loader, 1)
			checkRun(t, batch, k)
			pixels, _ := client.Values[uint8](batch[0], "image")
			places[&pixels[0]] = true
			batch[0].Release()
		}
		if len(places) > 5 {
			t.Errorf("50 batches lay in %d places", len(places))
		}
	})
}

func TestRestartsMidStreamChangeNothing(t *testing.T) {
	eachTransport(t, func(t *testing.T, o client.Options) {
		o.Home = t.TempDir()
		stop := daemontest.Start(t, daemon.Config{Home: home.Dir(o.Home)})
		loader := open(t, o)
		batches := take(t, loader, 2)
		for range 4 {
			stop()
			stop = daemontest.Start(t, daemon.Config{Home: home.Dir(o.Home)})
			batches = append(batches, take(t, loader, 5)...)
		}
		stop()
		checkRun(t, batches, 0)

		var err error
		for b := new(client.Batch); err == nil; b, err = loader.Next(t.Context()) {
			b.Release()
		}
		checkError(t, err, wire.DaemonError, "lost 3 times at one position")
	})
}

func TestStateAndSeek(t *testing.T) {
	eachTransport(t, func(t *testing.T, o client.Options) {
		loader := open(t, o)
		take(t, loader, 9)
		o.Position.State = loader.State()
		checkRun(t, take(t, open(t, o), 7), 9)
		if err := loader.Seek(t.Context(), wire.Position{Epoch: 3}); err != nil {
			t.Fatal(err)
		}
		checkRun(t, take(t, loader, 2), 21)
	})
}

func TestABatchLargerThanTheWindowArrivesWhole(t *testing.T) {
	var images [][]byte
	eachTransport(t, func(t *testing.T, o client.Options) {
		o.Prefetch, o.Spec.(map[string]any)["ops"] = 1, []any{map[string]any{"center_crop": 900}}
		pixels, _ := client.Values[uint8](take(t, open(t, o), 2)[1], "image")
		images = append(images, slices.Clone(pixels))
	})
	if last := images[len(images)-1]; len(last) <= wire.WindowBytes || !bytes.Equal(images[0], last) {
		t.Error("the transports deliver different bytes")
	}
}

func TestAStreamThatDoesNotFitInMemoryIsRefused(t *testing.T) {
	eachTransport(t, func(t *testing.T, o client.Options) {
		huge := o
		huge.Prefetch = wire.MaxPrefetch
		huge.Spec = map[string]any{"source": "train", "batch_size": 2048, "pad_last": true, "ops": []any{map[string]any{"center_crop": 1024}}}
		_, err := open(t, huge).Next(t.Context())
		checkError(t, err, wire.SpecError, "of memory is needed")
		checkRun(t, take(t, open(t, o), 1), 0)
	})
}

func TestACancelledWaitLosesNoBatch(t *testing.T) {
	eachTransport(t, func(t *testing.T, o client.Options) {
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		loader := open(t, o)
		var batches []*client.Batch
		for range 10 {
			if b, err := loader.Next(cancelled); err == nil {
				t.Cleanup(b.Release)
				batches = append(batches, b)
			} else if !errors.Is(err, context.Canceled) {
				t.Fatal(err)
			}
			batches = append(batches, take(t, loader, 1)...)
		}
		checkRun(t, batches, 0)
	})
}

func TestNamesAndMisuse(t *testing.T) {
	loader := open(t, client.Options{Spec: spec()})
	key, keyErr := loader.Key(t.Context(), 24)
	classes, err := loader.Classes(t.Context())
	if key != "class02/0024.png" || !slices.Equal(classes, []string{"class00", "class01", "class02"}) {
		t.Errorf("got %q (%v) and %q (%v)", key, keyErr, classes, err)
	}
	_, err = loader.Key(t.Context(), samples)
	checkError(t, err, wire.SpecError, "out of range")

	batch := take(t, loader, 1)[0]
	_, wrongType := client.Values[float32](batch, "image")
	_, wrongName := client.Values[uint8](batch, "mask")
	batch.Release()
	_, released := client.Values[uint8](batch, "image")
	loader.Close()
	_, closed := loader.Next(t.Context())
	for text, err := range map[string]error{"holds uint8": wrongType, "no field": wrongName, "released": released, "closed": closed} {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want %q", err, text)
		}
	}
}

func TestOpenNamesTheCause(t *testing.T) {
	for text, c := range map[string]struct {
		kind wire.ErrorKind
		client.Options
	}{
		"batch_size":          {wire.SpecError, client.Options{Spec: map[string]any{"source": "train", "batch_sise": 1}}},
		"cannot read":         {wire.SpecError, client.Options{File: "absent.yaml"}},
		"starting one failed": {wire.DaemonError, client.Options{Spec: spec(), Home: t.TempDir(), Program: "./absent"}},
		"for rank 1":          {wire.ClusterError, client.Options{Spec: spec(), Job: "alone", WorldSize: 2, Timeout: time.Millisecond}},
	} {
		_, err := client.Open(t.Context(), c.Options)
		checkError(t, err, c.kind, text)
	}
}

func TestWorkersWithoutARankAreNumbered(t *testing.T) {
	ranks := make([]int, 3)
	var workers sync.WaitGroup
	for i := range ranks {
		workers.Go(func() {
			loader, err := client.Open(t.Context(), client.Options{Spec: spec(), Job: "auto", Rank: wire.AutoRank, WorldSize: 3})
			if err != nil {
				t.Error(err)
				return
			}
			ranks[i] = loader.Rank()
			loader.Close()
		})
	}
	workers.Wait()
	if slices.Sort(ranks); !slices.Equal(ranks, []int{0, 1, 2}) {
		t.Errorf("the ranks are %v", ranks)
	}
}

func TestAnotherProtocolIsRefused(t *testing.T) {
	conn, err := client.Dial(home.Dir(os.Getenv("SHARDFEED_HOME")))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	request := map[string]any{"protocol": wire.Protocol + 1, "version": "9.0", "world_size": "of a later form"}
	checkError(t, conn.Call(t.Context(), wire.VerbDescribe, request, nil, nil), wire.DaemonError, `version "9.0"`)
}
