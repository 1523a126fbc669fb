// Package conformance tests the network connectors against real peers, from the
// text of an application, and holds the brokers' connectors to the same promises.
package conformance
