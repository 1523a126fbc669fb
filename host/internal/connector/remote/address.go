package remote

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// errLoginInAddress refuses an address that would put a password in the stored application.
var errLoginInAddress = errors.New("an address must not hold a user or password; use username, and password: {env: NAME} or {file: PATH}")

// ParseURL reads a URL with one of the schemes and no login. Its errors never quote the text.
func ParseURL(text string, schemes ...string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case err == nil && u.User != nil, (err != nil || u.Host == "") && strings.Contains(text, "@"):
		return nil, errLoginInAddress
	case err != nil, u.Hostname() == "", !slices.Contains(schemes, u.Scheme):
		return nil, fmt.Errorf("expected a URL that starts with %s://", strings.Join(schemes, ":// or "))
	case u.Port() != "" && !validPort(u.Port()):
		return nil, errors.New("the URL's port must be from 1 to 65535")
	}
	return u, nil
}

// ParseServer is ParseURL for a URL that has only a scheme, a host and a port.
func ParseServer(text string, schemes ...string) (*url.URL, error) {
	if strings.Contains(text, "@") {
		return nil, errLoginInAddress
	}
	u, err := ParseURL(text, schemes...)
	if err == nil && (strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "") {
		return nil, errors.New("a server's URL ends after its port")
	}
	return u, err
}

// CheckHostPort checks an address to dial. Its errors never quote the text.
func CheckHostPort(text string) error {
	if strings.Contains(text, "@") {
		return errLoginInAddress
	}
	if host, port, err := net.SplitHostPort(text); err != nil || host == "" || !validPort(port) {
		return errors.New("expected one address of the form HOST:PORT")
	}
	return nil
}

func validPort(port string) bool {
	n, err := strconv.ParseUint(port, 10, 16)
	return err == nil && n > 0
}

var plainWord = regexp.MustCompile(`^[\w.:/-]+$`)

// ShellWord quotes text, if need be, for a command that a user may paste.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
