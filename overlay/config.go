package overlay

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/overlay/internal/store"
)

// Config describes one host.
type Config struct {
	// Name is unique in the cluster: printable, with no spaces.
	Name string
	// Conn is the UDP socket. The node closes it, and so does New if it fails.
	Conn net.PacketConn
	// Advertise is the HOST or HOST:PORT at which others reach Conn. The default is Conn's own address
	// or, if that is a wildcard, the address of the interface that leads to the other hosts.
	Advertise string
	Token     Token
	// Dir is the data folder. If it is empty, everything is kept in memory.
	Dir string
	// Join lists addresses of members; one that answers is enough. With none, and no cluster in Dir,
	// the host founds a cluster. A host that resumes needs Join only if all the others have moved.
	Join []string
	// Meta is shown to all members.
	Meta []byte
	// State receives the log's commands. It may be nil.
	State StateMachine
	// Log defaults to discarding everything.
	Log *slog.Logger
}

// StateMachine is replicated on every host. Its methods are called one at a time, from Start onwards.
// They must be deterministic and must not call Propose.
type StateMachine interface {
	// Apply carries out a command and returns the proposer's result. Indexes grow, with gaps.
	Apply(index uint64, command []byte) []byte
	// Snapshot returns the whole state, in less than 64 MiB.
	Snapshot() ([]byte, error)
	// Restore replaces the whole state with a snapshot.
	Restore(snapshot []byte) error
}

// Checker is a StateMachine that may meet a command which it cannot read, as from a later release. To skip that
// would leave this host with another state than the rest. So the node applies nothing more, and reports the error
// from Start or on Failed. It does the same if Restore fails.
type Checker interface {
	// Check is called before each Apply. It must not change the command.
	Check(command []byte) error
}

func (c *Config) validate() error {
	unfit := func(r rune) bool { return !unicode.IsPrint(r) || unicode.IsSpace(r) }
	switch {
	case c.Conn == nil:
		return errors.New("a host needs a socket")
	case c.Token.IsZero():
		return errNoToken
	case c.Token.secret == nil:
		return errUserAsHost
	case c.Name == "" || len(c.Name) > MaxName || !utf8.ValidString(c.Name) || strings.ContainsFunc(c.Name, unfit):
		return fmt.Errorf("host name %.200q must be 1 to %d bytes of printable text with no spaces", c.Name, MaxName)
	case len(c.Meta) > MaxMeta:
		return fmt.Errorf("metadata of %d bytes is %w: the limit is %d", len(c.Meta), ErrTooLarge, MaxMeta)
	}
	return nil
}

// owns reports why a folder with the given owner is not this host's.
func (c *Config) owns(owner store.Identity) error {
	if owner.Name != c.Name {
		return fmt.Errorf("data folder %s belongs to host %q, not %q: use that name or another folder", c.Dir, owner.Name, c.Name)
	}
	if owner.Token != c.Token.fingerprint() {
		return fmt.Errorf("%w: data folder %s belongs to %w, with a different one", ErrWrongToken, c.Dir, ErrOtherCluster)
	}
	return nil
}
