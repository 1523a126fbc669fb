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
	"strings"

	"github.com/weir/weir/overlay/internal/mesh"
)

const (
	tokenPrefix = "weir1-" // the digit is the token's format
	hiddenToken = "(token hidden)"
)

var (
	tokenEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)
	errNoToken    = errors.New("a cluster token is needed")
)

// Token is the secret that all of a cluster's hosts and clients share. Only Text reveals it.
type Token struct {
	// secret is a function so that fmt cannot print it even from an unexported field.
	secret func() mesh.Secret
}

func tokenOf(secret mesh.Secret) Token { return Token{secret: func() mesh.Secret { return secret }} }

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
	body, ok := strings.CutPrefix(text, tokenPrefix)
	if !ok {
		return Token{}, fmt.Errorf("%w: a token starts with %q", ErrWrongToken, tokenPrefix)
	}
	var secret mesh.Secret
	if raw, err := tokenEncoding.DecodeString(body); err == nil {
		copy(secret[:], raw)
	}
	if token := tokenOf(secret); token.Text() == text {
		return token, nil
	}
	return Token{}, fmt.Errorf("%w: it is mistyped or cut short", ErrWrongToken)
}

// Text returns the token as users handle it: the secret and a checksum. It is empty for the zero Token.
func (t Token) Text() string {
	if t.IsZero() {
		return ""
	}
	secret := t.secret()
	return tokenPrefix + tokenEncoding.EncodeToString(binary.BigEndian.AppendUint32(secret[:], crc32.ChecksumIEEE(secret[:])))
}

// IsZero reports whether t was never set.
func (t Token) IsZero() bool { return t.secret == nil }

// Format hides the token from fmt.
func (Token) Format(to fmt.State, _ rune) { _, _ = io.WriteString(to, hiddenToken) }

// LogValue hides the token from slog.
func (Token) LogValue() slog.Value { return slog.StringValue(hiddenToken) }

// fingerprint recognises a token without revealing it.
func (t Token) fingerprint() string {
	sum := t.secret().Derive("fingerprint")
	return hex.EncodeToString(sum[:8])
}
