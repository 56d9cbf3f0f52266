package admin

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
)

// policy lets a page load its own script, style and icon, ask for the status, and do nothing else.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// withHost completes an address. Go reads a missing host as every interface, which must be asked for by name.
func withHost(addr string) (string, error) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		host, port = "", addr
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", fmt.Errorf("--http is %q: give a port such as 9464 for this host alone, or HOST:PORT such as 0.0.0.0:9464", addr)
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), nil
}

// guard refuses host names that are not this daemon's. Without it, any web page could point a name of its own at this
// address and read the answers (DNS rebinding).
type guard struct {
	names []string
	// anyName are the paths that scrapers and probes ask for by names of their own choice. They hold no user's text.
	anyName []string
	next    http.Handler
}

func newGuard(addr string, bound net.Addr, names []string, next http.Handler) *guard {
	own, _ := os.Hostname() // Without one, only the other names are known.
	g := &guard{next: next}
	for _, name := range append([]string{"localhost", addr, own}, names...) {
		g.names = append(g.names, hostOf(name))
	}
	if !bound.(*net.TCPAddr).IP.IsLoopback() {
		g.anyName = []string{"/metrics", "/healthz", "/readyz"}
	}
	return g
}

func hostOf(hostPort string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: hostPort}).Hostname(), "."))
}

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	host := hostOf(r.Host)
	if _, err := netip.ParseAddr(host); err != nil && !slices.Contains(g.names, host) && !slices.Contains(g.anyName, r.URL.Path) {
		http.Error(w, fmt.Sprintf("this daemon does not go by the name %q: use its IP address, or add the name with --http-name", host),
			http.StatusMisdirectedRequest)
		return
	}
	g.next.ServeHTTP(w, r)
}
