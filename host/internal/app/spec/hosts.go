package spec

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/connector/claim"
	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/internal/strict"
)

// Hosts is where a source or a sink may run, best first. One host is stored as its name alone.
type Hosts []string

// MarshalJSON implements [json.Marshaler].
func (h Hosts) MarshalJSON() ([]byte, error) {
	if len(h) == 1 {
		return json.Marshal(h[0])
	}
	return json.Marshal([]string(h))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (h *Hosts) UnmarshalJSON(text []byte) error {
	if text[0] == '[' {
		return json.Unmarshal(text, (*[]string)(h))
	}
	*h = make(Hosts, 1)
	return json.Unmarshal(text, &(*h)[0])
}

// Validate implements [strict.Validator].
func (h *Hosts) Validate() error {
	if len(*h) == 0 {
		return errors.New("host lists no host")
	}
	if len(*h) == 1 && (*h)[0] == "" {
		*h = nil
	}
	seen := map[string]bool{}
	for _, name := range *h {
		if err := CheckName("host", name); err != nil {
			return err
		}
		if seen[name] {
			return fmt.Errorf("host lists %s twice", name)
		}
		seen[name] = true
	}
	return nil
}

// First returns the preferred host, or "".
func (h Hosts) First() string {
	if len(h) == 0 {
		return ""
	}
	return h[0]
}

// shareHosts gives every source the one host that any of them names, and every file a list.
// They are read on one host, so the list would mean nothing if a file stayed behind.
func (a *App) shareHosts() error {
	var named Hosts
	for i, source := range a.Sources {
		if source.Host == nil {
			continue
		}
		if named != nil && set(source.Host) != set(named) {
			return atSource(i, strict.At("host", fmt.Errorf("the sources of an application share one host, but name both %s and %s", encode(named), encode(source.Host))))
		}
		named = source.Host
	}
	for i, source := range a.Sources {
		if len(named) == 1 || source.Host == nil && source.isFile() {
			a.Sources[i].Host = named
		}
	}
	return nil
}

func (s *Source) checkHosts() error {
	switch {
	case len(s.Host) < 2:
		return nil
	case s.HTTP != nil || s.MQTT != nil:
		return strict.At("host", errors.New("this source keeps the records that it has acknowledged on its host's disk, so it cannot move; name one host"))
	case s.File == "-" || s.Stream != "":
		return strict.At("host", errors.New("a pipe cannot be read again on another host; name one host"))
	}
	return nil
}

func (s *Sink) checkHosts() error {
	if len(s.Host) > 1 && s.isLocal() && s.Path() == "" {
		return strict.At("host", errors.New("a pipe belongs to one host; name one"))
	}
	return nil
}

// stays says why a source cannot move unless the application lists hosts for it, or returns "".
func (s Source) stays() string {
	switch {
	case len(s.Host) > 1:
		return ""
	case s.Pace != nil && s.Pace.Trace != "":
		return "is paced by a file of its host"
	case s.Kafka != nil:
		return cmp.Or(loopback(s.Kafka.Brokers...), ownAccess(s.Kafka.Access))
	case s.JetStream != nil:
		return cmp.Or(loopback(s.JetStream.URL...), ownAccess(s.JetStream.Access, s.JetStream.Token, s.JetStream.Credentials))
	case s.HTTP != nil || s.MQTT != nil:
		return "keeps its records on its host's disk"
	case s.isFile():
		return "is a file of its host"
	}
	return "is a pipe"
}

// portable reports whether a sink means the same on every host.
func (s Sink) portable() bool {
	switch {
	case s.Kafka != nil:
		return cmp.Or(loopback(s.Kafka.Brokers...), ownAccess(s.Kafka.Access)) == ""
	case s.JetStream != nil:
		return cmp.Or(loopback(s.JetStream.URL...), ownAccess(s.JetStream.Access, s.JetStream.Token, s.JetStream.Credentials)) == ""
	case s.HTTP != nil:
		return len(s.HTTP.SecretHeaders) == 0 && cmp.Or(loopback(s.HTTP.URL), ownAccess(s.HTTP.Access, s.HTTP.Token, s.HTTP.SecretURL)) == ""
	}
	return false
}

// loopback takes URLs and HOST:PORT.
func loopback(addresses ...string) string {
	for _, address := range addresses {
		host, _, _ := net.SplitHostPort(address)
		if u, err := url.Parse(address); err == nil && u.Host != "" {
			host = u.Hostname()
		}
		if ip, _ := netip.ParseAddr(host); remote.IsLoopback(host) || ip.IsUnspecified() {
			return "has a loopback address"
		}
	}
	return ""
}

func ownAccess(access remote.Access, secrets ...*remote.Secret) string {
	switch {
	case access.Password != nil || slices.ContainsFunc(secrets, func(s *remote.Secret) bool { return s != nil }):
		return "has a secret of its host"
	case access.TLS.On() && (access.TLS.CA != "" || access.TLS.Cert != ""):
		return "has a certificate of its host"
	}
	return ""
}

// Writer is how an epoch of d claims files. An application that was removed and deployed again is another.
func Writer(d *deployment.Deployment, epoch uint64) claim.Writer {
	return claim.Writer{Owner: fmt.Sprintf("%.8x", sha256.Sum256([]byte("claim "+d.Name+" "+d.Secret))), Epoch: epoch}
}
