// Package testbroker starts brokers on loopback for the connectors' tests: franz-go's
// kfake and nats-server in the process, and the installed mosquitto. Each keeps its
// address and its messages through Stop and Start, and ends with the test.
package testbroker

import (
	"context"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/testwait"
)

// Options configure a broker.
type Options struct {
	// Topics are created at the start. In JetStream each is a stream that captures the subject of its name.
	Topics []string
	// Partitions is the number in each Kafka topic. Default 1.
	Partitions int
	// Certs turns on TLS, with client certificates demanded.
	Certs *Certs
	// Username and Password are demanded if set. Kafka takes them by every SASL mechanism.
	Username, Password string
	// MaxMessage is the broker's limit on a message, in bytes. Default: the broker's own.
	MaxMessage int
	// Denied is the subjects to which a NATS client that does not log in may not publish.
	Denied []string
	// Settings are further lines of mosquitto's configuration.
	Settings []string
}

// Broker is what the three kinds share. Call its methods from the test's goroutine.
type Broker interface {
	// Addr returns HOST:PORT.
	Addr() string
	Stop()
	Start()
	// Publish returns once the broker has acknowledged every message.
	Publish(topic string, messages ...string)
	// Await reads a topic from its start until done accepts the messages, and returns them.
	Await(topic string, done func(messages []string) bool) []string
	// Hold withholds what the broker sends on the connections that are open now.
	Hold() (release func())
	// SetDelay delays all that the broker sends.
	SetDelay(time.Duration)
}

func patient(tb testing.TB) (context.Context, context.CancelFunc) {
	tb.Helper()
	return context.WithTimeout(tb.Context(), testwait.Patience)
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
