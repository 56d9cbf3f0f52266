package main

import (
	"context"
	"os"

	"github.com/shardfeed/shardfeed/daemon/client"
	"github.com/shardfeed/shardfeed/daemon/home"
	"github.com/shardfeed/shardfeed/daemon/status"
	"github.com/shardfeed/shardfeed/daemon/wire"
)

type statusCmd struct {
	JSON bool `help:"Print JSON."`
}

func (*statusCmd) Help() string {
	return `Any member answers for the whole cluster. The exit status is 0 once the daemon is ready. No daemon is started.

Example:

	shardfeed status --json | jq '.jobs[].straggler'`
}

func (c *statusCmd) Run(ctx context.Context, dir home.Dir) error {
	conn, err := client.Dial(dir)
	if err != nil {
		return err
	}
	defer conn.Close()
	now, err := askStatus(ctx, conn)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(now)
	}
	return now.WriteTable(os.Stdout)
}

func askStatus(ctx context.Context, conn *client.Conn) (now status.Status, err error) {
	err = conn.Call(ctx, wire.VerbStatus, struct{}{}, &now, nil)
	return now, err
}
