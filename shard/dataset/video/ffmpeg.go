package video

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/shardfeed/shardfeed/ops/sample"
)

const (
	// inputName is all that ffmpeg learns of a video's name, so no name can pass for an option or a protocol.
	inputName = "file:/dev/fd/3"
	// containers holds no playlist or other format that names further files.
	containers = "mov,avi,matroska,mpeg,mpegts,mpegvideo,flv,asf,ogg,yuv4mpegpipe,gif,h264,hevc,m4v"
	// maxComplaint is how much of the end of ffmpeg's error output is kept.
	maxComplaint = 4096
)

var (
	versionLine = regexp.MustCompile(`ffmpeg version (\S+)(?s:.*)libavcodec +(\d+)\. *(\d+)\. *(\d+)`)
	// chatter is what ffmpeg puts before a message: a component with its address, or the input's name.
	chatter = regexp.MustCompile(`\[[^\]]* @ [^\]]*\] |` + inputName + `: `)
	// unreadable matches the faults of storage and memory, some of which ffmpeg also reports for a file that was cut.
	unreadable = regexp.MustCompile(`Input/output error|I/O error|Read error|Stale file handle|Transport endpoint|timed out|` +
		`Cannot allocate memory|temporarily unavailable|Permission denied`)
	// starved matches the faults that are never a file's.
	starved = regexp.MustCompile(`Too many open files|error while loading shared libraries|No such file or directory|Permission denied`)
)

// ffmpeg is the program, ready to decode.
type ffmpeg struct {
	program, version string
	args             []string
}

func findFFmpeg(ctx context.Context, fps *float64) (f ffmpeg, err error) {
	if f.program, err = exec.LookPath("ffmpeg"); err != nil {
		return f, errors.New("they need the ffmpeg program, which is not on the daemon's PATH; install it (apt install ffmpeg), " +
			"and run `shardfeed stop` if PATH has changed since the daemon started")
	}
	banner, err := exec.CommandContext(ctx, f.program, "-version").CombinedOutput()
	found := versionLine.FindStringSubmatch(string(banner))
	if err != nil || found == nil {
		return f, fmt.Errorf("%s does not work, as `ffmpeg -version` gives %.300q; install it again", f.program, banner)
	}
	// ffmpeg's fast conversion to RGB rounds differently on each architecture.
	f.version = fmt.Sprintf("ffmpeg/%s libavcodec/%s %s", found[1], strings.Join(found[2:], "."), runtime.GOARCH)
	pace := "-fps_mode"
	if major, _ := strconv.Atoi(found[2]); major < 60 {
		pace = "-vsync"
	}
	// One thread each: videos are decoded side by side, and damage is then concealed in the same way on every run.
	f.args = []string{
		"-nostdin", "-nostats", "-loglevel", "error", "-filter_threads", "1", "-threads", "1", "-flags", "+bitexact",
		"-max_pixels", strconv.Itoa(sample.MaxPixels), "-protocol_whitelist", "file", "-format_whitelist", containers,
		"-an", "-sn", "-dn", "-i", inputName, "-map", "0:V:0", pace, "passthrough",
	}
	if fps != nil {
		f.args = append(f.args, "-vf", "fps="+strconv.FormatFloat(*fps, 'f', -1, 64))
	}
	// PPM is raw RGB after its size, so nothing depends on what the container claims. Direct output skips a copy.
	f.args = append(f.args, "-threads", "1", "-pix_fmt", "rgb24", "-c:v", "ppm", "-f", "image2pipe", "-avioflags", "direct", "pipe:1")
	return f, nil
}

// decode runs ffmpeg once. unread says that it may have stopped at a failed read.
func (f *ffmpeg) decode(ctx context.Context, video *os.File, visit func(t int, d sample.Data) error) (unread bool, err error) {
	frames, sink, err := newPipe()
	if err != nil {
		return false, err
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(running, func() { _ = frames.Close() })

	var said complaint
	cmd := exec.CommandContext(running, f.program, f.args...)
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles, cmd.SysProcAttr = sink, &said, []*os.File{video}, tiedToParent()
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "FFREPORT=") }), "AV_LOG_FORCE_NOCOLOR=1")
	started, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		// The kernel kills the child when the thread that started it ends, so that thread must stay.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := errors.Join(cmd.Start(), sink.Close())
		if close(started); err == nil {
			err = cmd.Wait()
		}
		ended <- err
	}()
	<-started // Until then, the caller must not close the video.

	count, err := readFrames(frames, visit)
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	} else if err != nil && !errors.Is(err, errCut) {
		return false, err
	}
	select {
	case exit := <-ended:
		return unreadable.Match(said), said.verdict(exit, err, count)
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
}

// complaint is the end of ffmpeg's error output.
type complaint []byte

func (c *complaint) Write(text []byte) (int, error) {
	if *c = append(*c, text...); len(*c) > 2*maxComplaint {
		*c = append((*c)[:0], (*c)[len(*c)-maxComplaint:]...)
	}
	return len(text), nil
}

// String gives the last lines, without what differs between runs.
func (c complaint) String() string {
	lines := strings.FieldsFunc(chatter.ReplaceAllString(string(c), ""), func(r rune) bool { return r == '\n' || r == '\r' })
	return fmt.Sprintf("%.400q", strings.Join(lines[max(0, len(lines)-2):], "; "))
}

// verdict tells a bad file from a decoder that was killed or could not run.
func (c complaint) verdict(exit, cut error, frames int) error {
	switch failure, ran := errors.AsType[*exec.ExitError](exit); {
	case exit == nil && frames == 0:
		return sample.Badf("it has no frames")
	case exit == nil:
		return cut
	case !ran:
		return fmt.Errorf("ffmpeg did not start: %w", exit)
	case interrupted(failure) || starved.Match(c):
		return fmt.Errorf("ffmpeg ended with %w and said %v", exit, c)
	case strings.Contains(string(c), "matches no streams"):
		return sample.Badf("it has no video stream")
	case strings.Contains(string(c), "not on whitelist"):
		return sample.Badf("unsupported container, or a playlist of other files; convert it to MP4")
	}
	return sample.Badf("ffmpeg cannot decode it: %v", c)
}

// interrupted reports whether ffmpeg ended at a signal from outside, which it may have caught, rather than by a crash.
func interrupted(failure *exec.ExitError) bool {
	status, _ := failure.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return !slices.Contains([]syscall.Signal{syscall.SIGSEGV, syscall.SIGABRT, syscall.SIGFPE}, status.Signal())
	}
	return status.ExitStatus() == 255
}
