package s3

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
)

// These let the tests of package s3_test, which may import the sources, use the same server.
var (
	Serve = serve
	Proxy = proxy
)

// Impatient returns a store that soon gives up on a silent request.
func Impatient() *Store { return &Store{silence: time.Second} }

func freePort() int {
	listener := httptest.NewUnstartedServer(nil).Listener
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// use points the SDK at an endpoint, and away from the user's own settings and any metadata service.
func use(t *testing.T, endpoint string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range map[string]string{
		"ENDPOINT_URL": endpoint, "ACCESS_KEY_ID": "tester", "SECRET_ACCESS_KEY": "secret", "EC2_METADATA_DISABLED": "true",
		"CONFIG_FILE": os.DevNull, "SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv("AWS_"+name, value)
	}
}

// serve starts SeaweedFS on loopback with the bucket "data", and returns its endpoint and a way to store objects.
func serve(t *testing.T) (endpoint string, put func(key, content string)) {
	weed, err := exec.LookPath("weed")
	if err != nil {
		t.Skip("SeaweedFS's weed is not on PATH")
	}
	dir := t.TempDir()
	users := `{"identities": [{"name": "t", "credentials": [{"accessKey": "tester", "secretKey": "secret"}], "actions": ["Admin"]}]}`
	if err := os.WriteFile(filepath.Join(dir, "users.json"), []byte(users), 0o600); err != nil {
		t.Fatal(err)
	}
	args := []string{
		"server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-master.peers=none",
		"-volume.max=32", "-volume.minFreeSpace=1MiB", "-s3", "-s3.config=users.json", "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0",
		"-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock",
	}
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		port, grpc := freePort(), freePort()
		args = append(args, fmt.Sprintf("-%s.port=%d", part, port), fmt.Sprintf("-%s.port.grpc=%d", part, grpc))
		t.Cleanup(func() { _ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", part, grpc)) }) // No flag moves it.
		endpoint = fmt.Sprintf("http://127.0.0.1:%d", port)
	}
	use(t, endpoint)
	var output strings.Builder
	server := exec.CommandContext(t.Context(), weed, args...)
	server.Dir, server.Stderr = dir, &output
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _ = server.Wait(); t.Failed() {
			t.Log(output.String()[max(0, output.Len()-2000):])
		}
	})
	client, err := New(nil).connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		_, err := client.CreateBucket(t.Context(), &sdk.CreateBucketInput{Bucket: new("data")}, func(o *sdk.Options) { o.RetryMaxAttempts = 1 })
		if err == nil {
			break
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
	return endpoint, func(key, content string) {
		if _, err := client.PutObject(t.Context(), &sdk.PutObjectInput{Bucket: new("data"), Key: &key, Body: strings.NewReader(content)}); err != nil {
			t.Error(err)
		}
	}
}

// proxy stands before the endpoint for the rest of the test, and counts requests. meddle may answer one itself.
func proxy(t *testing.T, endpoint string, meddle func(n int64, w http.ResponseWriter, r *http.Request, forward http.Handler)) *atomic.Int64 {
	target, err := url.Parse(endpoint)
	if err != nil {
		t.Fatal(err)
	}
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorLog = log.New(io.Discard, "", 0)
	var count atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n := count.Add(1); meddle != nil {
			meddle(n, w, r, forward)
		} else {
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	use(t, server.URL)
	return &count
}
