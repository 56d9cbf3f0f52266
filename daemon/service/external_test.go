package service_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
	"go.uber.org/goleak"

	"github.com/shardfeed/shardfeed/daemon"
	"github.com/shardfeed/shardfeed/daemon/bus"
	"github.com/shardfeed/shardfeed/daemon/client"
	"github.com/shardfeed/shardfeed/daemon/daemontest"
	"github.com/shardfeed/shardfeed/daemon/home"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func save(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	must(0, os.WriteFile(path, content, 0o600))
	return path
}

// certificate returns the files of a self-signed certificate for both ends of a loopback connection.
func certificate(t *testing.T) (certFile, keyFile string) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	return save(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		save(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))}))
}

// operator makes the server trust a new operator, and returns the credentials file of a user under it.
func operator(t *testing.T, options *server.Options) string {
	operator, account, user := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateUser())
	options.TrustedKeys, options.AccountResolver = []string{must(operator.PublicKey())}, &server.MemAccResolver{}
	id := must(account.PublicKey())
	must(0, options.AccountResolver.Store(id, must(jwt.NewAccountClaims(id).Encode(operator))))
	claims := jwt.NewUserClaims(must(user.PublicKey()))
	// These are the permissions that the docs ask for.
	claims.Pub.Allow.Add("shardfeed-cluster.>")
	claims.Sub.Allow.Add("shardfeed-cluster.>")
	return save(t, must(jwt.FormatUserConfig(must(claims.Encode(account)), must(user.Seed()))))
}

func serve(t *testing.T, options *server.Options) *server.Server {
	options.Host, options.NoSigs, options.NoSystemAccount = "127.0.0.1", true, true
	options.AuthTimeout, options.TLSTimeout = 60, 60
	s := must(server.NewServer(options))
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("the NATS server did not start")
	}
	return s
}

func member(t *testing.T, name string, through bus.External) daemon.Config {
	return daemon.Config{Home: home.Dir(t.TempDir()), Name: name, Threads: 1, Cluster: bus.Config{NATS: through}}
}

// runJob has a rank on each member read a batch of several messages, which the first member produces.
func runJob(t *testing.T, members ...daemon.Config) {
	source, job := t.TempDir(), rand.Text()
	must(0, daemontest.WriteImages(source, len(members), 600))
	var ranks sync.WaitGroup
	for rank, m := range members {
		ranks.Go(func() {
			o := client.Options{Job: job, Rank: rank, WorldSize: len(members), Home: string(m.Home), Timeout: time.Minute}
			o.Spec = map[string]any{"source": source, "batch_size": 1}
			for _, o.Node = range []string{"", members[0].Name} {
				o.Name = "through " + o.Node
				loader := must(client.Open(t.Context(), o))
				defer loader.Close()
				batch := must(loader.Next(t.Context()))
				defer batch.Release()
				if string(must(client.Values[uint8](batch, "image"))) != string(daemontest.Pixels(rank, 600)) {
					t.Errorf("rank %d got other pixels %s", rank, o.Name)
				}
			}
		})
	}
	ranks.Wait()
}

func expectRefusal(t *testing.T, cfg daemon.Config, want string) {
	t.Helper()
	stop, err := daemontest.Run(cfg)
	if err == nil {
		err = stop()
	}
	if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "secret") {
		t.Errorf("got %s, want %q and no secret", got, want)
	}
}

func TestAnExistingServerWithCredentialsAndTLS(t *testing.T) {
	cert, key := certificate(t)
	for name, admit := range map[string]func(*server.Options) (good, bad bus.External){
		"password": func(o *server.Options) (good, bad bus.External) {
			o.Username, o.Password = "feed", "secret"
			return bus.External{User: "feed", Password: "secret"}, bus.External{User: "feed", Password: "another secret"}
		},
		"credentials file": func(o *server.Options) (good, bad bus.External) {
			return bus.External{CredsFile: operator(t, o)}, bus.External{CredsFile: operator(t, &server.Options{})}
		},
		"certificate": func(o *server.Options) (good, bad bus.External) {
			o.TLSVerify, o.TLSConfig.ClientAuth = true, tls.RequireAndVerifyClientCert
			return bus.External{CertFile: cert, KeyFile: key}, bus.External{}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options := &server.Options{Port: server.RANDOM_PORT}
			options.TLSConfig = must(server.GenTLSConfig(&server.TLSConfigOpts{CertFile: cert, KeyFile: key, CaFile: cert}))
			good, bad := admit(options)
			good.URL = serve(t, options).ClientURL()
			expectRefusal(t, member(t, "a", good), "certificate signed by unknown authority")
			bad.URL, bad.CAFile, good.CAFile = good.URL, cert, cert
			expectRefusal(t, member(t, "a", bad), "cannot use --nats")

			a, b := member(t, "a", good), member(t, "b", good)
			daemontest.Start(t, a)
			daemontest.Start(t, b)
			runJob(t, a, b)
		})
	}
}

func TestTheServerMayStartLateAndRestart(t *testing.T) {
	t.Parallel()
	s := serve(t, &server.Options{Port: server.RANDOM_PORT})
	through, port := bus.External{URL: s.ClientURL()}, s.Addr().(*net.TCPAddr).Port
	s.Shutdown()
	a, b := member(t, "a", through), member(t, "b", through)
	daemontest.Start(t, a)
	daemontest.Start(t, b)
	for range 2 {
		s = serve(t, &server.Options{Port: port})
		runJob(t, a, b)
		s.Shutdown()
	}
}

func TestSettingsThatAreRefused(t *testing.T) {
	t.Parallel()
	through := bus.External{URL: serve(t, &server.Options{Port: server.RANDOM_PORT}).ClientURL()}
	daemontest.Start(t, member(t, "a", through))
	for want, through := range map[string]bus.External{
		`already named "a"`:         through,
		"must not hold credentials": {URL: "nats://feed:secret@127.0.0.1:1"},
		"need --nats URL":           {Token: "secret"},
		"must be given together":    {URL: through.URL, CertFile: "file"},
	} {
		expectRefusal(t, member(t, "a", through), want)
	}
}
