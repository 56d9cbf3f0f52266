package video

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/shardfeed/shardfeed/ops/sample"
	"github.com/shardfeed/shardfeed/shard/dataset"
	dt "github.com/shardfeed/shardfeed/shard/dataset/datasettest"
	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

func at(path string) *Config { return &Config{Path: path, Labels: true} }

// film encodes 12 frames at 12 a second. Frame t is 32 wide and 16 high, and has the colour (20·t, 128, 0).
func film(t testing.TB, extension string, options ...string) string {
	t.Helper()
	if _, err := exec.LookPath("ffmpeg"); err != nil {
		t.Skip("ffmpeg is not installed")
	}
	var raw []byte
	for frame := range byte(12) {
		raw = append(raw, bytes.Repeat([]byte{20 * frame, 128, 0}, 32*16)...)
	}
	path := filepath.Join(t.TempDir(), "film"+extension)
	cmd := exec.Command("ffmpeg", slices.Concat(strings.Fields("-v error -f rawvideo -pix_fmt rgb24 -s 32x16 -r 12 -i -"), options, []string{path})...)
	cmd.Stdin = bytes.NewReader(raw)
	if said, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	content, err := os.ReadFile(path)
	dt.Must(t, err)
	return string(content)
}

func holding(t testing.TB, name, content string) string {
	root := t.TempDir()
	dt.Write(t, root, name, content)
	return root
}

// play returns which of a film's frames a sample has.
func play(t testing.TB, l *dataset.Listing, i int) (frames []int, err error) {
	err = l.EachFrame(t.Context(), i, 0, func(n int, d sample.Data) error {
		pixel := d.Tensor.Bytes[len(d.Tensor.Bytes)-3:]
		if n != len(frames) || !slices.Equal(d.Tensor.Shape, sample.Shape{16, 32, 3}) || pixel[1] < 120 || pixel[1] > 136 || pixel[2] > 8 {
			t.Errorf("frame %d came as number %d, with the shape %v and the colour %v", len(frames), n, d.Tensor.Shape, pixel)
		}
		frames = append(frames, (int(pixel[0])+10)/20)
		return nil
	})
	return frames, err
}

var everyFrame = []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}

func TestFilesGiveEveryFrameWhateverTheirNames(t *testing.T) {
	root := dt.Tree(t, "a/cover.jpg")
	dt.Write(t, root, "a/-y.MP4", film(t, ".mp4", "-c:v", "mpeg4", "-q", "1", "-bf", "2"))
	dt.Write(t, root, "a/concat:x|%d 'é'.avi", film(t, ".mkv", "-c:v", "ffv1"))
	dt.Write(t, root, "b/pipe:0.ts", film(t, ".ts", "-c:v", "mpeg2video", "-q", "1"))
	l := dt.Open(t, at(root), root)
	dt.Equal(t, "labels", dt.Numbers[int64](t, l, "label"), []int64{0, 0, 1})
	dt.Equal(t, "the decoder is ffmpeg", strings.HasPrefix(l.Decoder(), "ffmpeg/"), true)
	for i, key := range dt.Keys(l) {
		frames, err := play(t, l, i)
		dt.Must(t, err)
		dt.Equal(t, key, frames, everyFrame)
	}
}

func TestOnlyFPSRepeatsOrDropsFrames(t *testing.T) {
	root := holding(t, "pause.mkv", film(t, ".mkv", "-c:v", "ffv1", "-vf", "setpts=PTS+gte(N\\,6)/TB"))
	frames, err := play(t, dt.Open(t, at(root)), 0)
	dt.Must(t, err)
	dt.Equal(t, "as stored", frames, everyFrame)
	frames, err = play(t, dt.Open(t, &Config{Path: root, FPS: new(4.0)}), 0)
	dt.Must(t, err)
	dt.Equal(t, "at 4 a second", frames, []int{1, 4, 5, 5, 5, 5, 7, 10})
}

func TestACutFileIsAsLongAsWhatDecodes(t *testing.T) {
	whole := film(t, ".avi", "-c:v", "rawvideo", "-pix_fmt", "bgr24")
	cut := whole[:strings.Index(whole, "movi")+4+5*(8+32*16*3)]
	frames, err := play(t, dt.Open(t, at(holding(t, "cut.avi", cut))), 0)
	dt.Must(t, err)
	dt.Equal(t, "frames", frames, everyFrame[:5])
}

func TestUnreadableFilesAreBadSamples(t *testing.T) {
	whole := film(t, ".mp4", "-c:v", "mpeg4")
	elsewhere := holding(t, "other.mp4", whole) + "/other.mp4"
	for content, reason := range map[string]string{
		"":                 "empty",
		"<html>404</html>": "cannot decode",
		whole[:100]:        "cannot decode",
		film(t, ".mkv", "-f", "lavfi", "-i", "anullsrc", "-map", "1", "-t", "0.1", "-c:a", "pcm_s16le"): "no video stream",
		"ffconcat version 1.0\nfile " + elsewhere + "\n":                                                "playlist",
	} {
		frames, err := play(t, dt.Open(t, at(holding(t, "x.mp4", content))), 0)
		dt.Bad(t, err, reason)
		dt.Equal(t, "frames", len(frames), 0)
	}
}

func TestDecodingStopsWhenAsked(t *testing.T) {
	root := holding(t, "x.mkv", film(t, ".mkv", "-c:v", "ffv1"))
	l, enough := dt.Open(t, at(root)), errors.New("enough")
	dt.Equal(t, "error", l.EachFrame(t.Context(), 0, 0, func(int, sample.Data) error { return enough }), enough)
	ctx, cancel := context.WithCancel(t.Context())
	dt.Equal(t, "error", l.EachFrame(ctx, 0, 0, func(int, sample.Data) error { cancel(); return nil }), context.Canceled)

	err := l.EachFrame(t.Context(), 0, 0, func(int, sample.Data) error { return os.Truncate(root+"/x.mkv", 10) })
	dt.Equal(t, fmt.Sprint(err, " is a change"), errors.Is(err, storage.ErrChanged), true)
}

// pretend puts a script in ffmpeg's place.
func pretend(t *testing.T, script string) {
	dir := t.TempDir()
	script = "#!/bin/sh\n[ \"$1\" = -version ] && echo 'ffmpeg version 9 libavcodec 63. 1.100' && exit\ncd " + dir + "\n" + script
	dt.Must(t, os.WriteFile(dir+"/ffmpeg", []byte(script), 0o700))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

func TestAKilledDecoderIsNotTheFilesFault(t *testing.T) {
	for script, bad := range map[string]bool{"kill -KILL $$": false, "exit 255": false, "ulimit -c 0; kill -SEGV $$": true} {
		pretend(t, script)
		_, err := play(t, dt.Open(t, at(dt.Tree(t, "x.mp4"))), 0)
		if err == nil || sample.IsBad(err) != bad {
			t.Errorf("%s gave %v", script, err)
		}
	}
}

func TestAPassingReadFaultDoesNotShortenAVideo(t *testing.T) {
	pretend(t, `printf 'P6\n1 1\n255\naaa'; if [ -e tried ]; then printf 'P6\n1 1\n255\nbbb'; else : >tried; echo Input/output error >&2; fi`)
	var frames []string
	dt.Must(t, dt.Open(t, at(dt.Tree(t, "x.mp4"))).EachFrame(t.Context(), 0, 0, func(n int, d sample.Data) error {
		frames = append(frames, fmt.Sprint(n, string(d.Tensor.Bytes)))
		return nil
	}))
	dt.Equal(t, "frames", frames, []string{"0aaa", "1bbb"})
}

func TestOnlyVideoFilesNeedFFmpeg(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	dt.Refused(t, at(dt.Tree(t, "x.mp4")), "ffmpeg", "install")
	dt.Equal(t, "decoder", dt.Open(t, at(dt.Tree(t, "clip/1.png"))).Decoder(), "")
}

func TestFrameFoldersSortByNumber(t *testing.T) {
	first := []string{"a/one/f2.png", "a/one/f09.png", "a/one/f10.png", "a/one/f100000000000000000000.png"}
	l := dt.Open(t, at(dt.Tree(t, append(first, "a/one/cover.png", "a/poster.png", "a/one-b/x.png", "a/one-b/y.png", "b/", "c/d/e/1.png", "top.png")...)))
	dt.Equal(t, "keys", dt.Keys(l), []string{"a/one", "a/one-b", "c/d/e"})
	dt.Equal(t, "labels", dt.Numbers[int64](t, l, "label"), []int64{0, 0, 2})
	dt.Equal(t, "frames", dt.Contents(t, l, 0, "image"), first)
	dt.Equal(t, "frames without numbers", dt.Contents(t, l, 1, "image"), []string{"a/one-b/x.png", "a/one-b/y.png"})

	dt.Equal(t, "fields without classes", dt.Names(dt.Open(t, at(dt.Tree(t, "one/1.png", "two/1.png")))), []string{"image"})
	dt.Refused(t, at(dt.Tree(t, "a/img_1.jpg", "a/flow_x_1.jpg")), "same number")
	dt.Refused(t, &Config{Path: dt.Tree(t, "a/1.jpg"), FPS: new(5.0)}, "no frame rate")
}

func BenchmarkDecode(b *testing.B) {
	l := dt.Open(b, at(holding(b, "x.mp4", film(b, ".mp4", "-c:v", "mpeg4", "-vf", "loop=24:12,scale=340:256,noise=alls=8:allf=t"))))
	frames := 0
	for b.Loop() {
		dt.Must(b, l.EachFrame(b.Context(), 0, 0, func(int, sample.Data) error { frames++; return nil }))
	}
	b.ReportMetric(float64(frames)/b.Elapsed().Seconds(), "frames/s")
}

func FuzzFrames(f *testing.F) {
	f.Add([]byte("P6\n2 1\n255\naaabbbP6\n1 1\n255\nccc"))
	f.Fuzz(func(t *testing.T, output []byte) {
		left := len(output)
		_, _ = readFrames(bytes.NewReader(output), func(_ int, d sample.Data) error {
			if left -= len(d.Tensor.Bytes); left < 0 || len(d.Tensor.Bytes) != d.Tensor.Shape.Elements() {
				t.Errorf("a frame of the shape %v has %d bytes", d.Tensor.Shape, len(d.Tensor.Bytes))
			}
			return nil
		})
	})
}

func FuzzFrameOrder(f *testing.F) {
	f.Add("f2.png", "f010.png", "3_0")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		if compareNumbers(a, b) != -compareNumbers(b, a) || compareNumbers(a, b) <= 0 && compareNumbers(b, c) <= 0 && compareNumbers(a, c) > 0 {
			t.Errorf("%q, %q and %q have no consistent order", a, b, c)
		}
	})
}
