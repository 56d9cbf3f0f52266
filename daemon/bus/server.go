package bus

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// MaxPayload is the largest message that the embedded server carries.
const MaxPayload = 32 << 20

const (
	// maxPending is what the server queues for one connection: far above what the windows of its streams allow.
	maxPending = 1 << 30
	// never stands in for timeouts that cannot be turned off.
	never = 10 * 365 * 24 * time.Hour
	// handshakeSeconds allows for a host whose cores are all busy.
	handshakeSeconds = 30
	startWait        = 30 * time.Second
	closeFlush       = 250 * time.Millisecond
)

// serverOptions never drop a worker for being slow, since one may sit in a debugger or a checkpoint for hours.
// On loopback the kernel reports a dead one.
func serverOptions(token string) *server.Options {
	return &server.Options{
		Host:            "127.0.0.1",
		Port:            server.RANDOM_PORT,
		Authorization:   token,
		AuthTimeout:     handshakeSeconds,
		NoSigs:          true,
		NoSystemAccount: true,
		MaxPayload:      MaxPayload,
		MaxPending:      maxPending,
		PingInterval:    never,
		MaxPingsOut:     math.MaxInt32,
		WriteDeadline:   never,
		// A full queue is one worker's own trouble, and must not slow the publisher that serves them all.
		NoFastProducerStall: true,
		// Each request is a connection, and nothing reads the record of the last 10,000. Zero means that default.
		MaxClosedClients: 1,
	}
}

func startServer(options *server.Options, logger *slog.Logger) (*server.Server, error) {
	s, err := server.NewServer(options)
	if err != nil {
		return nil, fmt.Errorf("cannot start the embedded NATS server: %w", err)
	}
	log := serverLog{logger, make(chan error, 1)}
	s.SetLogger(log, false, false)
	s.Start()
	for end := time.Now().Add(startWait); err == nil && !s.ReadyForConnections(time.Millisecond); {
		select {
		case err = <-log.fatal:
		default:
			if time.Now().After(end) {
				err = errors.New("it did not begin to listen")
			}
		}
	}
	if err != nil {
		s.Shutdown()
		return nil, fmt.Errorf("cannot start the embedded NATS server: %w", err)
	}
	return s, nil
}

func (b *Bus) connectInProcess(options ...nats.Option) (*nats.Conn, error) {
	return nats.Connect("", append(options,
		nats.InProcessServer(b.server), nats.Token(b.cfg.Token), nats.Timeout(startWait),
		nats.PingInterval(never), nats.FlusherTimeout(0), nats.MaxReconnects(-1),
		nats.ErrorHandler(b.logError))...)
}

func (b *Bus) logError(_ *nats.Conn, _ *nats.Subscription, err error) {
	b.cfg.Logger.Warn("NATS connection", "error", err)
}

// serverLog passes on the server's lines. Tracing, which would print tokens, stays off.
type serverLog struct {
	logger *slog.Logger
	fatal  chan error
}

func (l serverLog) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}

func (l serverLog) Errorf(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	switch {
	case strings.Contains(line, "authentication error"):
		l.logger.Warn("refused a client that lacks the token in this daemon's home")
	case strings.Contains(line, "connect to route"): // Gossip reports lost members, once.
		l.logger.Debug(line)
	default:
		l.logger.Warn(line)
	}
}

// Noticef and Warnf carry start-up banners, every route's coming and going, and advice on the payload limit.
func (l serverLog) Noticef(format string, args ...any) { l.Debugf(format, args...) }
func (l serverLog) Warnf(format string, args ...any)   { l.Debugf(format, args...) }
func (l serverLog) Debugf(format string, args ...any)  { l.logger.Debug(fmt.Sprintf(format, args...)) }
func (serverLog) Tracef(string, ...any)                {}
