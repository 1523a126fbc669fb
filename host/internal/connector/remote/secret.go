// Package remote is what the network connectors share: secrets, TLS, addresses,
// waiting out outages, turning messages into records, and a sink's outbox.
package remote

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/internal/strict"
	"github.com/weir/weir/internal/text"
)

// maxSecret is the size of the largest secret: room for a chain of certificates.
const maxSecret = 1 << 20

// Secret says where a connector's host finds a value. It never holds the value,
// so options may be stored, logged and shown.
type Secret struct {
	Env  string `json:"env,omitempty" doc:"The name of an environment variable on the connector's host."`
	File string `json:"file,omitempty" doc:"A file on the connector's host, read again for each connection."`
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// Validate implements [strict.Validator].
func (s *Secret) Validate() error {
	if (s.Env == "") == (s.File == "") {
		return errors.New("a secret is either {env: NAME} or {file: PATH}")
	}
	if s.Env != "" && !variableName.MatchString(s.Env) {
		return strict.At("env", errors.New("env is the name of a variable, without $, not its value"))
	}
	return nil
}

// Resolve makes the path absolute. A nil Secret is allowed.
func (s *Secret) Resolve(dir string) {
	if s != nil {
		connector.Resolve(dir, &s.File)
	}
}

// Read returns the value without a final line end. That of a nil Secret is "".
func (s *Secret) Read(disk allow.FS) (string, error) {
	if s == nil {
		return "", nil
	}
	if s.Env != "" {
		value, err := disk.Getenv(s.Env)
		value = strings.TrimRight(value, "\r\n")
		if value != "" || err != nil {
			return value, err
		}
		return "", fmt.Errorf("the environment variable %s is not set on this host", s.Env)
	}
	data, err := readSmall(disk, s.File)
	value := strings.TrimRight(string(text.Decode(data)), "\r\n")
	if err == nil && value == "" {
		err = fmt.Errorf("%s is empty", s.File)
	}
	return value, err
}

func readSmall(disk allow.FS, path string) ([]byte, error) {
	file, err := disk.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return strict.ReadAll(path, file, maxSecret)
}

// Access is how a client gets into a broker.
type Access struct {
	TLS      *TLS    `json:"tls,omitempty" doc:"true, or the certificates to use."`
	Username string  `json:"username,omitempty" doc:"The user to log in as."`
	Password *Secret `json:"password,omitempty" doc:"Where the password is: {env: NAME} or {file: PATH}."`
}

// Validate implements [strict.Validator].
func (a *Access) Validate() error {
	if a.Password != nil && a.Username == "" {
		return strict.At("password", errors.New("password needs a username"))
	}
	return nil
}

// Resolve makes the paths absolute.
func (a *Access) Resolve(dir string) {
	a.TLS.Resolve(dir)
	a.Password.Resolve(dir)
}

// Check reports a secret or certificate that this host cannot read.
func (a *Access) Check(disk allow.FS) error {
	_, passwordErr := a.Password.Read(disk)
	_, tlsErr := a.TLS.Client(disk)
	return errors.Join(passwordErr, tlsErr)
}
