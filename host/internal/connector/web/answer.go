package web

import (
	"cmp"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/host/internal/connector/remote"
)

// answer is what a receiver said.
type answer struct {
	status int
	// text is the start of a refusal's body, without secrets.
	text string
}

func (a answer) Error() string {
	if a.text == "" {
		return a.Unquoted()
	}
	return fmt.Sprintf("%s (%q)", a.Unquoted(), a.text)
}

// Unquoted implements [remote.Quoting].
func (a answer) Unquoted() string {
	return fmt.Sprintf("the receiver answered %d %s", a.status, http.StatusText(a.status))
}

// longWord is a part of a secret that would help to guess it, and that no escaping changes.
var longWord = regexp.MustCompile(`[A-Za-z0-9]{8,}`)

// newRedactor removes secrets as they are, as a receiver may escape them, and their longer parts.
func newRedactor(secrets []string) *strings.Replacer {
	var forms []string
	for _, secret := range secrets {
		quoted, _ := json.Marshal(secret) // it is a string
		inJSON := string(quoted[1 : len(quoted)-1])
		inASCII := fmt.Sprintf("%+q", secret)
		forms = append(forms, secret, inJSON, strings.ReplaceAll(inJSON, "/", `\/`), inASCII[1:len(inASCII)-1],
			url.QueryEscape(secret), url.PathEscape(secret), html.EscapeString(secret))
		forms = append(forms, longWord.FindAllString(secret, -1)...)
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, form := range forms {
		if form != "" {
			pairs = append(pairs, form, "[secret]")
		}
	}
	return strings.NewReplacer(pairs...)
}

// secretsOf returns the parts of a URL in which services put a secret.
func secretsOf(u *url.URL) (secrets []string) {
	if len(u.Path) > 1 {
		secrets = append(secrets, u.Path, u.EscapedPath())
	}
	for _, values := range u.Query() {
		for _, value := range values {
			if len(value) > 3 { // else removing it would garble the text
				secrets = append(secrets, value)
			}
		}
	}
	return append(secrets, u.RawQuery)
}

// excerpt cuts a body only once its secrets are gone, lest half of one be left.
func (t *target) excerpt(body []byte) string {
	text := strings.Join(strings.Fields(t.redactor.Replace(string(body))), " ")
	if len(body) == maxAnswer {
		text = text[:len(text)/2]
	}
	if len(text) > maxExcerpt {
		text = text[:maxExcerpt] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// withoutURL returns the failure of a request as it may be shown.
func (t *target) withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	if t.secret {
		err = unaddressed{error: err, text: t.redactor.Replace(withoutAddress(err))}
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return remote.Denied(err)
	}
	return err
}

// unaddressed is an error with another text.
type unaddressed struct {
	error
	text string
}

func (u unaddressed) Error() string { return u.text }
func (u unaddressed) Unwrap() error { return u.error }

// withoutAddress leaves out the names and addresses by which the receiver was looked up, dialled and verified.
func withoutAddress(err error) string {
	if lookup, is := errors.AsType[*net.DNSError](err); is {
		return "its host cannot be looked up: " + lookup.Err
	}
	if _, is := errors.AsType[x509.HostnameError](err); is {
		return "its certificate is for another name"
	}
	if op, is := errors.AsType[*net.OpError](err); is {
		return op.Op + ": " + withoutAddress(op.Err)
	}
	return err.Error()
}
