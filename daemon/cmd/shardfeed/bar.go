package main

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// newBar shows progress on standard error. In a job's log it is drawn seldom.
func newBar(total int, doing, unit string) *progressbar.ProgressBar {
	redraw := 100 * time.Millisecond
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		redraw = 5 * time.Second
	}
	return progressbar.NewOptions(total,
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionThrottle(redraw), progressbar.OptionSetDescription(doing),
		progressbar.OptionSetWidth(24), progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString(unit),
		progressbar.OptionOnCompletion(func() { _, _ = os.Stderr.WriteString("\n") }))
}
