package video

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"

	"github.com/shardfeed/shardfeed/ops/sample"
)

// maxFrames is the longest video, which is 38 hours at 30 frames a second. With `fps`, one wrong timestamp can make any number.
const maxFrames = 1 << 22

var errCut = errors.New("ffmpeg's output ends within a frame")

var pixelBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// readFrames shows visit each of a series of PPM pictures as ffmpeg writes them, and returns their number.
func readFrames(from io.Reader, visit func(t int, d sample.Data) error) (int, error) {
	// The buffer is for headers. Pixels bypass one so small.
	in, pixels := bufio.NewReaderSize(from, 64), pixelBuffers.Get().(*bytes.Buffer)
	defer pixelBuffers.Put(pixels)
	shape := sample.Shape{0, 0, 3}
	for t := 0; ; t++ {
		if _, err := in.Peek(1); errors.Is(err, io.EOF) {
			return t, nil
		} else if t == maxFrames {
			return t, sample.Badf("it has more than the limit of %d frames; cut it, or set `fps`", maxFrames)
		}
		size, err := readHeader(in)
		if err == nil {
			pixels.Reset() // It grows only as bytes come, so a false size costs no memory.
			_, err = io.CopyN(pixels, in, int64(size.H*size.W*3))
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = errCut
		}
		if shape[0], shape[1] = size.H, size.W; err == nil {
			err = visit(t, sample.Data{Tensor: sample.Tensor{Type: sample.Uint8, Shape: shape, Bytes: pixels.Bytes()}})
		}
		if err != nil {
			return t, err
		}
	}
}

// readHeader reads "P6\nWIDTH HEIGHT\n255\n".
func readHeader(in *bufio.Reader) (size sample.Size, err error) {
	for _, want := range [...]string{"P6\n", "", "255\n"} {
		line, err := in.ReadSlice('\n')
		if err != nil {
			return size, err
		}
		if want == "" {
			width, height, _ := bytes.Cut(line[:len(line)-1], []byte(" "))
			size.W, _ = strconv.Atoi(string(width))
			size.H, _ = strconv.Atoi(string(height))
		}
		if want != "" && want != string(line) || want == "" && min(size.H, size.W) < 1 {
			return size, fmt.Errorf("ffmpeg wrote %q in place of a frame's header", line)
		}
	}
	if size.H > sample.MaxPixels/size.W {
		return size, sample.Badf("its frames are %d by %d, and the limit is %d pixels", size.W, size.H, sample.MaxPixels)
	}
	return size, nil
}
