package main

import (
	"context"
	"encoding/json"
	"os"
	"time"

	"github.com/shardfeed/shardfeed/daemon/home"
	"github.com/shardfeed/shardfeed/daemon/wire"
)

type startCmd struct {
	Timeout time.Duration `help:"How long to wait for the daemon." default:"60s"`
}

func (*startCmd) Help() string {
	return `Loaders run this themselves. It prints one line of JSON: the home and the daemon's address. The daemon takes the settings of the last serve in that home or, if there was none, the SHARDFEED_ variables, and logs to daemon.log there.

Example:

	SHARDFEED_CACHE_SIZE=100GB shardfeed start`
}

func (c *startCmd) Run(ctx context.Context, dir home.Dir) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	addr, err := dir.Start(ctx, program)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(struct {
		Home home.Dir `json:"home"`
		wire.Address
	}{dir, addr})
}
