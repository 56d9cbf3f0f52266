package shm

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// claimWithin is how long a worker has to present its ticket.
const claimWithin = 30 * time.Second

// Server hands each offered region to the one worker that presents its ticket.
type Server struct {
	listener *net.UnixListener
	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup

	mu     sync.Mutex
	offers map[string]*Offer // unclaimed, by ticket
}

// Offer is a region that waits for its worker, and then that worker's connection.
type Offer struct {
	Ticket string

	server *Server
	region *Region
	gone   func()
	expiry *time.Timer
	conn   *net.UnixConn // guarded by server.mu
}

// Listen serves on a new Unix socket. The caller removes the file.
func Listen(path string) (*Server, error) {
	listener, err := withShortPath(path, func(addr *net.UnixAddr) (*net.UnixListener, error) { return net.ListenUnix("unix", addr) })
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	s := &Server{listener: listener, offers: map[string]*Offer{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.running.Go(s.accept)
	return s, nil
}

// Close ends every connection.
func (s *Server) Close() {
	s.cancel()
	_ = s.listener.Close()
	s.running.Wait()
}

// Offer makes a ticket for r. It calls gone if the worker closes its connection or never comes.
func (s *Server) Offer(r *Region, gone func()) *Offer {
	s.mu.Lock()
	defer s.mu.Unlock()
	o := &Offer{Ticket: rand.Text(), server: s, region: r, gone: gone, expiry: time.AfterFunc(claimWithin, gone)}
	s.offers[o.Ticket] = o
	return o
}

// Withdraw voids the ticket and drops the worker's connection. The region may then be closed.
func (o *Offer) Withdraw() {
	o.server.mu.Lock()
	defer o.server.mu.Unlock()
	delete(o.server.offers, o.Ticket)
	o.expiry.Stop()
	if o.conn != nil {
		_ = o.conn.Close()
	}
}

func (s *Server) accept() {
	for s.ctx.Err() == nil {
		if conn, err := s.listener.AcceptUnix(); err == nil {
			s.running.Go(func() { s.attend(conn) })
		} else if !errors.Is(err, net.ErrClosed) {
			time.Sleep(50 * time.Millisecond) // out of descriptors, for now
		}
	}
}

func (s *Server) attend(conn *net.UnixConn) {
	defer conn.Close()
	defer context.AfterFunc(s.ctx, func() { _ = conn.Close() })()
	_ = conn.SetReadDeadline(time.Now().Add(claimWithin))
	line, err := bufio.NewReaderSize(conn, 64).ReadSlice('\n')
	if err != nil {
		return
	}
	offer, err := s.handOver(string(line[:len(line)-1]), conn)
	if offer == nil {
		return
	}
	if err == nil {
		_ = conn.SetReadDeadline(time.Time{})
		_, _ = io.Copy(io.Discard, conn)
	}
	offer.gone()
}

// handOver writes under the lock, so that the region cannot be closed meanwhile. One byte never blocks.
func (s *Server) handOver(ticket string, conn *net.UnixConn) (*Offer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	offer := s.offers[ticket]
	if offer == nil {
		return nil, nil
	}
	delete(s.offers, ticket)
	offer.expiry.Stop()
	offer.conn = conn
	_, _, err := conn.WriteMsgUnix([]byte{0}, unix.UnixRights(int(offer.region.file.Fd())), nil)
	return offer, err
}

// Claim presents a ticket and maps its region. The stream lasts until the returned connection is closed.
func Claim(path, ticket string) (*Region, io.Closer, error) {
	conn, err := withShortPath(path, func(addr *net.UnixAddr) (*net.UnixConn, error) { return net.DialUnix("unix", nil, addr) })
	if err != nil {
		return nil, nil, err
	}
	region, err := receive(conn, ticket)
	if err != nil {
		_ = conn.Close()
		return nil, nil, fmt.Errorf("claiming shared memory at %s: %w", path, err)
	}
	return region, conn, nil
}

func receive(conn *net.UnixConn, ticket string) (*Region, error) {
	_ = conn.SetDeadline(time.Now().Add(claimWithin))
	if _, err := io.WriteString(conn, ticket+"\n"); err != nil {
		return nil, err
	}
	control := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:n])
	if err != nil || len(messages) != 1 {
		return nil, errors.New("no descriptor came")
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	defer unix.Close(fds[0])
	var stat unix.Stat_t
	if err := unix.Fstat(fds[0], &stat); err != nil {
		return nil, err
	}
	bytes, err := mapFile(fds[0], int(stat.Size))
	if err != nil {
		return nil, err
	}
	return &Region{Bytes: bytes}, nil
}

// withShortPath reaches a socket through a descriptor of its folder if its path is too long for a socket address.
func withShortPath[T any](path string, use func(*net.UnixAddr) (*T, error)) (*T, error) {
	if len(path) >= len(unix.RawSockaddrUnix{}.Path) {
		dir, err := os.Open(filepath.Dir(path))
		if err != nil {
			return nil, err
		}
		defer dir.Close()
		path = fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path))
	}
	return use(&net.UnixAddr{Name: path, Net: "unix"})
}
