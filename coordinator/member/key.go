package member

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	keyBytes     = 32
	maxKeyFile   = 64 << 10
	keygenRemedy = "make one with `(umask 077; shardfeed keygen > FILE)` and copy it to every host"
	// peerName is in every member's certificate. Holding the key is the only identity that a cluster knows.
	peerName = "member.shardfeed.invalid"
)

// Key is a cluster's one secret. Its bytes sit behind a pointer, so that printing a Key does not reveal them.
type Key struct{ secret *string }

// NewKey draws a key.
func NewKey() Key {
	secret := make([]byte, keyBytes)
	_, _ = rand.Read(secret) // It never fails.
	return Key{new(string(secret))}
}

// Text is the line that a key file holds.
func (k Key) Text() string { return base64.StdEncoding.EncodeToString([]byte(*k.secret)) }

// LoadKey reads a key file: one line of base64, with any blank lines and # comments around it.
func LoadKey(path string) (Key, error) {
	file, err := os.Open(path)
	if err != nil {
		return Key{}, fmt.Errorf("cannot read the key file: %w; %s", err, keygenRemedy)
	}
	defer func() { _ = file.Close() }()
	decoded := transform.NewReader(io.LimitReader(file, maxKeyFile), unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(decoded)
	if err != nil {
		return Key{}, fmt.Errorf("cannot read the key file: %w", err)
	}
	// Group access stays allowed: it is how Kubernetes and systemd hand a secret to a service.
	if info, err := file.Stat(); err == nil && info.Mode().Perm()&0o007 != 0 && reachable(path) {
		return Key{}, fmt.Errorf("the key file %s is open to every user of this host (mode %04o); run `chmod 600 %[1]s`",
			path, info.Mode().Perm())
	}
	var words []string
	for _, line := range strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' }) {
		line, _, _ = strings.Cut(line, "#")
		words = append(words, strings.Fields(line)...)
	}
	if len(words) != 1 {
		return Key{}, fmt.Errorf("the key file %s holds %d words, not one key; %s", path, len(words), keygenRemedy)
	}
	secret, err := base64.StdEncoding.DecodeString(words[0])
	if err != nil || len(secret) != keyBytes {
		return Key{}, fmt.Errorf("the key in %s is not %d bytes in base64; %s", path, keyBytes, keygenRemedy)
	}
	return Key{new(string(secret))}, nil
}

// ID names the cluster without revealing its key.
func (k Key) ID() string { return hex.EncodeToString(k.derive("id")[:8]) }

func (k Key) derive(purpose string) []byte {
	derived, err := hkdf.Key(sha256.New, []byte(*k.secret), nil, "shardfeed v1 "+purpose, keyBytes)
	if err != nil {
		panic(err) // Only for a length that SHA-256 cannot give.
	}
	return derived
}

// TLS returns a configuration for either end of a connection, which admits only holders of the same key.
// Every member derives the same authority, and signs a fresh certificate of its own with it.
func (k Key) TLS() (*tls.Config, error) {
	signer := ed25519.NewKeyFromSeed(k.derive("authority"))
	template := certificate(1, "Shardfeed cluster")
	template.IsCA, template.KeyUsage = true, x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, template, template, signer.Public(), signer)
	if err != nil {
		return nil, err
	}
	authority, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	template = certificate(2, peerName)
	template.DNSNames, template.KeyUsage = []string{peerName}, x509.KeyUsageDigitalSignature
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	if der, err = x509.CreateCertificate(rand.Reader, template, authority, public, signer); err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	pool.AddCert(authority)
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
		ServerName:   peerName,
		RootCAs:      pool,
		ClientCAs:    pool,
		ClientAuth:   tls.RequireAndVerifyClientCert,
	}, nil
}

// certificate is valid at any date, so that a host's wrong clock cannot keep it out.
func certificate(serial int64, name string) *x509.Certificate {
	return &x509.Certificate{
		SerialNumber:          big.NewInt(serial),
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             time.Unix(0, 0),
		NotAfter:              time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
		BasicConstraintsValid: true,
	}
}

// reachable reports whether other users may pass through every folder on the way to a file.
func reachable(path string) bool {
	path, err := filepath.Abs(path)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	for err == nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
		if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o001 == 0 {
			return false
		}
	}
	return err == nil // A pipe, as from `--key-file <(...)`, lies in no folder.
}
