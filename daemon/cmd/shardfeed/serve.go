package main

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	systemd "github.com/coreos/go-systemd/v22/daemon"

	"github.com/shardfeed/shardfeed/daemon"
	"github.com/shardfeed/shardfeed/daemon/admin"
	"github.com/shardfeed/shardfeed/daemon/bus"
	"github.com/shardfeed/shardfeed/daemon/home"
	"github.com/shardfeed/shardfeed/daemon/wire"
	"github.com/shardfeed/shardfeed/shard/dataset/storage"
)

type serveCmd struct {
	Name string    `help:"This daemon's name in a cluster. Default: the host's name."`
	Work workFlags `embed:""`

	HTTP     string   `help:"Serve metrics, health and the dashboard here. A port alone means loopback." placeholder:"[HOST:]PORT"`
	HTTPName []string `help:"Another DNS name by which browsers may reach --http. May be repeated." placeholder:"NAME"`
	Pprof    bool     `help:"Also serve Go's profiles on --http, with those of mutexes and blocking."`

	Root  []root `help:"Read only below this folder or s3:// URL. May be repeated." placeholder:"DIR"`
	Group string `help:"Also serve the members of this Unix group. Needs --root."`

	LogFormat string        `help:"text or json." enum:"text,json" default:"text"`
	LogLevel  string        `help:"debug, info, warn or error." enum:"debug,info,warn,error" default:"info"`
	IdleExit  time.Duration `help:"A lone daemon that a client started exits after serving nobody for so long. 0 is never." default:"30m"`
	OnDemand  bool          `hidden:"" env:"-"`

	Cluster clusterFlags `embed:"" group:"Cluster"`
}

// root is a folder, which is made absolute, or a URL.
type root string

func (r *root) UnmarshalText(text []byte) error {
	if *r = root(text); !storage.IsURL(string(text)) {
		*r = root(kong.ExpandPath(string(text)))
	}
	return nil
}

type clusterFlags struct {
	Bind      string   `help:"Gossip with other daemons here. Needs --key-file." placeholder:"HOST:PORT"`
	Join      []string `help:"Another member's --bind, or a DNS name for several. May be repeated." placeholder:"HOST:PORT"`
	KeyFile   string   `help:"The cluster's key, from keygen." type:"path" placeholder:"FILE"`
	Advertise string   `help:"Where others reach this daemon, if not at --bind." placeholder:"HOST:PORT"`
	RoutePort int      `help:"The mesh's TCP port. Default: any free one." placeholder:"PORT"`

	NATS             string `help:"Coordinate through this NATS cluster, not a mesh." placeholder:"URL"`
	NATSCreds        string `help:"A NATS credentials file." type:"path" placeholder:"FILE"`
	NATSUser         string `help:"A NATS user." placeholder:"USER"`
	NATSPasswordFile string `help:"Holds that user's password, unless SHARDFEED_NATS_PASSWORD does." type:"path" placeholder:"FILE"`
	NATSTokenFile    string `help:"Holds a NATS token, unless SHARDFEED_NATS_TOKEN does." type:"path" placeholder:"FILE"`
	NATSCA           string `help:"Certificates that verify the NATS servers." name:"nats-ca" type:"path" placeholder:"FILE"`
	NATSCert         string `help:"This daemon's certificate for the NATS servers." type:"path" placeholder:"FILE"`
	NATSKey          string `help:"That certificate's key." type:"path" placeholder:"FILE"`
}

func (*serveCmd) Help() string {
	return `A lone daemon needs no serve: the first loader starts one. Run serve for a cluster, for a daemon that users share, or under a supervisor. Its flags are saved in home, and a loader that finds the daemon gone restarts it with them.

Examples:

	shardfeed serve --cache-dir /nvme/shardfeed --cache-size 800GB
	shardfeed serve --bind 10.0.0.2:7946 --join 10.0.0.1:7946 --key-file cluster.key
	shardfeed serve --home /var/lib/shardfeed --group ml --root /data`
}

func (c *serveCmd) Run(ctx context.Context, line *kong.Context, dir home.Dir) error {
	cfg, err := c.Work.apply()
	if err != nil {
		return err
	}
	cfg.Home, cfg.Name, cfg.Group = dir, c.Name, c.Group
	for _, r := range c.Root {
		cfg.Roots = append(cfg.Roots, string(r))
	}
	cfg.HTTP = admin.Config{Addr: c.HTTP, Names: c.HTTPName, Pprof: c.Pprof}
	cfg.OnDemand, cfg.Logger = c.OnDemand, c.logger()
	if cfg.Cluster, err = c.Cluster.config(); err != nil {
		return err
	}
	// Others count on a daemon that is a member, shared or watched, also while it serves nobody.
	if c.OnDemand && c.Cluster.Bind+c.Cluster.NATS+c.Group+c.HTTP == "" {
		cfg.IdleExit = c.IdleExit
	}
	if c.OnDemand {
		err = os.Chdir("/") // or the worker's folder could never be unmounted
	} else {
		cfg.Settings, err = settingsOf(line)
	}
	if err != nil {
		return err
	}
	cfg.Ready = func(wire.Address) {
		if _, err := systemd.SdNotify(true, systemd.SdNotifyReady); err != nil {
			cfg.Logger.Warn("cannot tell systemd that the daemon is ready", "error", err)
		}
	}
	return daemon.Run(ctx, cfg)
}

func (c *serveCmd) logger() *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(c.LogLevel)) // one of the flag's enum
	options := &slog.HandlerOptions{Level: level}
	if c.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

func (f *clusterFlags) config() (cfg bus.Config, err error) {
	cfg = bus.Config{
		KeyFile: f.KeyFile, Bind: f.Bind, Advertise: f.Advertise, Join: f.Join, RoutePort: f.RoutePort,
		NATS: bus.External{URL: f.NATS, CredsFile: f.NATSCreds, User: f.NATSUser, CAFile: f.NATSCA, CertFile: f.NATSCert, KeyFile: f.NATSKey},
	}
	if cfg.NATS.Password, err = secret("NATS_PASSWORD", f.NATSPasswordFile); err == nil {
		cfg.NATS.Token, err = secret("NATS_TOKEN", f.NATSTokenFile)
	}
	return cfg, err
}

// secret is never a flag, since every user of a host can read a command line.
func secret(variable, file string) (string, error) {
	if value := os.Getenv(envPrefix + "_" + variable); value != "" || file == "" {
		return value, nil
	}
	content, err := os.ReadFile(file)
	return strings.TrimSpace(string(content)), err
}
