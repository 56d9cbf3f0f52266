// Package home is the folder where a daemon and its clients find each other: its lock, address, token and log, and the
// starting and stopping of the daemon that lives there.
//
// The lock alone says whether a daemon runs. The kernel frees it on any death, so stale files mislead nobody.
package home

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"
	"golang.org/x/sys/unix"

	"github.com/shardfeed/shardfeed/daemon/wire"
)

const (
	lockFile      = "daemon.lock"
	startLockFile = "start.lock"
	pidFile       = "daemon.pid"
	addressFile   = "daemon.json"
	tokenFile     = "token"
	stopKeyFile   = "stop.key"
	socketFile    = "shm.sock"
	settingsFile  = "serve.json"
	logFile       = "daemon.log"
)

// ErrNoDaemon says that no daemon holds a home.
var ErrNoDaemon = errors.New("no daemon is running")

// Dir is the absolute path of a home.
type Dir string

// Find resolves a home's path. An empty one means SHARDFEED_HOME or else the user's default home, which is made.
func Find(path string) (Dir, error) {
	if path == "" {
		path = os.Getenv("SHARDFEED_HOME")
	}
	if path != "" {
		path, err := filepath.Abs(path)
		return Dir(path), err
	}
	// /var/tmp is on a local disk and outlasts a reboot. /tmp is often memory, and TMPDIR differs from job to job.
	if unix.Access("/var/tmp", unix.W_OK) == nil {
		return privateIn("/var/tmp")
	}
	return privateIn(os.TempDir())
}

// privateIn makes the user's home in a folder where others can plant links and folders of the same name.
func privateIn(parent string) (Dir, error) {
	path := filepath.Join(parent, "shardfeed-"+strconv.Itoa(os.Geteuid()))
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", fmt.Errorf("%w: set SHARDFEED_HOME to a folder of your own on a local disk", err)
	}
	info, err := os.Lstat(path)
	if err != nil {
		return "", err
	}
	if !info.IsDir() || !mine(info) || info.Mode()&0o022 != 0 {
		return "", fmt.Errorf("%s is a link, or others own it or may write to it: remove it, or set SHARDFEED_HOME to a folder of your own", path)
	}
	return Dir(path), nil
}

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

// Socket is the path of the shm transport's socket.
func (d Dir) Socket() string { return d.path(socketFile) }

// Cache is the default cache folder.
func (d Dir) Cache() string { return d.path("cache") }

// Listings is the folder of saved listings.
func (d Dir) Listings() string { return d.path("listings") }

// held returns nil while a daemon holds the lock, and ErrNoDaemon while none does.
func (d Dir) held() error {
	lock := flock.New(d.path(lockFile), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	switch free, err := lock.TryRLock(); {
	case free, errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w at %s", ErrNoDaemon, d)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%s belongs to another user (%w): join the daemon's --group, or set SHARDFEED_HOME to a folder of your own", d, err)
	default:
		return err
	}
}

// notReadyError says that a daemon holds the home and does not answer.
type notReadyError struct {
	dir   Dir
	cause error
}

func (e *notReadyError) Error() string {
	pid, _ := os.ReadFile(e.dir.path(pidFile))
	var n int
	_, _ = fmt.Sscan(string(pid), &n)
	return fmt.Sprintf("the daemon at %s (process %d) does not answer (%v): it is starting, stopping or frozen; if that lasts, kill it",
		e.dir, n, e.cause)
}

func notReady(err error) bool {
	_, ok := errors.AsType[*notReadyError](err)
	return ok
}

// Connect reaches the daemon if it is ready, and never starts one. The connection does not reconnect: the next daemon
// will have another port and token.
func (d Dir) Connect(options ...nats.Option) (*nats.Conn, wire.Address, error) {
	var addr wire.Address
	if err := d.held(); err != nil {
		return nil, addr, err
	}
	content, err := os.ReadFile(d.path(addressFile))
	if err == nil {
		err = json.Unmarshal(content, &addr)
	}
	token, tokenErr := os.ReadFile(d.path(tokenFile))
	if err != nil || tokenErr != nil {
		return nil, addr, &notReadyError{d, errors.New("it has published no address")}
	}
	conn, err := nats.Connect(addr.URL, append(options,
		nats.Token(string(token)), nats.NoReconnect(), nats.IgnoreDiscoveredServers(), nats.Timeout(5*time.Second),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...)
	if (errors.Is(err, nats.ErrNoServers) || errors.Is(err, unix.ECONNREFUSED)) && d.listening(content) {
		return nil, addr, fmt.Errorf("the daemon at %s runs in another network namespace, so its loopback is not this one's: "+
			"give both containers the host's network, or set SHARDFEED_HOME to a folder of your own", d)
	}
	if err != nil {
		return nil, addr, &notReadyError{d, err}
	}
	return conn, addr, nil
}

// listening reports whether the daemon that published this address answers on its socket. One that is being killed
// closes its sockets one by one, so it gets a moment to finish.
func (d Dir) listening(published []byte) bool {
	time.Sleep(10 * pollInterval)
	conn, err := net.DialTimeout("unix", d.Socket(), time.Second)
	if err != nil {
		return false
	}
	_ = conn.Close()
	now, _ := os.ReadFile(d.path(addressFile))
	return bytes.Equal(now, published)
}

// ready returns the address of a daemon that answers.
func (d Dir) ready() (wire.Address, error) {
	conn, addr, err := d.Connect()
	if err == nil {
		conn.Close()
	}
	return addr, err
}
