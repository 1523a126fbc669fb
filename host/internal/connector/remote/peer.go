package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/internal/sleep"
)

const (
	// Timeout bounds one exchange with a peer that has gone silent.
	Timeout = 15 * time.Second
	// The wait between attempts doubles from the first to the longest.
	firstWait, longestWait = 50 * time.Millisecond, 5 * time.Second
	// reminderEvery is how often an outage that goes on is logged again.
	reminderEvery = time.Minute
	// unansweredAfter is how long an attempt may take before status tells of it.
	unansweredAfter = 7 * time.Second
)

// Backoff returns how long to wait after a number of failures in a row.
func Backoff(failures int) time.Duration {
	wait := min(firstWait<<min(max(failures-1, 0), 16), longestWait)
	return wait/2 + rand.N(wait/2)
}

type (
	denied struct{ error }
	final  struct{ error }
)

func (d denied) Unwrap() error { return d.error }
func (f final) Unwrap() error  { return f.error }

// Denied marks an error as the peer's refusal of who we are. From a peer that
// has never let us in it is a mistake in the options, and final. Later it is
// waited out, as when a password is being changed.
func Denied(err error) error { return denied{err} }

// Final marks an error that waiting will not cure.
func Final(err error) error { return final{err} }

// IsDenied reports whether err was marked by Denied or is a refusal in a TLS handshake.
func IsDenied(err error) bool {
	_, marked := errors.AsType[denied](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	op, ok := errors.AsType[*net.OpError](err)
	return marked || untrusted || notTLS || ok && op.Op == "remote error" // a TLS alert
}

// Peer tracks whether the other side is up, and tells the log and the status of each outage.
// It is safe for concurrent use.
type Peer struct {
	name   string
	log    *slog.Logger
	faults *connector.Faults

	mu              sync.Mutex
	reached         bool
	failures        int
	since, reminded time.Time
	// successes counts the calls of Up, and overdue says that an attempt has long gone without one.
	successes int64
	overdue   bool
}

// NewPeer returns a Peer with a name that holds no secret, and that no other of the connector has.
func NewPeer(name string, env connector.Env) *Peer {
	return &Peer{name: name, log: cmp.Or(env.Log, slog.New(slog.DiscardHandler)), faults: env.Faults}
}

// Log returns a logger that names the peer.
func (p *Peer) Log() *slog.Logger { return p.log.With("connector", p.name) }

// Wrap names the peer in an error, which may be nil.
func (p *Peer) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", p.name, err)
}

// Up records a success.
func (p *Peer) Up() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failures > 0 {
		p.Log().Info("available again", "after", time.Since(p.since).Round(time.Millisecond))
	}
	if p.failures > 0 || p.overdue {
		p.faults.Set(p.name, "")
	}
	p.reached = true
	p.failures = 0
	p.overdue = false
	p.successes++
}

// IsDown reports whether the last attempt failed.
func (p *Peer) IsDown() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failures > 0
}

// Down records a failure. It returns how long to wait, or an error if the failure is final.
func (p *Peer) Down(cause error) (time.Duration, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, isFinal := errors.AsType[final](cause); isFinal || !p.reached && IsDenied(cause) {
		return 0, p.Wrap(cause)
	}
	switch now := time.Now(); {
	case p.failures == 0:
		p.since = now
		p.reminded = now
		p.Log().Warn("unavailable; retrying", "cause", cause)
	case now.Sub(p.reminded) >= reminderEvery:
		p.reminded = now
		p.Log().Warn("still unavailable; retrying", "cause", cause, "for", now.Sub(p.since).Round(time.Second))
	}
	p.failures++
	p.faults.Set(p.name, brief(cause))
	return Backoff(p.failures), nil
}

// Quoting is an error whose text quotes the peer, and so may hold a record.
type Quoting interface {
	error
	// Unquoted is the text without that.
	Unquoted() string
}

func brief(cause error) string {
	if quoting, quotes := errors.AsType[Quoting](cause); quotes {
		return quoting.Unquoted()
	}
	return cause.Error()
}

// try makes one attempt, and tells the status if that hangs.
func (p *Peer) try(attempt func() error) error {
	p.mu.Lock()
	before := p.successes
	p.mu.Unlock()
	timer := time.AfterFunc(unansweredAfter, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.successes == before {
			p.overdue = true
			p.faults.Set(p.name, "it does not answer")
		}
	})
	defer timer.Stop()
	return attempt()
}

// Retry calls attempt until it succeeds, fails for good or ctx ends.
// An attempt that runs for long calls Up itself once it is under way.
func (p *Peer) Retry(ctx context.Context, attempt func() error) error {
	for {
		cause := p.try(attempt)
		if cause == nil {
			p.Up()
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		wait, err := p.Down(cause)
		if err == nil {
			err = sleep.For(ctx, wait)
		}
		if err != nil {
			return err
		}
	}
}
