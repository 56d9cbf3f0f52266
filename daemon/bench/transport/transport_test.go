// Package transport compares the delivery of cached batches with what bare NATS moves on loopback:
//
//	go test -tags libdeflate -run '^$' -bench . -benchtime 5s ./daemon/bench/transport
package transport

import (
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/shardfeed/shardfeed/daemon"
	"github.com/shardfeed/shardfeed/daemon/bus"
	"github.com/shardfeed/shardfeed/daemon/client"
	"github.com/shardfeed/shardfeed/daemon/daemontest"
	"github.com/shardfeed/shardfeed/daemon/home"
	"github.com/shardfeed/shardfeed/daemon/wire"
)

const (
	rows, side = 256, 224
	batchBytes = rows * side * side * 3
)

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// BenchmarkBareNATS publishes a batch's bytes in the same chunks and window, to a subscriber that drops them.
func BenchmarkBareNATS(b *testing.B) {
	server, err := bus.Start(bus.Config{Name: "bare", Token: "token"})
	check(b, err)
	defer server.Close()
	var conns [2]*nats.Conn
	for i := range conns {
		conns[i], err = nats.Connect(server.URL(), nats.Token("token"))
		check(b, err)
		defer conns[i].Close()
	}
	window := make(chan struct{}, wire.WindowBytes/wire.ChunkBytes)
	_, err = conns[0].Subscribe("chunks", func(*nats.Msg) { <-window })
	check(b, err)
	check(b, conns[0].Flush())

	var batch []byte
	for i := range rows {
		batch = append(batch, daemontest.Pixels(i, side)...)
	}
	b.SetBytes(batchBytes)
	for b.Loop() {
		for at := 0; at < len(batch); at += wire.ChunkBytes {
			window <- struct{}{}
			check(b, conns[1].Publish("chunks", batch[at:min(at+wire.ChunkBytes, len(batch))]))
		}
	}
}

// BenchmarkClient also pays for reading the cache into a slot and, with nats, for joining the chunks.
func BenchmarkClient(b *testing.B) {
	dir, source := b.TempDir(), b.TempDir()
	check(b, daemontest.WriteImages(source, rows, side))
	daemontest.Start(b, daemon.Config{Home: home.Dir(dir), CacheSize: 1 << 30})
	for _, transport := range []string{wire.Nats, wire.Shm} {
		b.Run(transport, func(b *testing.B) {
			spec := map[string]any{"source": source, "batch_size": rows}
			loader, err := client.Open(b.Context(), client.Options{Spec: spec, Home: dir, Transport: transport})
			check(b, err)
			defer loader.Close()
			take := func() {
				batch, err := loader.Next(b.Context())
				check(b, err)
				batch.Release()
			}
			for range 10 { // Fills the cache.
				take()
			}
			b.SetBytes(batchBytes)
			for b.Loop() {
				take()
			}
		})
	}
}
