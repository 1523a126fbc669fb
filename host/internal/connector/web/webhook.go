package web

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/internal/strict"
)

// Limits of a webhook.
const (
	// A request holds what gathered during the one before, up to these.
	defaultBatch = 10_000
	requestBytes = 1 << 20
	// With a request for each record, only many at once hide the round trip.
	concurrencyPerRecord = 32
	maxConcurrency       = 256
	defaultPostTimeout   = 30 * time.Second
	// maxRetryAfter caps the wait that a receiver may ask for.
	maxRetryAfter = 5 * time.Minute
	// maxAnswer is how much of an answer is read so that its connection can be used again.
	maxAnswer = 64 << 10
	// maxExcerpt is how much of a refusal's body is shown.
	maxExcerpt = 300
	// conflictPatience is how long a receiver may say that it is still at work on an earlier attempt.
	conflictPatience = 10 * time.Minute
)

// The values of SinkOptions.Body and SinkOptions.Refused that are not the default.
const (
	bodyArray  = "array"
	bodyRecord = "record"
	setAside   = "set-aside"
)

// SinkOptions describe a webhook.
type SinkOptions struct {
	URL       string         `json:"url,omitempty" doc:"Where to post records."`
	SecretURL *remote.Secret `json:"secret_url,omitempty" doc:"Where the URL is, if it is itself a secret."`
	remote.Access
	remote.Guard
	Token         *remote.Secret            `json:"token,omitempty" doc:"Where the bearer token to send is."`
	Headers       map[string]string         `json:"headers,omitempty" doc:"Headers to send."`
	SecretHeaders map[string]*remote.Secret `json:"secret_headers,omitempty" doc:"Headers to send, each with where its value is."`
	Body          string                    `json:"body,omitempty" enum:"lines,array,record" doc:"lines (the default) sends a record a line, array a JSON array, record a request for each record."`
	Batch         int                       `json:"batch,omitempty" doc:"The most records in one request. Default 10000."`
	Concurrency   int                       `json:"concurrency,omitempty" doc:"Requests under way at once. Above 1, order is not kept. Default: 1, or 32 with body: record."`
	Timeout       strict.Duration           `json:"timeout,omitempty" doc:"How long to wait for an answer before trying again. Default 30s."`
	Refused       string                    `json:"refused,omitempty" enum:"fail,set-aside" doc:"What to do when the receiver refuses records for good. Default: fail."`
	// Bytes comes from the key beside this connector's own. Each record is then a request, and need not be JSON.
	Bytes bool `json:"-"`
}

// Gathers reports whether the options ask for several records in a request.
func (o *SinkOptions) Gathers() bool { return o.Body != "" && o.Body != bodyRecord || o.Batch > 1 }

// ShorthandKey lets `http: URL` stand for `http: {url: URL}`.
func (*SinkOptions) ShorthandKey() string { return "url" }

// secretName matches the name of a header or query parameter that usually holds a secret.
var secretName = regexp.MustCompile(`(?i)^(.*[-_])?(password|passwd|pwd|secret|(access|auth)?token|api[-_]?key|authorization|cookie)$`)

// Validate implements [strict.Validator].
func (o *SinkOptions) Validate() error {
	switch {
	case (o.URL == "") == (o.SecretURL == nil):
		return errors.New("a webhook needs either url or secret_url")
	case o.Token != nil && o.Username != "":
		return strict.At("token", errors.New("give a token or a username, not both"))
	case o.Batch < 0, o.Batch > 1 && o.Body == bodyRecord:
		return strict.At("batch", errors.New("batch must be at least 1, and is 1 with body: record"))
	case o.Concurrency < 0 || o.Concurrency > maxConcurrency:
		return strict.At("concurrency", fmt.Errorf("concurrency must be from 1 to %d", maxConcurrency))
	}
	return cmp.Or(strict.At("url", o.checkURL()), o.checkHeaders(), o.Access.Validate())
}

func (o *SinkOptions) checkURL() error {
	if o.URL == "" {
		return nil
	}
	u, err := o.parseURL(o.URL)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(u.Query())) {
		if secretName.MatchString(name) {
			return fmt.Errorf("the URL's %s looks like a secret; use secret_url: {env: NAME} or {file: PATH}", name)
		}
	}
	if o.Token != nil || o.Password != nil || len(o.SecretHeaders) > 0 {
		return o.checkClear("secret for "+u.Host, u)
	}
	return nil
}

func (o *SinkOptions) checkClear(secret string, u *url.URL) error {
	if u.Scheme == "https" {
		return nil
	}
	return o.TLS.CheckClear(secret, u.Hostname(), "use https://")
}

func (o *SinkOptions) parseURL(text string) (*url.URL, error) {
	if o.TLS.On() {
		return remote.ParseURL(text, "https")
	}
	return remote.ParseURL(text, "https", "http")
}

func (o *SinkOptions) checkHeaders() error {
	for _, name := range slices.Sorted(maps.Keys(o.Headers)) {
		if secretName.MatchString(name) {
			return strict.At("headers", strict.At(name, fmt.Errorf("the header %s looks like a secret; put it under secret_headers, as {env: NAME} or {file: PATH}", name)))
		}
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(o.Headers[name]) {
			return strict.At("headers", strict.At(name, fmt.Errorf("%q has a character that a header may not", name)))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(o.SecretHeaders)) {
		if !httpguts.ValidHeaderFieldName(name) {
			return strict.At("secret_headers", strict.At(name, fmt.Errorf("%q is not a header's name", name)))
		}
	}
	return nil
}

// Resolve makes the paths absolute, and guards a URL that only the sink's host can read.
func (o *SinkOptions) Resolve(dir string) {
	o.Guarded = o.SecretURL != nil && o.TLS == nil
	o.Access.Resolve(dir)
	o.SecretURL.Resolve(dir)
	o.Token.Resolve(dir)
	for _, secret := range o.SecretHeaders {
		secret.Resolve(dir)
	}
}

// String leaves out the path and query, where many services put a secret.
func (o *SinkOptions) String() string {
	if u, err := o.parseURL(o.URL); err == nil {
		return "webhook " + u.Scheme + "://" + u.Host
	}
	return "webhook at a secret URL"
}

// target is what every request has in common.
type target struct {
	url      string
	header   http.Header
	redactor *strings.Replacer
	// secret says that all of the URL is, its host included.
	secret bool
}

// target reads the secrets. Its errors never quote one.
func (o *SinkOptions) target(disk allow.FS) (*target, error) {
	secretURL, urlErr := o.SecretURL.Read(disk)
	token, tokenErr := o.Token.Read(disk)
	password, passwordErr := o.Password.Read(disk)
	if err := cmp.Or(urlErr, tokenErr, passwordErr); err != nil {
		return nil, err
	}
	t := &target{url: cmp.Or(o.URL, secretURL), header: http.Header{"User-Agent": {"weir"}, "Content-Type": {"application/x-ndjson"}}}
	u, err := o.parseURL(t.url)
	if err == nil && o.Guarded {
		err = o.checkClear("secret URL", u)
	}
	if err != nil {
		return nil, err
	}
	if o.Bytes {
		t.header.Del("Content-Type")
	} else if o.Body == bodyArray || o.Body == bodyRecord {
		t.header.Set("Content-Type", "application/json")
	}
	if token != "" {
		t.header.Set("Authorization", "Bearer "+token)
	} else if o.Username != "" {
		(&http.Request{Header: t.header}).SetBasicAuth(o.Username, password)
	}
	_, login, _ := strings.Cut(t.header.Get("Authorization"), " ")
	secrets := append(secretsOf(u), secretURL, password, login)
	if o.SecretURL != nil {
		t.secret = true
		secrets = append(secrets, u.Host, u.Hostname())
	}
	for name, value := range o.Headers {
		t.header.Set(name, value)
	}
	for name, secret := range o.SecretHeaders {
		value, err := secret.Read(disk)
		if err != nil {
			return nil, err
		}
		t.header.Set(name, value)
		secrets = append(secrets, value, value[strings.LastIndexByte(value, ' ')+1:])
	}
	t.redactor = newRedactor(secrets)
	for name, values := range t.header {
		if !httpguts.ValidHeaderFieldValue(values[0]) {
			return nil, fmt.Errorf("the secret for the header %s has a character that a header may not", name)
		}
	}
	return t, nil
}
