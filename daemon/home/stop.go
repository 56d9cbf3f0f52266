package home

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/shardfeed/shardfeed/daemon/wire"
)

// Stop ends the daemon and waits until it has left the home. It returns ErrNoDaemon if there was none.
// It asks over NATS because the number in daemon.pid may be another container's, and so another process here.
func (d Dir) Stop(ctx context.Context) error {
	if err := d.held(); err != nil {
		return err
	}
	var asked []byte // the key of the daemon that is to go; its workers may start a successor at once
	for {
		key, err := os.ReadFile(d.path(stopKeyFile))
		switch {
		case errors.Is(err, os.ErrPermission):
			return fmt.Errorf("only its owner can stop the daemon at %s", d)
		case errors.Is(d.held(), ErrNoDaemon), err == nil && asked != nil && !bytes.Equal(key, asked):
			return nil
		case err == nil:
			asked, err = key, d.askToStop(key)
		}
		if !pause(ctx) {
			if notReady(err) {
				return err
			}
			return &notReadyError{d, ctx.Err()}
		}
	}
}

func (d Dir) askToStop(key []byte) error {
	conn, addr, err := d.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	request, err := json.Marshal(wire.Stop{Key: string(key)})
	if err != nil {
		return err
	}
	_, err = conn.Request(addr.Subject+"."+wire.VerbStop, request, wire.BeatInterval)
	return err
}
