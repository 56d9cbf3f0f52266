package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"text/tabwriter"

	"github.com/shardfeed/shardfeed/coordinator/member"
	"github.com/shardfeed/shardfeed/daemon/home"
	"github.com/shardfeed/shardfeed/daemon/status"
	"github.com/shardfeed/shardfeed/daemon/wire"
	"github.com/shardfeed/shardfeed/ops/kernel/cpu"
)

type doctorCmd struct {
	JSON bool      `help:"Print JSON."`
	Work workFlags `embed:""`

	KeyFile   string   `help:"The cluster's key." type:"path" placeholder:"FILE"`
	Bind      string   `help:"As for serve." placeholder:"HOST:PORT"`
	Advertise string   `help:"As for serve." placeholder:"HOST:PORT"`
	Join      []string `help:"As for serve." placeholder:"HOST:PORT"`
}

// finding is the result of one check. Only one that is not "ok" has a remedy.
type finding struct {
	Check  string `json:"check"`
	Level  string `json:"level"` // "ok", "warn" for what costs speed or a feature, or "fail"
	Found  string `json:"found"`
	Remedy string `json:"remedy,omitempty"`
}

type findings []finding

func (f *findings) ok(check, found string) { *f = append(*f, finding{check, "ok", found, ""}) }

func (f *findings) warn(check, found, remedy string) {
	*f = append(*f, finding{check, "warn", found, remedy})
}

func (f *findings) fail(check, found, remedy string) {
	*f = append(*f, finding{check, "fail", found, remedy})
}

func (*doctorCmd) Help() string {
	return `Checks the CPU, the cache's disk, limits, ffmpeg, the key, the daemon and its peers. The settings are those of the last serve in this home, unless you give others. The exit status is 1 if a check fails; a warning leaves it 0.

Examples:

	shardfeed doctor
	shardfeed doctor --config /etc/shardfeed/config.yaml`
}

func (c *doctorCmd) Run(ctx context.Context, dir home.Dir) error {
	cores := runtime.GOMAXPROCS(0)
	cfg, err := c.Work.apply()
	if err != nil {
		return err
	}
	var f findings
	f.cpu(cores)

	now, err := statusAt(ctx, dir)
	folder, room, pid := cmp.Or(cfg.CacheDir, dir.Cache()), cfg.CacheSize, 0
	for _, m := range now.Members {
		if m.Name == now.Daemon && m.Report != nil {
			folder, room, pid = m.Cache.Dir, m.Cache.Budget-m.Cache.Bytes, m.PID
		}
	}
	f.disk(folder, room, pid == 0 && !dir.Foreign())
	f.limits(pid)
	f.ffmpeg()
	if c.KeyFile != "" || c.Bind != "" {
		f.key(c.KeyFile)
	}
	switch {
	case err == nil:
		f.members(now)
	case !errors.Is(err, home.ErrNoDaemon):
		f.fail("daemon", err.Error(), "See its log: daemon.log in its home, or its supervisor's.")
	case c.Bind != "":
		f.addresses(ctx, c.Bind, c.Advertise, c.Join)
	default:
		f.ok("daemon", err.Error()+"; the first loader will start one")
	}
	return c.print(f)
}

func (c *doctorCmd) print(f findings) (err error) {
	table, failed := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0), 0
	for _, one := range f {
		if one.Level == "fail" {
			failed++
		}
		if c.JSON {
			continue
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", one.Level, one.Check, status.Plain(one.Found))
		if one.Remedy != "" {
			fmt.Fprintf(table, "\t\t-> %s\n", one.Remedy)
		}
	}
	if err = table.Flush(); c.JSON {
		err = printJSON(f)
	}
	if err == nil && failed > 0 {
		err = fmt.Errorf("%d of %d checks failed", failed, len(f))
	}
	return err
}

func (f *findings) cpu(cores int) {
	found := fmt.Sprintf("%s kernels on %d cores", cpu.Active, cores)
	switch levels := cpu.Supported(); {
	case cpu.Active != levels[len(levels)-1]:
		f.warn("cpu", found, fmt.Sprintf("Unset --cpu and SHARDFEED_CPU to use the faster %s kernels.", levels[len(levels)-1]))
	case cpu.Active == cpu.Generic:
		f.warn("cpu", found, "The fast kernels need AVX2 or NEON. In a virtual machine, pass the host's CPU model through.")
	default:
		f.ok("cpu", found)
	}
}

func (f *findings) ffmpeg() {
	if path, err := exec.LookPath("ffmpeg"); err != nil {
		f.warn("ffmpeg", "not on PATH", "Install ffmpeg if you read video files. Nothing else needs it.")
	} else {
		f.ok("ffmpeg", path)
	}
}

func (f *findings) key(path string) {
	if path == "" {
		f.fail("key", "--bind is set without --key-file", "Make a key with `shardfeed keygen`, and give its file to every member.")
	} else if key, err := member.LoadKey(path); err != nil {
		f.fail("key", err.Error(), "Every member needs the same key, in a file that other users cannot read.")
	} else {
		f.ok("key", fmt.Sprintf("%s, of the cluster %s", path, key.ID()))
	}
}

func (f *findings) addresses(ctx context.Context, bind, advertise string, join []string) {
	if _, err := member.Locate(ctx, net.DefaultResolver, bind, advertise, join); err != nil {
		f.fail("peers", err.Error(), "Correct --bind, --advertise or --join.")
		return
	}
	f.warn("peers", "no daemon is running to ask them", "Start `shardfeed serve`, and run this again.")
}

func (f *findings) members(now status.Status) {
	before := len(*f)
	for _, m := range now.Members {
		check := "peers"
		if m.Name == now.Daemon {
			check = "daemon"
		}
		switch {
		case m.Report == nil && m.Alive:
			f.fail(check, m.Name+" gossips and does not answer", "Open the mesh's TCP port between the hosts; --route-port fixes which it is.")
		case m.Report == nil:
			f.warn(check, m.Name+" is lost", "Start its daemon again, or open the --bind port between the hosts, for TCP and UDP.")
		case m.Version != wire.Version:
			f.warn(check, fmt.Sprintf("%s runs version %s, and this is %s", m.Name, m.Version, wire.Version),
				"Install one release everywhere, and replace each daemon with `shardfeed stop`.")
		}
		if m.Report != nil && check == "daemon" {
			for _, problem := range m.Problems {
				f.fail("peers", problem, "Each member must be running, hold the same key, and be reachable on its --bind port by TCP and UDP.")
			}
		}
	}
	if len(*f) == before {
		f.ok("daemon", now.Daemon+" is ready")
		f.ok("peers", fmt.Sprintf("%d besides this daemon, and none is missing", len(now.Members)-1))
	}
}
