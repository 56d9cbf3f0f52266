//go:build !linux

package video

import (
	"os"
	"syscall"
)

// tiedToParent has no signal to ask for here. ffmpeg ends at its first write after the daemon has.
func tiedToParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func newPipe() (r, w *os.File, err error) { return os.Pipe() }
