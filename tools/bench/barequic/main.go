// Command barequic sends bytes from memory over one quic-go stream on loopback, and
// discards them at the other end. It is the least that a hop could cost.
//
//	barequic BYTES
package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/quic-go/quic-go"
	"golang.org/x/sync/errgroup"
)

// The size of a write and the flow-control window are near Weir's.
const (
	writeBytes  = 256 << 10
	windowBytes = 8 << 20
	name        = "bench"
)

func main() {
	size, err := strconv.Atoi(os.Args[len(os.Args)-1])
	if err == nil {
		err = run(size)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "barequic BYTES:", err)
		os.Exit(1)
	}
}

func run(size int) error {
	identity, err := selfSigned()
	if err != nil {
		return err
	}
	config := &quic.Config{InitialStreamReceiveWindow: windowBytes, InitialConnectionReceiveWindow: windowBytes}
	listener, err := quic.ListenAddr("127.0.0.1:0", identity, config)
	if err != nil {
		return err
	}
	both, ctx := errgroup.WithContext(context.Background())
	both.Go(func() error { return receive(ctx, listener, size) })
	both.Go(func() error {
		conn, err := quic.DialAddr(ctx, listener.Addr().String(), identity, config)
		if err != nil {
			return err
		}
		return send(conn, size)
	})
	return errors.Join(both.Wait(), listener.Close())
}

func send(conn *quic.Conn, size int) error {
	stream, err := conn.OpenStream()
	if err != nil {
		return err
	}
	for data := make([]byte, writeBytes); size > 0; size -= len(data) {
		if _, err := stream.Write(data[:min(size, len(data))]); err != nil {
			return err
		}
	}
	return stream.Close()
}

func receive(ctx context.Context, listener *quic.Listener, size int) error {
	conn, err := listener.Accept(ctx)
	if err != nil {
		return err
	}
	stream, err := conn.AcceptStream(ctx)
	if err != nil {
		return err
	}
	for data := make([]byte, writeBytes); size > 0 && err == nil; size -= len(data) {
		_, err = io.ReadFull(stream, data[:min(size, len(data))])
	}
	return err
}

// selfSigned returns a configuration for both ends, which trusts only its own certificate.
func selfSigned() (*tls.Config, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(certificate)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
		RootCAs:      roots, ServerName: name, NextProtos: []string{name}, MinVersion: tls.VersionTLS13,
	}, nil
}
