package home

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/shardfeed/shardfeed/daemon/wire"
)

const (
	pollInterval = 10 * time.Millisecond
	// claimWithin covers a predecessor that is still flushing its cache.
	claimWithin = time.Minute
)

// Lease is a daemon's hold on its home.
type Lease struct {
	Dir Dir
	// Token admits clients, and StopKey proves ownership. Both are new at each start.
	Token, StopKey string

	lock *flock.Flock
	gid  int
}

// Claim takes the home for a new daemon, and opens it to a Unix group if one is named. A daemon that is not started
// on demand replaces one that was, so that a supervisor which came late gets its daemon back.
func (d Dir) Claim(ctx context.Context, group string, onDemand bool) (*Lease, error) {
	gid, err := lookUpGroup(group)
	if err != nil {
		return nil, err
	}
	dedicated, err := d.prepare()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, claimWithin)
	defer cancel()
	l := &Lease{Dir: d, Token: rand.Text(), StopKey: rand.Text(), lock: flock.New(d.path(lockFile)), gid: gid}
	if err := l.acquire(ctx, onDemand); err != nil {
		return nil, err
	}
	l.removeFiles()
	if dedicated {
		err = permit(string(d), 0o750, gid)
	}
	err = errors.Join(err, permit(d.path(lockFile), 0o640, gid))
	if err == nil {
		err = errors.Join(
			d.write(pidFile, fmt.Appendln(nil, os.Getpid()), gid),
			d.write(stopKeyFile, []byte(l.StopKey), nobody),
			d.write(tokenFile, []byte(l.Token), gid),
			os.MkdirAll(d.Listings(), 0o700))
	}
	if err != nil {
		l.Release()
		return nil, err
	}
	return l, nil
}

func (l *Lease) acquire(ctx context.Context, onDemand bool) error {
	starting := flock.New(l.Dir.path(startLockFile))
	defer starting.Close()
	for {
		if locked, err := l.lock.TryLock(); locked || err != nil {
			return err
		}
		addr, err := l.Dir.ready()
		if err == nil {
			if onDemand || !addr.OnDemand {
				return fmt.Errorf("a daemon (process %d) already runs at %s: stop it, or give another --home", addr.PID, l.Dir)
			}
			// Its workers must not start another in the gap.
			if _, err = starting.TryLockContext(ctx, pollInterval); err == nil {
				err = l.Dir.Stop(ctx)
			}
		}
		if !pause(ctx) {
			return errors.Join(err, ctx.Err())
		}
	}
}

// pause waits a moment, and reports whether there is time for another try.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pollInterval):
		return true
	}
}

// Publish tells clients that the daemon is ready. The socket, if the system has one, must exist by now.
func (l *Lease) Publish(addr wire.Address) error {
	if err := permit(l.Dir.Socket(), 0o660, l.gid); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	content, err := json.Marshal(addr)
	if err != nil {
		return err
	}
	return l.Dir.write(addressFile, append(content, '\n'), l.gid)
}

// Withdraw tells clients to wait for the next daemon.
func (l *Lease) Withdraw() {
	if l.Intact() {
		_ = os.Remove(l.Dir.path(addressFile))
	}
}

// Intact reports whether the lock is still in the home. Once it was deleted, the files there are another daemon's.
func (l *Lease) Intact() bool {
	held, err := l.lock.Stat()
	if err != nil {
		return false
	}
	there, err := os.Stat(l.Dir.path(lockFile))
	if err != nil {
		return !errors.Is(err, os.ErrNotExist)
	}
	return os.SameFile(held, there)
}

// Release gives up the home.
func (l *Lease) Release() {
	if l.Intact() {
		l.removeFiles()
	}
	_ = l.lock.Close()
}

func (l *Lease) removeFiles() {
	for _, name := range []string{addressFile, socketFile, tokenFile, stopKeyFile, pidFile} {
		_ = os.Remove(l.Dir.path(name))
	}
}

// SaveSettings keeps a config file with which Start will start the next daemon here. It must hold no secret.
func (l *Lease) SaveSettings(config []byte) error { return l.Dir.write(settingsFile, config, nobody) }

// ForgetSettings makes Start use the defaults again.
func (d Dir) ForgetSettings() error { return os.RemoveAll(d.path(settingsFile)) }

// SavedSettings returns the path of that config file, or "" if there is none that this user can read.
func (d Dir) SavedSettings() string {
	if unix.Access(d.path(settingsFile), unix.R_OK) != nil {
		return ""
	}
	return d.path(settingsFile)
}

// Alone runs do while no daemon holds the home. One that starts meanwhile waits.
func (d Dir) Alone(ctx context.Context, do func() error) error {
	if _, err := d.prepare(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	lock := flock.New(d.path(lockFile))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil {
		return fmt.Errorf("a daemon is starting at %s (%w): try again", d, err)
	}
	return do()
}
