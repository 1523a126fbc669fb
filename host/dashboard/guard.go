package dashboard

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/weir/weir/host/internal/cluster/access"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/overlay"
)

// ErrNeedsSecret is returned for an address that other machines can reach, when there is no secret.
var ErrNeedsSecret = errors.New("an address that is not on loopback needs a secret")

// secretParameter carries a made secret in the page's link.
const secretParameter = "secret"

// contentPolicy allows only this server's own files, and no HTML made from strings.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// guard decides who is answered.
type guard struct {
	secret string
	// made means that the secret is the server's own, and guards only records and logs.
	made bool
	// names are the DNS names that a request may carry. Any other could be one that
	// a foreign page has pointed at this machine, to read the answers as its own.
	names []string
}

// check returns the address to listen on, and its guard.
func (c Config) check() (*net.TCPAddr, guard, error) {
	name, port, err := net.SplitHostPort(cmp.Or(c.Addr, ":0"))
	if err != nil {
		return nil, guard{}, fmt.Errorf("%q is not an address such as :8080 or 127.0.0.1:8080", c.Addr)
	}
	addr, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(cmp.Or(name, "127.0.0.1"), port))
	switch {
	case err != nil:
		return nil, guard{}, err
	case c.Secret != "" && len(c.Secret) < minSecret:
		return nil, guard{}, fmt.Errorf("the secret is shorter than %d characters", minSecret)
	case c.Secret == "" && !addr.IP.IsLoopback():
		return nil, guard{}, ErrNeedsSecret
	}
	names := append([]string{"localhost", name}, c.Names...)
	if machine, err := os.Hostname(); err == nil && !addr.IP.IsLoopback() {
		names = append(names, machine)
	}
	for i := range names {
		names[i] = bareName(names[i])
	}
	return addr, guard{secret: cmp.Or(c.Secret, rand.Text()), made: c.Secret == "", names: names}, nil
}

func bareName(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(host, "[]"), "."))
}

// protect lets a request reach a route only as far as the table of access allows. Its context then says who asks.
func (s *Server) protect(routes *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.guard.knows(bareName(r.Host)) {
			http.Error(w, "this server does not go by that name; use its IP address, or list the name in --http-name", http.StatusMisdirectedRequest)
			return
		}
		caller := s.identify(r)
		if caller.Role == access.Visitor && !s.guard.made {
			w.Header().Set("WWW-Authenticate", `Basic realm="Weir: any user name, and your token or the secret as the password", charset="UTF-8"`)
			http.Error(w, "give your token or the secret, as a password or a bearer token", http.StatusUnauthorized)
			return
		}
		_, route := routes.Handler(r)
		switch err := s.authorise(r, caller, route); {
		case err == nil:
			routes.ServeHTTP(w, r.WithContext(access.With(r.Context(), caller)))
		case caller.Role == access.Visitor:
			// This does not have the browser ask for a password, as the page polls.
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "to see this, open the link that Weir printed when it started, or put your token in that link", http.StatusUnauthorized)
		case errors.Is(err, access.ErrDenied):
			http.Error(w, err.Error(), http.StatusForbidden)
		default:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
}

func (s *Server) authorise(r *http.Request, caller access.Caller, route string) error {
	if route == "" {
		return nil // The answer is that there is none.
	}
	if err := caller.May(route); err != nil || access.Table[route].Owned == "" || caller.Role == status.Admin {
		return err
	}
	app := r.URL.Query().Get("app")
	owner, err := s.cluster.Load().client.Owner(r.Context(), app)
	if err != nil {
		return err
	}
	return caller.MayTouch(access.App, app, owner)
}

// identify asks the cluster about a user's token each time, so that it ends with its user.
func (s *Server) identify(r *http.Request) access.Caller {
	given := s.guard.given(r)
	if sha256Equal(given, s.guard.secret) {
		return access.Cluster
	}
	token, err := overlay.ParseToken(given)
	if c := s.cluster.Load(); c != nil && err == nil && token.Key() != "" {
		if name, role, err := c.client.Identify(r.Context(), token); err == nil {
			return access.Caller{Name: name, Role: role}
		}
	}
	return access.Caller{Role: access.Visitor}
}

func (g guard) knows(name string) bool {
	_, err := netip.ParseAddr(name)
	return err == nil || slices.Contains(g.names, name)
}

// given returns the secret or the token that a request has.
func (g guard) given(r *http.Request) string {
	_, given, _ := r.BasicAuth()
	if g.made {
		given = cmp.Or(r.URL.Query().Get(secretParameter), given)
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		given = token
	}
	return given
}

// sha256Equal takes a time that tells nothing of either text, not even its length.
func sha256Equal(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(x[:], y[:]) == 1
}

func withPolicy(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}
