package member

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

// names answers every name with the addresses that it has been given.
type names struct {
	mu    sync.Mutex
	addrs []netip.Addr
}

func (n *names) add(addr string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.addrs = append(n.addrs, netip.MustParseAddr(addr))
}

func (n *names) serve(t *testing.T) *net.Resolver {
	conn := must(net.ListenPacket("udp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = conn.Close() })
	go func() {
		for packet := make([]byte, 1500); ; {
			size, from, err := conn.ReadFrom(packet)
			var m dnsmessage.Message
			if err != nil || m.Unpack(packet[:size]) != nil {
				return
			}
			m.Response, m.Authoritative = true, true
			n.mu.Lock()
			for _, addr := range n.addrs {
				if q := m.Questions[0]; q.Type == dnsmessage.TypeA {
					header := dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}
					m.Answers = append(m.Answers, dnsmessage.Resource{Header: header, Body: &dnsmessage.AResource{A: addr.As4()}})
				}
			}
			n.mu.Unlock()
			_, _ = conn.WriteTo(must(m.Pack()), from)
		}
	}()
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", conn.LocalAddr().String())
	}}
}

type node struct {
	*List
	leave func()
}

func startNode(t *testing.T, name string, key Key, resolver *net.Resolver, bind string, join ...string) node {
	addresses := must(Locate(t.Context(), resolver, bind, "", join))
	l := must(Start(Config{Name: name, Key: key, Addresses: addresses, Logger: slog.New(slog.DiscardHandler)}))
	n := node{l, sync.OnceFunc(l.Close)}
	t.Cleanup(n.leave)
	return n
}

func (n node) addr() string { return n.Self().Addr.String() }

func awaitAlive(t *testing.T, want string, nodes ...node) {
	t.Helper()
	for _, n := range nodes {
		eventually(t, n.Self().Name+" sees "+want, func() bool {
			alive := ""
			for _, m := range n.Members() {
				if m.Alive() {
					alive += m.Name
				}
			}
			return alive == want
		})
	}
}

func TestASeedNameMayResolveLateAndToSeveralAddresses(t *testing.T) {
	t.Parallel()
	var dns names
	key, resolver := NewKey(), dns.serve(t)
	a := startNode(t, "a", key, resolver, "127.0.0.2:0")
	port := fmt.Sprint(a.Self().Addr.Port())
	b := startNode(t, "b", key, resolver, "127.0.0.3:"+port)
	c := startNode(t, "c", key, resolver, "127.0.0.4:"+port, "members.test.")
	eventually(t, "the name is reported", func() bool { return strings.Contains(fmt.Sprint(c.Problems()), "members.test") })
	for _, addr := range []string{"127.0.0.2", "127.0.0.3", "127.0.0.4"} {
		dns.add(addr)
	}
	awaitAlive(t, "abc", a, b, c) // Only c can have told a of b.
	eventually(t, "no problem is left", func() bool { return len(c.Problems()) == 0 })
}

func TestALostMemberIsLookedForThoughItIsNoSeed(t *testing.T) {
	t.Parallel()
	key := NewKey()
	a := startNode(t, "a", key, nil, "127.0.0.5:0")
	b := startNode(t, "b", key, nil, "127.0.0.6:0", a.addr())
	awaitAlive(t, "ab", a, b)
	b.leave()
	awaitAlive(t, "a", a)
	awaitAlive(t, "ab", a, startNode(t, "b", key, nil, b.addr()))
}

func TestAddresses(t *testing.T) {
	for _, c := range []struct{ bind, advertise, join, want string }{
		{"127.0.0.1", "", "", "127.0.0.1:7946 127.0.0.1:0 []"},
		{":7000", "", "127.0.0.1, 127.0.0.2:1", "0.0.0.0:7000 127.0.0.1:0 [127.0.0.1:7000 127.0.0.2:1]"},
		{"0.0.0.0:1", "127.0.0.9:2", "", "0.0.0.0:1 127.0.0.9:2 []"},
		{"::1", "", "[::1]:5", "[::1]:7946 [::1]:0 [[::1]:5]"},
		{"127.0.0.1:70000", "", "", `--bind "127.0.0.1:70000" is not HOST:PORT`},
		{"127.0.0.1", "", "http://seed:1", `--join "http://seed:1" is not HOST:PORT`},
		{"127.0.0.1", "", ":7946", "needs a member's host and port"},
		{":1", "0.0.0.0", "", "an address that other hosts can reach"},
	} {
		a, err := Locate(t.Context(), nil, c.bind, c.advertise, []string{c.join})
		got := fmt.Sprint(a.Bind, a.Advertise, a.seeds)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}

func TestKeyFiles(t *testing.T) {
	key, path := NewKey(), filepath.Join(t.TempDir(), "key")
	text := key.Text()
	for content, want := range map[string]string{
		text + "\n":                     key.ID(),
		"\ufeff  " + text + " \r\n\r\n": key.ID(),
		"# ours\n" + text + " # new":    key.ID(),
		"\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00": key.ID(),
		"":                 "holds 0 words",
		text + "\n" + text: "holds 2 words",
		text[:40]:          "not 32 bytes in base64",
	} {
		must(0, os.WriteFile(path, []byte(content), 0o600))
		loaded, err := LoadKey(path)
		got := fmt.Sprint(err)
		if err == nil {
			got = loaded.ID()
		}
		if !strings.Contains(got, want) || strings.Contains(got, text[:20]) {
			t.Errorf("%q gave %s, want %s", content, got, want)
		}
	}
}

func TestAKeyFileThatEveryoneCanReadIsRefused(t *testing.T) {
	file := must(os.CreateTemp("/tmp", "key"))
	defer os.Remove(file.Name())
	must(file.WriteString(NewKey().Text()))
	must(0, file.Chmod(0o644))
	must(0, file.Close())
	if _, err := LoadKey(file.Name()); !strings.Contains(fmt.Sprint(err), "chmod 600") {
		t.Errorf("got %v", err)
	}
}

func TestTLSAdmitsOnlyHoldersOfTheKey(t *testing.T) {
	key := NewKey()
	stranger, anonymous := must(NewKey().TLS()), must(key.TLS())
	stranger.RootCAs, anonymous.Certificates = anonymous.RootCAs, nil
	listener := must(tls.Listen("tcp", "127.0.0.1:0", must(key.TLS())))
	defer listener.Close()
	for i, config := range []*tls.Config{must(key.TLS()), stranger, anonymous} {
		client := tls.Client(must(net.Dial("tcp", listener.Addr().String())), config)
		go func() { _ = client.Handshake() }()
		server := must(listener.Accept()).(*tls.Conn)
		if err := server.Handshake(); (err == nil) != (i == 0) {
			t.Errorf("client %d: %v", i, err)
		}
		_, _ = client.Close(), server.Close()
	}
}
