package spec

import (
	"crypto/sha256"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/internal/strict"
)

const (
	// commonName is the default name that too many files give to tell applications apart on a broker.
	commonName = "app"
	// unnamed stands for the name while a file is read, to learn whether it has one.
	unnamed = "\x00"
)

// settleName gives an application without a name its file's, unless that could share a position with another's.
func (a *App) settleName() error {
	if a.Name != unnamed {
		return nil
	}
	a.Name = defaultName(a.File)
	for i, source := range a.Sources {
		if key := source.missingPositionKey(); key != "" && strings.EqualFold(a.Name, commonName) {
			return atSource(i, fmt.Errorf("add `name:` to the application, or `%s` to this source: the broker keeps its position under that name, "+
				"which every other %s.yaml would share; one that has run before keeps its position with `name: %[2]s`", key, a.Name))
		}
	}
	return nil
}

// missingPositionKey returns the key that names a position on the broker, if the source leaves it to the application's name.
func (s Source) missingPositionKey() string {
	switch {
	case s.Kafka != nil && s.Kafka.Group == "":
		return "group"
	case s.JetStream != nil && s.JetStream.Consumer == "":
		return "consumer"
	case s.MQTT != nil && s.MQTT.ClientID == "":
		return "client_id"
	}
	return ""
}

// Leaves says in a sentence what stays on the broker when an application is removed, and how to delete it.
// It is empty if nothing does.
func (s Source) Leaves(app string) string {
	if broker, ok := s.kind().(interface{ Leaves(app string) string }); ok {
		return broker.Leaves(app)
	}
	return ""
}

// Self returns the value of connector.Env.Self. Applications of one name differ in it unless they also share their positions.
func Self(d *deployment.Deployment) string {
	var places []string
	for _, source := range d.Sources {
		if source.Kind == deployment.MQTT || source.Kind == deployment.JetStream {
			places = append(places, source.Place)
		}
	}
	if places == nil {
		return ""
	}
	digest := sha256.Sum256([]byte(d.Name + set(places)))
	return fmt.Sprintf("%x", digest[:8])
}

// checkLoops refuses a sink that is one of the sources. MQTT and JetStream need no check: a wildcard
// may well cover the sink's topic, so their sources pass over the application's own messages.
func (a *App) checkLoops() error {
	return a.walk(nil, func(sink *Sink) error {
		for _, source := range a.Sources {
			if kind, loops := sink.feeds(source); loops {
				return strict.At(kind, fmt.Errorf("this sink feeds the source %s, so its records would go round for ever", source.kind()))
			}
		}
		return nil
	})
}

func (s *Sink) feeds(source Source) (kind string, loops bool) {
	switch {
	case s.Kafka != nil && source.Kafka != nil:
		return "kafka", s.Kafka.Topic == source.Kafka.Topic && slices.ContainsFunc(s.Kafka.Brokers, func(a string) bool {
			return slices.ContainsFunc(source.Kafka.Brokers, func(b string) bool { return sameAddress(a, b) })
		})
	case s.HTTP != nil && source.HTTP != nil && (s.Host == nil && source.Host == nil || slices.Contains(s.Host, source.Host.First())):
		u, err := url.Parse(s.HTTP.URL)
		return "http", err == nil && sameAddress(u.Host, source.HTTP.Listen)
	}
	return "", false
}

// sameAddress compares two HOST:PORT without looking them up.
func sameAddress(a, b string) bool {
	spell := func(address string) string {
		host, port, _ := net.SplitHostPort(address)
		if host == "" || host == "0.0.0.0" || host == "::" || host == "::1" || host == "127.0.0.1" {
			host = "localhost"
		}
		return strings.ToLower(host) + " " + port
	}
	return spell(a) == spell(b)
}
