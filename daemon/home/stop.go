package home

import (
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
	var asked string // the key of the daemon that is to go; its workers may start a successor at once
	for {
		key, err := d.OwnerKey()
		switch {
		case errors.Is(err, os.ErrPermission):
			return err
		case errors.Is(d.held(), ErrNoDaemon), err == nil && asked != "" && key != asked:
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

// OwnerKey returns what proves to the running daemon that its owner asks.
func (d Dir) OwnerKey() (string, error) {
	key, err := os.ReadFile(d.path(stopKeyFile))
	if errors.Is(err, os.ErrPermission) {
		err = fmt.Errorf("only its owner can stop or change the daemon at %s: %w", d, os.ErrPermission)
	}
	return string(key), err
}

func (d Dir) askToStop(key string) error {
	conn, addr, err := d.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	request, err := json.Marshal(wire.Stop{Key: key})
	if err != nil {
		return err
	}
	_, err = conn.Request(addr.Subject+"."+wire.VerbStop, request, wire.BeatInterval)
	return err
}
