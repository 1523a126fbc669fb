// Package connectortest runs the applications in examples/connectors with the real binary, against real brokers.
package connectortest
