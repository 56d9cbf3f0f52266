package video

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// tiedToParent ends ffmpeg with the daemon, however that ends. Its own group keeps a terminal's interrupt from it.
func tiedToParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}

// newPipe returns a pipe that holds whole frames, so that its ends seldom wait for each other.
func newPipe() (r, w *os.File, err error) {
	if r, w, err = os.Pipe(); err == nil {
		_, _ = unix.FcntlInt(w.Fd(), unix.F_SETPIPE_SZ, 1<<20) // Over the user's quota it stays small.
	}
	return r, w, err
}
