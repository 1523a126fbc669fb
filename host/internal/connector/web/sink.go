package web

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/internal/sleep"
	"github.com/weir/weir/sdk/abi"
)

// Open starts the senders. It makes no request.
func (o *SinkOptions) Open(_ context.Context, env connector.Env, _ connector.Mark) (connector.Sink, error) {
	s := &sink{options: *o, disk: env.FS, peer: remote.NewPeer(o.String(), env), batch: cmp.Or(o.Batch, defaultBatch)}
	to, targetErr := o.target(env.FS)
	config, tlsErr := o.TLS.Client(env.FS)
	if err := cmp.Or(targetErr, tlsErr); err != nil {
		return nil, s.peer.Wrap(err)
	}
	s.target.Store(to)
	senders := cmp.Or(o.Concurrency, 1)
	if o.Body == bodyRecord {
		s.batch, senders = 1, cmp.Or(o.Concurrency, concurrencyPerRecord)
	}
	if o.Bytes {
		s.options.Body = bodyRecord
		s.batch = 1
	}
	s.client = &http.Client{
		Timeout: cmp.Or(time.Duration(o.Timeout), defaultPostTimeout),
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, ForceAttemptHTTP2: true,
			MaxIdleConnsPerHost: senders, IdleConnTimeout: idleTimeout / 2,
		},
		// A redirect could take the secrets elsewhere, or turn the POST into a GET.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	s.Outbox = remote.NewOutbox(senders, s.send)
	s.SetLargest(abi.MaxRecord)
	return s, nil
}

type sink struct {
	*remote.Outbox
	options SinkOptions
	disk    allow.FS
	peer    *remote.Peer
	client  *http.Client
	batch   int
	target  atomic.Pointer[target]

	mu      sync.Mutex
	refused []connector.Refused // by the receiver, during the current Write
}

// Write waits for the receiver only if it must learn which records to set aside.
func (s *sink) Write(ctx context.Context, records abi.Records) ([]connector.Refused, error) {
	records, refused := s.fit(records)
	_, err := s.Outbox.Write(ctx, records)
	if err == nil && s.options.Refused == setAside {
		err = s.Flush(ctx)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	slices.SortStableFunc(s.refused, func(a, b connector.Refused) int { return cmp.Compare(a.Origin, b.Origin) })
	refused, s.refused = append(refused, s.refused...), nil
	return refused, err
}

// fit returns the records as a body takes them, and refuses those that it cannot.
func (s *sink) fit(records abi.Records) (fitted abi.Records, refused []connector.Refused) {
	fitted = make(abi.Records, 0, len(records))
	for origin, record := range records.All() {
		item, reason := record, ""
		switch s.options.Body {
		case bodyRecord:
		case bodyArray:
			if !decode.ValidJSON(record) {
				reason = "not JSON, so it cannot go in an array"
			}
		default:
			item, reason = decode.OneLine(record)
		}
		if reason == "" {
			fitted = fitted.Append(origin, item)
		} else {
			refused = append(refused, connector.Refused{Origin: origin, Bytes: bytes.Clone(record), Reason: reason})
		}
	}
	return fitted, refused
}

func (s *sink) Close() error {
	defer s.client.CloseIdleConnections()
	return s.Outbox.Close()
}

func (s *sink) send(ctx context.Context, outbox *remote.Outbox) error {
	for size := requestBytes; ; {
		records, err := outbox.Take(ctx, s.batch, size)
		if err == nil {
			err = s.deliver(ctx, records, &size)
		}
		if err != nil {
			return err
		}
		for _, record := range records.All() {
			outbox.Delivered(record)
		}
	}
}

// deliver posts records until each is taken or set aside. It halves a request
// to find the records at fault, and lowers size if the request was too large.
func (s *sink) deliver(ctx context.Context, records abi.Records, size *int) error {
	request := &post{body: s.encode(records), key: rand.Text()}
	var verdict answer
	err := s.peer.Retry(ctx, func() (err error) {
		verdict, err = s.attempt(ctx, request)
		return err
	})
	if err != nil || verdict.status < http.StatusMultipleChoices {
		return err
	}
	count, _ := records.Count()
	tooLarge := verdict.status == http.StatusRequestEntityTooLarge
	switch {
	case count > 1 && (tooLarge || s.options.Refused == setAside):
		if tooLarge {
			*size = min(*size, len(records)/2)
		}
		head, tail := records.Cut(count / 2)
		if err := s.deliver(ctx, head, size); err != nil {
			return err
		}
		return s.deliver(ctx, tail, size)
	case s.options.Refused != setAside:
		return s.peer.Wrap(fmt.Errorf("%w to a request of %d records; set `refused: set-aside` to go on without those it refuses", verdict, count))
	}
	origin, record, _ := records.Next()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refused = append(s.refused, connector.Refused{Origin: origin, Bytes: record, Reason: verdict.Error()})
	return nil
}

func (s *sink) encode(records abi.Records) []byte {
	body, separator := make([]byte, 0, len(records)), byte('\n')
	if s.options.Body == bodyArray {
		body, separator = append(body, '['), ','
	}
	for _, record := range records.All() {
		body = append(append(body, record...), separator)
	}
	switch s.options.Body {
	case bodyArray:
		body[len(body)-1] = ']'
	case bodyRecord:
		body = body[:len(body)-1]
	}
	return body
}

// post is a request through all its attempts.
type post struct {
	body []byte
	key  string
	// sent counts the times that it left, of which the transport may make several of one attempt.
	sent         atomic.Int32
	inConflictAt time.Time
}

// isStillAtWork reports whether a 409 may mean that the receiver has not finished with an earlier attempt.
func (p *post) isStillAtWork() bool {
	if p.inConflictAt.IsZero() {
		p.inConflictAt = time.Now()
	}
	return p.sent.Load() > 1 && time.Since(p.inConflictAt) < conflictPatience
}

// attempt makes one. Without an error, the answer is the receiver's verdict on the records.
func (s *sink) attempt(ctx context.Context, p *post) (answer, error) {
	to := s.target.Load()
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { p.sent.Add(1) }})
	request, err := http.NewRequestWithContext(traced, http.MethodPost, to.url, bytes.NewReader(p.body))
	if err != nil {
		return answer{}, remote.Final(to.withoutURL(err))
	}
	request.Header = to.header.Clone()
	request.Header.Set(keyHeader, p.key)
	if request.Header.Get("Content-Type") == "" {
		request.Header.Set("Content-Type", mediaType(p.body))
	}
	response, err := s.client.Do(request)
	if err != nil {
		return answer{}, to.withoutURL(err)
	}
	body, readErr := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	_ = response.Body.Close()
	a := answer{status: response.StatusCode}
	if a.status >= http.StatusBadRequest && readErr == nil { // a body that is cut short could end in half a secret
		a.text = to.excerpt(body)
	}
	switch status := a.status; {
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusProxyAuthRequired,
		status == http.StatusNotFound, status == http.StatusMethodNotAllowed:
		if fresh, err := s.options.target(s.disk); err == nil {
			s.target.Store(fresh)
		}
		return a, remote.Denied(a)
	case status == http.StatusGone, status == http.StatusUnsupportedMediaType, status == http.StatusNotImplemented:
		return a, remote.Final(a)
	case status == http.StatusRequestTimeout, status == http.StatusTooEarly, status == http.StatusTooManyRequests,
		status >= http.StatusInternalServerError, status == http.StatusConflict && p.isStillAtWork():
		return a, s.waitAsAsked(ctx, a, response.Header.Get("Retry-After"))
	case status >= http.StatusMultipleChoices && status < http.StatusBadRequest:
		return a, remote.Final(fmt.Errorf("%w; redirects are not followed, so give the final URL", a))
	}
	return a, nil
}

func mediaType(record []byte) string {
	if decode.ValidJSON(record) {
		return "application/json"
	}
	return "application/octet-stream"
}

// waitAsAsked honours Retry-After, and returns the failure.
func (s *sink) waitAsAsked(ctx context.Context, cause error, asked string) error {
	var wait time.Duration
	if seconds, err := strconv.ParseUint(asked, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if until, err := http.ParseTime(asked); err == nil {
		wait = time.Until(until)
	}
	if wait > 0 {
		_, _ = s.peer.Down(cause) // logs it before the wait
		return cmp.Or(sleep.For(ctx, min(wait, maxRetryAfter)), cause)
	}
	return cause
}
