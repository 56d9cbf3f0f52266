package home

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/shardfeed/shardfeed/daemon/wire"
)

const (
	// supervisorGrace can be short, because a supervisor's daemon replaces one that was started on demand.
	supervisorGrace = 2 * time.Second
	// ownerGrace is how long a client waits for a daemon that it cannot start itself.
	ownerGrace = 20 * time.Second
)

// Start returns the address of a ready daemon, and runs program to make one if need be. Any number of processes may
// race here. It marks all of the process's descriptors close-on-exec, so it belongs in a short-lived command.
func (d Dir) Start(ctx context.Context, program string) (wire.Address, error) {
	lastHeld := time.Now()
	var failure error // of a start with saved settings, which may work only where the supervisor runs them
	for {
		addr, err := d.ready()
		switch {
		case notReady(err):
			lastHeld = time.Now()
		case !errors.Is(err, ErrNoDaemon):
			return addr, err
		case d.Foreign():
			if time.Since(lastHeld) > ownerGrace {
				return addr, fmt.Errorf("%w, which belongs to another user: ask them to start it, or set SHARDFEED_HOME to a folder of your own", err)
			}
		case failure != nil:
			if time.Since(lastHeld) > ownerGrace {
				return addr, failure
			}
		case !d.hasSettings() || time.Since(lastHeld) > supervisorGrace:
			if failure = d.launchAlone(ctx, program); failure != nil && !d.hasSettings() {
				return addr, failure
			}
		}
		if !pause(ctx) {
			return addr, cmp.Or(failure, err)
		}
	}
}

func (d Dir) hasSettings() bool { return d.SavedSettings() != "" }

// launchAlone runs a daemon and waits until it is ready, unless another process is doing so.
func (d Dir) launchAlone(ctx context.Context, program string) error {
	if _, err := d.prepare(); err != nil {
		return err
	}
	starting := flock.New(d.path(startLockFile))
	defer starting.Close()
	if locked, err := starting.TryLock(); !locked || !errors.Is(d.held(), ErrNoDaemon) {
		return err
	}
	log, err := d.openLog()
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := d.serveCommand(program)
	cmd.Stdout, cmd.Stderr = log.File, log.File
	keepDescriptors()
	if err := startOnAllCPUs(cmd); err != nil {
		return fmt.Errorf("cannot start a daemon: %w", err)
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for {
		if _, err := d.ready(); err == nil {
			return nil
		} else if !pause(ctx) {
			return fmt.Errorf("%w; see %s", err, log.Name())
		}
		select {
		case err := <-exited:
			if err == nil || d.held() == nil { // it was stopped, or a supervisor's daemon came first
				return nil
			}
			return d.failedStart(err, log.news())
		default:
		}
	}
}

func (d Dir) failedStart(exit error, said string) error {
	if d.hasSettings() {
		said += "\nIt used the settings of the last `shardfeed serve` there. `shardfeed stop --forget` drops them."
	}
	return fmt.Errorf("the daemon at %s did not start (%w):\n%s", d, exit, said)
}

// serveCommand starts in the caller's folder, where relative paths in SHARDFEED_ variables begin. It then leaves it.
func (d Dir) serveCommand(program string) *exec.Cmd {
	cmd := exec.Command(program, "serve", "--on-demand", "--home", string(d)) //nolint:noctx // It outlives the caller.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	saved := d.hasSettings()
	if saved {
		cmd.Args = append(cmd.Args, "--config", d.path(settingsFile))
	}
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		secret := strings.HasPrefix(v, "SHARDFEED_NATS_PASSWORD=") || strings.HasPrefix(v, "SHARDFEED_NATS_TOKEN=")
		return strings.HasPrefix(v, "NOTIFY_SOCKET=") || saved && strings.HasPrefix(v, "SHARDFEED_") && !secret
	})
	return cmd
}

// keepDescriptors keeps what this process inherited from its children. A daemon that held a launcher's pipe would
// keep the launcher waiting.
func keepDescriptors() {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}
