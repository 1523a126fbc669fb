package remote

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/internal/strict"
)

// TLS configures one end of a connection. Its methods accept nil, which means no TLS.
type TLS struct {
	Enabled    bool    `json:"enabled" doc:"Whether to use TLS. Default: true."`
	CA         string  `json:"ca,omitempty" doc:"A PEM file of the authorities to trust. A client's default is the system's; a listener that has one demands client certificates."`
	Cert       string  `json:"cert,omitempty" doc:"A PEM file with this end's certificate."`
	Key        *Secret `json:"key,omitempty" doc:"Where the certificate's PEM key is: {env: NAME} or {file: PATH}."`
	ServerName string  `json:"server_name,omitempty" doc:"The name expected in the server's certificate. Default: the one in its address."`
}

// ShorthandKey lets `tls: true` stand for `tls: {enabled: true}`.
func (*TLS) ShorthandKey() string { return "enabled" }

// SetDefaults implements [strict.Defaulter].
func (t *TLS) SetDefaults() { t.Enabled = true }

// Validate implements [strict.Validator].
func (t *TLS) Validate() error {
	if (t.Cert == "") != (t.Key == nil) {
		return strict.At("cert", errors.New("cert and key go together"))
	}
	return nil
}

// On reports whether TLS is asked for.
func (t *TLS) On() bool { return t != nil && t.Enabled }

// Resolve makes the paths absolute.
func (t *TLS) Resolve(dir string) {
	if t != nil {
		connector.Resolve(dir, &t.CA)
		connector.Resolve(dir, &t.Cert)
		t.Key.Resolve(dir)
	}
}

// Client loads a client's configuration, which is nil without TLS.
func (t *TLS) Client(disk allow.FS) (*tls.Config, error) {
	if !t.On() {
		return nil, nil
	}
	config := &tls.Config{ServerName: t.ServerName, MinVersion: tls.VersionTLS12}
	if t.CA != "" {
		pem, err := readSmall(disk, t.CA)
		if err != nil {
			return nil, fmt.Errorf("tls: ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("tls: ca: %s holds no PEM certificate", t.CA)
		}
	}
	if t.Cert != "" {
		pair, err := t.keyPair(disk)
		if err != nil {
			return nil, fmt.Errorf("tls: %s and its key: %w", t.Cert, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// Server loads a listener's configuration, which is nil without TLS.
func (t *TLS) Server(disk allow.FS) (*tls.Config, error) {
	config, err := t.Client(disk)
	if config != nil && config.RootCAs != nil {
		config.ClientCAs = config.RootCAs
		config.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return config, err
}

func (t *TLS) keyPair(disk allow.FS) (tls.Certificate, error) {
	cert, certErr := readSmall(disk, t.Cert)
	key, keyErr := t.Key.Read(disk)
	if err := errors.Join(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, []byte(key))
}
