package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/shardfeed/shardfeed/daemon/home"
	"github.com/shardfeed/shardfeed/daemon/wire"
)

// Conn speaks the protocol to one daemon. It never asks twice: a lost daemon is an error of kind wire.Gone.
// Most programs want a Loader. A Conn is safe for concurrent use.
type Conn struct {
	// Timeout is the longest wait without progress. Zero waits as long as the daemon is alive.
	Timeout time.Duration

	nats    *nats.Conn
	name    string
	subject string
	home    home.Dir
	lost    chan struct{} // nil if the NATS connection is another's
}

// Dial connects to the ready daemon at dir.
func Dial(dir home.Dir) (*Conn, error) {
	lost := make(chan struct{})
	nc, addr, err := dir.Connect(nats.ClosedHandler(func(*nats.Conn) { close(lost) }))
	if err != nil {
		return nil, err
	}
	return &Conn{nats: nc, name: addr.Name, subject: addr.Subject, home: dir, lost: lost}, nil
}

// DialOrStart connects to the daemon at dir, and has the shardfeed program start one if there is none.
func DialOrStart(ctx context.Context, dir home.Dir, program string) (*Conn, error) {
	if conn, err := Dial(dir); err == nil {
		return conn, nil
	}
	start := exec.CommandContext(ctx, cmp.Or(program, "shardfeed"), "start", "--home", string(dir))
	if _, err := start.Output(); err != nil {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
			return nil, wire.Errorf(wire.DaemonError, "%s", strings.TrimPrefix(string(bytes.TrimSpace(exit.Stderr)), "shardfeed: "))
		}
		return nil, wire.Errorf(wire.DaemonError, "no daemon is ready at %s, and starting one failed: %v", dir, err)
	}
	conn, err := Dial(dir)
	if err != nil {
		return nil, wire.Errorf(wire.Gone, "%v", err)
	}
	return conn, nil
}

// Over reaches the daemon called name, whose verbs are under subject, through a NATS connection that stays the caller's.
func Over(nc *nats.Conn, name, subject string) *Conn {
	return &Conn{nats: nc, name: name, subject: subject}
}

// Close ends the connection and all its streams.
func (c *Conn) Close() {
	if c.lost != nil {
		c.nats.Close()
	}
}

// Call makes one request and decodes its reply. progress, if not nil, is told of each beat.
func (c *Conn) Call(ctx context.Context, verb string, request, reply any, progress func(wire.Beat)) error {
	x := newExchange(c, 1, progress)
	defer x.close()
	return x.request(ctx, verb, request, reply)
}

// readSpec stops just past the limit, which the daemon reports.
func readSpec(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, wire.MaxSpecBytes+1))
}

// NewLoad names the spec in a YAML or JSON file, overridden by the keys of spec. Either may be absent.
func NewLoad(file string, spec any) (wire.Load, error) {
	load := wire.Load{Protocol: wire.Protocol, Version: wire.Version}
	load.UserHome, _ = os.UserHomeDir() // Only a spec with ~ needs one.
	var err error
	if load.Dir, err = os.Getwd(); err != nil {
		return load, err
	}
	if file != "" {
		load.File = &wire.File{Name: file}
		if load.File.Content, err = readSpec(file); err != nil {
			return load, wire.Errorf(wire.SpecError, "cannot read the spec file: %v", err)
		}
	}
	if spec != nil {
		if load.Spec, err = json.Marshal(spec); err != nil {
			return load, wire.Errorf(wire.SpecError, "the spec cannot be written as JSON: %v", err)
		}
	}
	return load, nil
}
