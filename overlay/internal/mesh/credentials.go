package mesh

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"math/big"
	"time"

	"github.com/weir/weir/overlay/internal/fault"
)

// Version covers everything that hosts say to each other. Hosts of different versions do not connect.
const Version = 2

// maxHello bounds the sealed hello in a certificate.
const maxHello = 2048

// Secret is the content of a cluster token.
type Secret [32]byte

// Derive returns an independent key for each purpose.
func (s Secret) Derive(purpose string) [32]byte {
	mac := hmac.New(sha256.New, s[:])
	mac.Write([]byte("weir " + purpose))
	return [32]byte(mac.Sum(nil))
}

// Peer says who a host is and where.
type Peer struct {
	ID   string `json:"id"` // random, and as old as the host's folder
	Name string `json:"name,omitempty"`
	Addr string `json:"addr"`
	Boot uint64 `json:"boot"` // grows with every start, so the newest address wins
}

// Hello is what each side learns of the other in the handshake.
// A guest, which is a client or a host that has yet to join, has no Cluster.
type Hello struct {
	Version int    `json:"version"`
	Cluster string `json:"cluster,omitempty"`
	Peer
	// user is the key of a guest that has a user's token. It comes from the handshake, not from what the guest says.
	user string
}

// credentials prove possession of a token. Every holder of the cluster's derives the same signing key. The hello rides
// in the certificate, which saves a round trip, and is sealed, since anyone may ask for a certificate.
type credentials struct {
	key   ed25519.PrivateKey
	hosts [32]byte
	seal  cipher.AEAD
}

func newSeal(key [32]byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func newCredentials(keys Keys) (credentials, error) {
	seal, err := newSeal(keys.Seal)
	return credentials{key: ed25519.NewKeyFromSeed(keys.Seed[:]), hosts: keys.Hosts, seal: seal}, err
}

func (c credentials) certificate(hello Hello) (tls.Certificate, error) {
	plain, err := json.Marshal(hello)
	if err != nil {
		return tls.Certificate{}, err
	}
	// The dates are never checked: a host with a wrong clock must still get in.
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
		SubjectKeyId: c.seal.Seal(nil, nil, plain, nil),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, c.key.Public(), c.key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: c.key}, err
}

var errOtherToken = fmt.Errorf("%w: that host was started with a different one", fault.ErrWrongToken)

// open returns the other side's hello. Unless its key is the hosts' it is a user, and a guest whatever it says.
// TLS itself checks that the other side holds the private half.
func (c credentials) open(state tls.ConnectionState) (Hello, error) {
	if len(state.PeerCertificates) == 0 {
		return Hello{}, fault.ErrWrongToken
	}
	cert := state.PeerCertificates[0]
	key, ok := cert.PublicKey.(ed25519.PublicKey)
	if !ok {
		return Hello{}, errOtherToken
	}
	hello, err := c.unseal(cert.SubjectKeyId)
	switch user := userOf(key, c.hosts); {
	case user == "":
		return hello, err
	case err != nil:
		return Hello{}, errOtherToken
	default:
		return Hello{Version: hello.Version, user: user}, nil
	}
}

func (c credentials) unseal(sealed []byte) (Hello, error) {
	if len(sealed) > maxHello {
		return Hello{}, fmt.Errorf("its hello is %w", fault.ErrTooLarge)
	}
	plain, err := c.seal.Open(nil, nil, sealed, nil)
	if err != nil {
		return Hello{}, fmt.Errorf("%w: its hello is unreadable", fault.ErrVersion)
	}
	return decodeHello(plain)
}

func decodeHello(plain []byte) (Hello, error) {
	var hello Hello
	if err := json.Unmarshal(plain, &hello); err != nil {
		return Hello{}, fmt.Errorf("%w: its hello is unreadable: %w", fault.ErrVersion, err)
	}
	return hello, nil
}

// accepts reports why this side may not talk to the other.
func (h Hello) accepts(other Hello) error {
	if other.Version != h.Version {
		return fmt.Errorf("%w: that host speaks protocol %d and this program speaks %d; run the same release everywhere",
			fault.ErrVersion, other.Version, h.Version)
	}
	if h.Cluster != "" && other.Cluster != "" && h.Cluster != other.Cluster {
		return fmt.Errorf("host %q belongs to %w, founded with the same token", other.Name, fault.ErrOtherCluster)
	}
	return nil
}

// identity is a hello with the certificate that carries it.
type identity struct {
	Hello
	cert tls.Certificate
}

func (c credentials) tlsConfig(self *identity, protocols []string, check func(Hello, error) error) *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{self.cert},
		NextProtos:             protocols,
		ServerName:             "weir",
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, //nolint:gosec // VerifyConnection pins the key instead of walking a chain.
		VerifyConnection: func(state tls.ConnectionState) error {
			other, err := c.open(state)
			if err == nil {
				err = self.accepts(other)
			}
			return check(other, err)
		},
	}
}
