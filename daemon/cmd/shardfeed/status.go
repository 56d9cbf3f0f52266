package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/shardfeed/shardfeed/daemon/client"
	"github.com/shardfeed/shardfeed/daemon/home"
	"github.com/shardfeed/shardfeed/daemon/status"
	"github.com/shardfeed/shardfeed/daemon/wire"
)

// answerWithin bounds the wait for a daemon that sends beats and no answer.
const answerWithin = 20 * time.Second

type statusCmd struct {
	JSON  bool `help:"Print JSON. With --watch, one line each time."`
	Watch bool `help:"Show it afresh every second, until interrupted." short:"w" env:"-"`
}

func (*statusCmd) Help() string {
	return `Says whether training is waiting for data, on which host and why. Any member answers for the whole cluster. The exit status is 0 once the daemon is ready. No daemon is started.

Examples:

	shardfeed status --watch
	shardfeed status --json | jq .verdict`
}

func (c *statusCmd) Run(ctx context.Context, dir home.Dir) error {
	if c.Watch {
		return c.watch(ctx, dir)
	}
	now, err := statusAt(ctx, dir)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(now)
	}
	return now.WriteTable(os.Stdout)
}

// watch outlasts the daemon, since a restart is one of the things to watch.
func (c *statusCmd) watch(ctx context.Context, dir home.Dir) error {
	for tick := time.Tick(time.Second); ; {
		now, err := statusAt(ctx, dir)
		if ctx.Err() != nil {
			return nil
		}
		if err := c.show(now, err); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
	}
}

func (c *statusCmd) show(now status.Status, failure error) (err error) {
	var page strings.Builder
	switch {
	case c.JSON && failure != nil:
		return json.NewEncoder(os.Stdout).Encode(map[string]string{"error": failure.Error()})
	case c.JSON:
		return json.NewEncoder(os.Stdout).Encode(now)
	case failure != nil:
		fmt.Fprintln(&page, status.Plain(failure.Error()))
	default:
		_ = now.WriteTable(&page) // A Builder takes everything.
	}
	if width, height, notTerminal := term.GetSize(int(os.Stdout.Fd())); notTerminal == nil && width > 0 {
		_, err = fmt.Print(screenful(page.String(), width, height))
	} else {
		_, err = fmt.Printf("%s\n%s\n", time.Now().Format(time.DateTime), page.String())
	}
	return err
}

// screenful draws over the last page, which does not flicker as clearing would, and leaves out what would scroll.
func screenful(page string, width, height int) string {
	const top, clearLine, clearRest = "\x1b[H", "\x1b[K", "\x1b[J"
	lines := strings.Split(strings.TrimSuffix(page, "\n"), "\n")
	for i, line := range lines {
		if height -= 1 + len([]rune(line))/width; height < 2 {
			lines = append(lines[:i], fmt.Sprintf("(%d more lines, which `shardfeed status` prints)", len(lines)-i))
			break
		}
	}
	return top + strings.Join(lines, clearLine+"\n") + clearLine + "\n" + clearRest
}

func statusAt(ctx context.Context, dir home.Dir) (now status.Status, err error) {
	err = ask(ctx, dir, wire.VerbStatus, struct{}{}, &now)
	return now, err
}

func askStatus(ctx context.Context, conn *client.Conn) (now status.Status, err error) {
	err = conn.Call(ctx, wire.VerbStatus, struct{}{}, &now, nil)
	return now, err
}

// ask makes one request of a running daemon.
func ask(ctx context.Context, dir home.Dir, verb string, request, reply any) error {
	conn, err := client.Dial(dir)
	if err != nil {
		return err
	}
	defer conn.Close()
	conn.Timeout = answerWithin
	return conn.Call(ctx, verb, request, reply, nil)
}
