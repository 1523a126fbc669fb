// Package brokertest starts brokers on loopback for tests of applications.
// Each keeps its address and its messages through Stop and Start, and ends with the test.
package brokertest

import (
	"testing"

	"github.com/weir/weir/host/internal/testbroker"
)

// Broker is a running broker. Call its methods from the test's goroutine.
type Broker interface {
	// Addr returns HOST:PORT.
	Addr() string
	Stop()
	Start()
	// Publish returns once the broker has acknowledged every message.
	Publish(topic string, messages ...string)
	// Await reads a topic from its start until done accepts the messages, and returns them.
	Await(topic string, done func(messages []string) bool) []string
}

// NewKafka starts franz-go's kfake in the process, with so many partitions in each topic.
func NewKafka(tb testing.TB, partitions int, topics ...string) Broker {
	tb.Helper()
	return testbroker.NewKafka(tb, testbroker.Options{Topics: topics, Partitions: partitions})
}

// NewNATS starts nats-server in the process, with a JetStream stream for the subject of each topic's name.
func NewNATS(tb testing.TB, topics ...string) Broker {
	tb.Helper()
	return testbroker.NewNATS(tb, testbroker.Options{Topics: topics})
}

// Database is a running PostgreSQL server.
type Database interface {
	// URL is what a postgres sink needs to reach it.
	URL() string
	// Stop is as sudden as a crash.
	Stop()
	Start()
	// Query runs SQL with psql, and returns a line for each row, with | between values.
	Query(sql string) string
}

// NewPostgres starts the installed PostgreSQL. Without the program it skips the test, or fails it when CI=true.
func NewPostgres(tb testing.TB) Database {
	tb.Helper()
	return testbroker.NewPostgres(tb)
}

// NewMosquitto starts the installed mosquitto, and keeps the messages of the topics for Await.
// Without the program it skips the test, or fails it when CI=true.
func NewMosquitto(tb testing.TB, topics ...string) Broker {
	tb.Helper()
	return testbroker.NewMosquitto(tb, testbroker.Options{Topics: topics})
}
