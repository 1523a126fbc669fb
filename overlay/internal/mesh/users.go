package mesh

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/hex"
	"fmt"

	"github.com/quic-go/quic-go"

	"github.com/weir/weir/overlay/internal/fault"
)

// expelled is the code with which a host ends the connections of a user who was removed.
const expelled quic.ApplicationErrorCode = 1

// Keys are what one side needs for a handshake.
type Keys struct {
	// Seed makes its own key. Hosts is the public key of the hosts, and Seal encrypts the hellos.
	Seed, Hosts, Seal [32]byte
}

// Keys returns those of a host, whose own key is the hosts'.
func (s Secret) Keys() Keys {
	keys := Keys{Seed: s.Derive("tls key"), Seal: s.Derive("hello key")}
	keys.Hosts = [32]byte(keys.public())
	return keys
}

// ForUser returns keys that recognise the same hosts, but that those take for a new user's.
func (k Keys) ForUser() Keys {
	_, _ = rand.Read(k.Seed[:]) // It never fails.
	return k
}

// User returns the name by which hosts know the holder, or "" if that is one of them.
func (k Keys) User() string { return userOf(k.public(), k.Hosts) }

func (k Keys) public() ed25519.PublicKey {
	return ed25519.PublicKey(ed25519.NewKeyFromSeed(k.Seed[:])[ed25519.SeedSize:])
}

func userOf(key ed25519.PublicKey, hosts [32]byte) string {
	if key.Equal(ed25519.PublicKey(hosts[:])) {
		return ""
	}
	return hex.EncodeToString(key)
}

// Gate decides whether a user may open the call or stream of a name. Its handler gets the context that Gate returns.
type Gate func(ctx context.Context, user, name string) (context.Context, error)

// SetGate lets users in, as far as gate allows.
func (e *Endpoint) SetGate(gate Gate) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.gate = gate
}

// admit comes before anything but its name is read from a stream.
func (e *Endpoint) admit(s *Stream, name string) (context.Context, error) {
	e.mu.Lock()
	gate := e.gate
	e.mu.Unlock()
	// The stream's context ends when the other side stops reading or the connection is lost.
	ctx, user := s.stream.Context(), s.conn.remote.user
	switch {
	case user == "":
		return ctx, nil
	case gate == nil:
		return nil, fmt.Errorf("%w: this cluster has no users", fault.ErrWrongToken)
	}
	return gate(ctx, user, name)
}

// Expel ends a user's connections.
func (e *Endpoint) Expel(user string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for c := range e.conns {
		if user != "" && c.remote.user == user {
			e.loops.Go(func() { _ = c.CloseWithError(expelled, "the user was removed") })
		}
	}
}
