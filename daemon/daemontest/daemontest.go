// Package daemontest runs daemons inside a test's process, and makes images for them to read.
package daemontest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/shardfeed/shardfeed/daemon"
	"github.com/shardfeed/shardfeed/daemon/wire"
)

// Run returns once a daemon is ready. stop ends it, and may be called again.
func Run(cfg daemon.Config) (stop func() error, err error) {
	ctx, cancel := context.WithCancel(context.Background())
	ready, ended := make(chan struct{}), make(chan error, 1)
	cfg.Ready = func(wire.Address) { close(ready) }
	go func() { ended <- daemon.Run(ctx, cfg) }()
	select {
	case <-ready:
		return sync.OnceValue(func() error { cancel(); return <-ended }), nil
	case err := <-ended:
		cancel()
		return nil, err
	}
}

// Start runs a daemon until stop is called or the test ends.
func Start(t testing.TB, cfg daemon.Config) (stop func()) {
	t.Helper()
	end, err := Run(cfg)
	if err != nil {
		t.Fatal(err)
	}
	stop = func() {
		if err := end(); err != nil {
			t.Error(err)
		}
	}
	t.Cleanup(stop)
	return stop
}

// Pixels is the noise that sample i holds, as rows of RGB.
func Pixels(i, side int) []byte {
	pixels := make([]byte, side*side*3)
	_, _ = rand.NewChaCha8([32]byte{byte(i), byte(i >> 8)}).Read(pixels)
	return pixels
}

// WriteImages fills a folder with square PNG files, ten to a class.
func WriteImages(dir string, count, side int) error {
	encoder := png.Encoder{CompressionLevel: png.NoCompression}
	for i := range count {
		picture, pixels := image.NewNRGBA(image.Rect(0, 0, side, side)), Pixels(i, side)
		for p := range side * side {
			copy(picture.Pix[4*p:], pixels[3*p:][:3])
			picture.Pix[4*p+3] = 255
		}
		var file bytes.Buffer
		path := filepath.Join(dir, fmt.Sprintf("class%02d/%04d.png", i/10, i))
		err := errors.Join(encoder.Encode(&file, picture), os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, file.Bytes(), 0o600))
		if err != nil {
			return err
		}
	}
	return nil
}
