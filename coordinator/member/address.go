package member

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

// DefaultPort is the gossip port of an address that gives none.
const DefaultPort = 7946

const lookupTimeout = 3 * time.Second

// endpoint is a host, by name or address, and a port.
type endpoint struct {
	host string
	port uint16
}

// parseEndpoint reads HOST:PORT, HOST, :PORT or an IPv6 address with or without brackets.
func parseEndpoint(flag, text string, defaultPort uint16) (endpoint, error) {
	text = strings.TrimSpace(text)
	if addr, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		return endpoint{addr.String(), defaultPort}, nil
	}
	if !strings.ContainsAny(text, ":/ ") {
		return endpoint{text, defaultPort}, nil
	}
	host, digits, splitErr := net.SplitHostPort(text)
	port, portErr := strconv.ParseUint(digits, 10, 16)
	if splitErr != nil || portErr != nil || strings.ContainsAny(host, "/ ") {
		return endpoint{}, fmt.Errorf("%s %q is not HOST:PORT, such as 10.0.0.1:%d", flag, text, DefaultPort)
	}
	return endpoint{host, uint16(port)}, nil
}

func (e endpoint) String() string { return net.JoinHostPort(e.host, strconv.Itoa(int(e.port))) }

// resolve returns every address of the endpoint, IPv4 ones first.
func (e endpoint) resolve(ctx context.Context, resolver *net.Resolver) ([]netip.AddrPort, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	addrs, err := resolver.LookupNetIP(ctx, "ip", e.host)
	var four, six []netip.AddrPort
	for _, addr := range addrs {
		if addr = addr.Unmap(); addr.Is4() {
			four = append(four, netip.AddrPortFrom(addr, e.port))
		} else {
			six = append(six, netip.AddrPortFrom(addr, e.port))
		}
	}
	return append(four, six...), err
}

// Addresses is where a member listens, and where the others reach it.
type Addresses struct {
	Bind netip.AddrPort
	// Advertise has port 0 when it is the bound port.
	Advertise netip.AddrPort

	seeds    []endpoint
	resolver *net.Resolver
}

// Locate checks and resolves the --bind, --advertise and --join settings. Seeds need not resolve yet.
func Locate(ctx context.Context, resolver *net.Resolver, bind, advertise string, join []string) (Addresses, error) {
	a := Addresses{resolver: resolver}
	var err error
	if a.Bind, err = a.own(ctx, "--bind", bind, DefaultPort); err != nil {
		return a, err
	}
	for _, text := range strings.FieldsFunc(strings.Join(join, ","), func(r rune) bool { return r == ',' || r == ' ' }) {
		seed, err := parseEndpoint("--join", text, orDefault(a.Bind.Port()))
		if err != nil {
			return a, err
		}
		if seed.host == "" || seed.port == 0 {
			return a, fmt.Errorf("--join %q needs a member's host and port, such as 10.0.0.1:%d", text, DefaultPort)
		}
		a.seeds = append(a.seeds, seed)
	}
	switch {
	case advertise != "":
		if a.Advertise, err = a.own(ctx, "--advertise", advertise, 0); err == nil && a.Advertise.Addr().IsUnspecified() {
			err = fmt.Errorf("--advertise %q must be an address that other hosts can reach", advertise)
		}
	case a.Bind.Addr().IsUnspecified():
		var addr netip.Addr
		addr, err = a.guess(ctx)
		a.Advertise = netip.AddrPortFrom(addr, 0)
	default:
		a.Advertise = netip.AddrPortFrom(a.Bind.Addr(), 0)
	}
	return a, err
}

func orDefault(port uint16) uint16 {
	if port == 0 {
		return DefaultPort
	}
	return port
}

func (a Addresses) own(ctx context.Context, flag, text string, defaultPort uint16) (netip.AddrPort, error) {
	e, err := parseEndpoint(flag, text, defaultPort)
	if err != nil {
		return netip.AddrPort{}, err
	}
	if e.host == "" {
		return netip.AddrPortFrom(netip.IPv4Unspecified(), e.port), nil
	}
	addrs, err := e.resolve(ctx, a.resolver)
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("%s %q: %w", flag, text, err)
	}
	return addrs[0], nil
}

// guess picks the interface that leads to a seed, else the one with the default route, else the first that is up.
// Asking the routing table passes over container bridges and the separate fabrics of GPU hosts.
func (a Addresses) guess(ctx context.Context) (netip.Addr, error) {
	var loopback netip.Addr
	for _, seed := range a.seeds {
		addrs, _ := seed.resolve(ctx, a.resolver) // The joining loop reports a seed that does not resolve.
		for _, to := range addrs {
			from := sourceFor(to)
			if from.IsGlobalUnicast() {
				return from, nil
			}
			// Debian maps a host's own name to 127.0.1.1, so only a literal address means a cluster on loopback.
			if from.IsLoopback() && (seed.host == to.Addr().String() || seed.host == "localhost") {
				loopback = from
			}
		}
	}
	if loopback.IsValid() {
		return loopback, nil
	}
	// These addresses are reserved for documentation, so only a default route leads to them.
	for _, to := range []string{"192.0.2.1:9", "[2001:db8::1]:9"} {
		if from := sourceFor(netip.MustParseAddrPort(to)); from.IsGlobalUnicast() {
			return from, nil
		}
	}
	own, _ := net.InterfaceAddrs()
	for _, addr := range own {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			return prefix.Addr(), nil
		}
	}
	return netip.Addr{}, errors.New("cannot tell at which address other hosts reach this one; give it with --advertise")
}

// sourceFor returns the address that packets to a destination would come from. Connecting a UDP socket sends nothing.
func sourceFor(to netip.AddrPort) netip.Addr {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(to))
	if err != nil {
		return netip.Addr{}
	}
	defer func() { _ = conn.Close() }()
	return conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
}
