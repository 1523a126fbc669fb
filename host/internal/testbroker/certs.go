package testbroker

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Certs is a self-signed certificate for 127.0.0.1, good as an authority, a server and a client.
type Certs struct {
	// CertFile and KeyFile are PEM files.
	CertFile, KeyFile string
	pair              tls.Certificate
}

// NewCerts makes a certificate that no other trusts.
func NewCerts(tb testing.TB) *Certs {
	tb.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(tb, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "testbroker"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	check(tb, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check(tb, err)
	dir := tb.TempDir()
	c := &Certs{CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem")}
	check(tb, os.WriteFile(c.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	check(tb, os.WriteFile(c.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	c.pair, err = tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	check(tb, err)
	return c
}

// Config returns a configuration for either end, or nil if c is.
func (c *Certs) Config() *tls.Config {
	if c == nil {
		return nil
	}
	pool := x509.NewCertPool()
	pool.AddCert(c.pair.Leaf)
	return &tls.Config{
		Certificates: []tls.Certificate{c.pair}, RootCAs: pool, ServerName: "127.0.0.1",
		ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert, MinVersion: tls.VersionTLS12,
	}
}
