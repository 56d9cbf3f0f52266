package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/shardfeed/shardfeed/cache"
	"github.com/shardfeed/shardfeed/daemon/home"
	"github.com/shardfeed/shardfeed/daemon/status"
	"github.com/shardfeed/shardfeed/daemon/wire"
)

// boundless is a budget under which opening a cache evicts nothing.
const boundless = 1 << 60

type cacheCmd struct {
	CacheDir string `help:"Where the cache is, if no daemon runs. Default: where the last serve had it." type:"path" placeholder:"DIR"`

	Ls cacheLsCmd `cmd:"" default:"1" help:"List the cached data sets, the last used first."`
	Rm cacheRmCmd `cmd:"" help:"Delete cached data sets."`
}

func (*cacheCmd) Help() string {
	return `The cache holds one database for each source and chain of cached ops. These commands ask this host's daemon or, if none runs, open its cache themselves.

Example:

	shardfeed cache ls`
}

type cacheLsCmd struct {
	JSON bool `help:"Print JSON."`
}

func (*cacheLsCmd) Help() string {
	return `Example:

	shardfeed cache ls --json | jq 'map(.bytes) | add'`
}

func (c *cacheLsCmd) Run(ctx context.Context, parent *cacheCmd, dir home.Dir) error {
	return parent.with(ctx, dir, func(caches caches) error {
		if c.JSON {
			return printJSON(caches.list)
		}
		if len(caches.list) == 0 {
			_, err := fmt.Println("The cache is empty.")
			return err
		}
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "ID\tSIZE\tENTRIES\tUSED\tHOLDS")
		for _, db := range caches.list {
			used := humanize.Time(db.LastUsed)
			if db.InUse {
				used = "in use"
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", db.ID, humanize.Bytes(uint64(db.Bytes)), humanize.Comma(db.Entries), used, status.Plain(db.About))
		}
		return table.Flush()
	})
}

type cacheRmCmd struct {
	IDs []string `arg:"" optional:"" name:"id" help:"From cache ls."`
	All bool     `help:"Delete every one." env:"-"`
}

func (*cacheRmCmd) Help() string {
	return `Running jobs are not disturbed: a database that is in use goes when its last job ends. Source files are never touched.

Examples:

	shardfeed cache rm 3fa9c1d20b7e
	shardfeed cache rm --all`
}

func (c *cacheRmCmd) Run(ctx context.Context, parent *cacheCmd, dir home.Dir) error {
	if c.All == (len(c.IDs) > 0) {
		return errors.New("give either ids from `shardfeed cache ls`, or --all")
	}
	return parent.with(ctx, dir, func(caches caches) error {
		for _, id := range c.IDs {
			if !slices.ContainsFunc(caches.list, func(db cache.Info) bool { return db.ID == id }) {
				return fmt.Errorf("there is no cache %q, so nothing was deleted: `shardfeed cache ls` lists them", id)
			}
		}
		for _, db := range caches.list {
			if !c.All && !slices.Contains(c.IDs, db.ID) {
				continue
			}
			if err := caches.remove(db.ID); err != nil {
				return err
			}
			if db.InUse {
				fmt.Printf("%s is in use, and goes when its last job ends\n", db.ID)
			} else {
				fmt.Printf("deleted %s (%s)\n", db.ID, humanize.Bytes(uint64(db.Bytes)))
			}
		}
		return nil
	})
}

// caches are a home's databases, and the way to delete one.
type caches struct {
	list   []cache.Info
	remove func(id string) error
}

// with reaches the caches through the daemon. If there is none, it keeps one from starting while it has them open.
func (c *cacheCmd) with(ctx context.Context, dir home.Dir, use func(caches) error) error {
	found := caches{list: []cache.Info{}}
	switch err := ask(ctx, dir, wire.VerbCaches, struct{}{}, &found.list); {
	case err == nil:
		found.remove = func(id string) error {
			key, err := dir.OwnerKey()
			if err != nil {
				return err
			}
			return ask(ctx, dir, wire.VerbRemoveCache, wire.RemoveCache{ID: id, Key: key}, &struct{}{})
		}
		return use(found)
	case !errors.Is(err, home.ErrNoDaemon):
		return err
	}
	folder := cmp.Or(c.CacheDir, dir.Cache())
	if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) {
		return use(found)
	}
	return dir.Alone(ctx, func() error {
		store, err := cache.Open(cache.Config{Dir: folder, Budget: boundless})
		if err != nil {
			return err
		}
		return errors.Join(use(caches{store.List(), store.Remove}), store.Close())
	})
}
