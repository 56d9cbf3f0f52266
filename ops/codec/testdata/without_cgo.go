// `make test-arm64` overlays this on libjpeg.go, so that packages which import codec build with no C compiler for
// arm64. The tests that it runs touch no JPEG.

package codec

import "github.com/shardfeed/shardfeed/ops/sample"

func libjpegVersion() string { return "" }

type libjpeg struct {
	decode func(sample.Plane, []byte, int) error
	encode func(*buffer, sample.Plane, int) ([]byte, error)
}
