package overlay

import (
	"crypto/rand"
	"encoding/base32"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/weir/weir/overlay/internal/mesh"
)

const (
	tokenPrefix = "weir1-" // the digit is the token's format
	userPrefix  = "weiruser1-"
	hiddenToken = "(token hidden)"
)

var (
	tokenEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)
	errNoToken    = errors.New("a cluster token is needed")
)

// Token is the secret that a cluster's hosts share, or else one user's. Only Text reveals it.
type Token struct {
	// They are functions so that fmt cannot print them even from an unexported field. A user has no secret.
	secret func() mesh.Secret
	keys   func() mesh.Keys
}

func tokenOf(secret mesh.Secret) Token {
	return Token{secret: func() mesh.Secret { return secret }, keys: secret.Keys}
}

func userToken(keys mesh.Keys) Token { return Token{keys: func() mesh.Keys { return keys }} }

// NewUser returns a random token for a user of t's cluster. Its holder can
// tell that cluster's hosts from others, and can do what their [Gate] allows.
func (t Token) NewUser() Token { return userToken(t.keys().ForUser()) }

// Key is how hosts know a user's token. It is no secret, and is empty for the cluster's.
func (t Token) Key() string {
	if t.IsZero() {
		return ""
	}
	return t.keys().User()
}

// NewToken returns a random token.
func NewToken() Token {
	var secret mesh.Secret
	_, _ = rand.Read(secret[:]) // never fails
	return tokenOf(secret)
}

// ParseToken reads what Text wrote, ignoring space around it. Its errors do not repeat the text.
func ParseToken(text string) (Token, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return Token{}, errNoToken
	}
	prefix, body, _ := strings.Cut(text, "-")
	var raw [96]byte
	if decoded, err := tokenEncoding.DecodeString(body); err == nil {
		copy(raw[:], decoded)
	}
	var token Token
	switch prefix + "-" {
	case tokenPrefix:
		token = tokenOf(mesh.Secret(raw[:32]))
	case userPrefix:
		token = userToken(mesh.Keys{Seed: [32]byte(raw[:32]), Hosts: [32]byte(raw[32:64]), Seal: [32]byte(raw[64:])})
	default:
		return Token{}, fmt.Errorf("%w: a token starts with %q or %q", ErrWrongToken, tokenPrefix, userPrefix)
	}
	if token.Text() == text {
		return token, nil
	}
	return Token{}, fmt.Errorf("%w: it is mistyped or cut short", ErrWrongToken)
}

// Text returns the token as users handle it: the secret and a checksum. It is empty for the zero Token.
func (t Token) Text() string {
	if t.IsZero() {
		return ""
	}
	if t.secret == nil {
		keys := t.keys()
		return userPrefix + spell(slices.Concat(keys.Seed[:], keys.Hosts[:], keys.Seal[:]))
	}
	secret := t.secret()
	return tokenPrefix + spell(secret[:])
}

func spell(raw []byte) string {
	return tokenEncoding.EncodeToString(binary.BigEndian.AppendUint32(raw, crc32.ChecksumIEEE(raw)))
}

// IsZero reports whether t was never set.
func (t Token) IsZero() bool { return t.keys == nil }

// Format hides the token from fmt.
func (Token) Format(to fmt.State, _ rune) { _, _ = io.WriteString(to, hiddenToken) }

// LogValue hides the token from slog.
func (Token) LogValue() slog.Value { return slog.StringValue(hiddenToken) }

// fingerprint recognises a token without revealing it.
func (t Token) fingerprint() string {
	sum := t.secret().Derive("fingerprint")
	return hex.EncodeToString(sum[:8])
}
