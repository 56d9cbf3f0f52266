package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shardfeed/shardfeed/daemon/home"
)

type stopCmd struct {
	Forget  bool          `help:"Also drop the settings that serve saved." env:"-"`
	Timeout time.Duration `help:"How long to wait for the daemon." default:"40s"`
}

func (*stopCmd) Help() string {
	return `Returns once the daemon has written its cache and gone. A loader that is still open starts another and goes on, so this is also how to upgrade in the middle of a job.

Example:

	shardfeed stop --forget`
}

func (c *stopCmd) Run(ctx context.Context, dir home.Dir) error {
	if c.Forget {
		if err := dir.ForgetSettings(); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	err := dir.Stop(ctx)
	if errors.Is(err, home.ErrNoDaemon) {
		fmt.Println(err)
		return nil
	}
	return err
}
