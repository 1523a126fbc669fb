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

func (g guard) protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !g.knows(bareName(r.Host)):
			http.Error(w, "this server does not go by that name; use its IP address, or list the name in --http-name", http.StatusMisdirectedRequest)
		case !g.made && !g.admits(r):
			w.Header().Set("WWW-Authenticate", `Basic realm="Weir: any user name, and the secret as the password", charset="UTF-8"`)
			http.Error(w, "give the secret as a password or a bearer token", http.StatusUnauthorized)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (g guard) knows(name string) bool {
	_, err := netip.ParseAddr(name)
	return err == nil || slices.Contains(g.names, name)
}

// requireSecret lets only those who have the secret through. It does not have the browser ask for it, as the page polls.
func (g guard) requireSecret(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if g.admits(r) {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "to see the log, open the link that Weir printed when it started", http.StatusUnauthorized)
	})
}

// admits reports whether a request has the secret.
func (g guard) admits(r *http.Request) bool {
	_, given, _ := r.BasicAuth()
	if g.made {
		given = cmp.Or(r.URL.Query().Get(secretParameter), given)
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		given = token
	}
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(g.secret))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1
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
