package bus

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// External is an existing NATS cluster that carries everything between daemons.
type External struct {
	// URL lists one server, or several with commas.
	URL string
	// CredsFile holds a user's JWT and seed.
	CredsFile             string
	User, Password, Token string
	// CAFile verifies the servers. CertFile and KeyFile identify this daemon to them.
	CAFile, CertFile, KeyFile string
}

func (e External) check() error {
	switch {
	case e.URL == "" && e != External{}:
		return errors.New("NATS credentials and certificates need --nats URL")
	case strings.Contains(e.URL, "@"):
		return errors.New("--nats must not hold credentials, since every user of a host can read a command line; " +
			"use --nats-creds, or --nats-user with SHARDFEED_NATS_PASSWORD, or SHARDFEED_NATS_TOKEN")
	case (e.CertFile == "") != (e.KeyFile == ""):
		return errors.New("--nats-cert and --nats-key must be given together")
	}
	return nil
}

func (e External) options() []nats.Option {
	var options []nats.Option
	if e.CredsFile != "" {
		options = append(options, nats.UserCredentials(e.CredsFile))
	}
	if e.CAFile != "" {
		options = append(options, nats.RootCAs(e.CAFile))
	}
	if e.CertFile != "" {
		options = append(options, nats.ClientCert(e.CertFile, e.KeyFile))
	}
	return append(options, nats.UserInfo(e.User, e.Password), nats.Token(e.Token))
}

// connectExternal fails if the servers refuse this daemon, and keeps trying in the background if they are only away.
func (b *Bus) connectExternal(inbox nats.Option) (*nats.Conn, error) {
	servers, log := b.cfg.NATS.URL, b.cfg.Logger.With("url", b.cfg.NATS.URL)
	options := append(b.cfg.NATS.options(), inbox,
		nats.Name("shardfeed "+b.cfg.Name), nats.ErrorHandler(b.logError),
		nats.MaxReconnects(-1), nats.ReconnectWait(time.Second), nats.IgnoreAuthErrorAbort(), nats.PingInterval(routePing),
		// What daemons say is repeated while it matters, and would mislead if it arrived much later.
		nats.ReconnectBufSize(-1),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warn("lost the NATS cluster", "error", err)
			}
		}),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info("reached the NATS cluster") }))
	conn, err := nats.Connect(servers, options...)
	if away(err) {
		log.Warn("cannot reach the NATS cluster yet", "error", err)
		conn, err = nats.Connect(servers, append(options, nats.RetryOnFailedConnect(true))...)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use --nats %s: %w", servers, err)
	}
	return conn, nil
}

func away(err error) bool {
	if _, malformed := errors.AsType[*url.Error](err); malformed {
		return false
	}
	network, ok := errors.AsType[*net.OpError](err)
	return errors.Is(err, nats.ErrNoServers) || ok && (network.Op == "dial" || network.Timeout())
}
