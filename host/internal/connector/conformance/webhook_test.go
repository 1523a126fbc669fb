package conformance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/host/internal/testbroker"
)

// receiver is a webhook's other side. It keeps the bodies that it answers with 200.
type receiver struct {
	*httptest.Server
	mu     sync.Mutex
	bodies []string
}

func newReceiver(tb testing.TB, verdict func(w http.ResponseWriter, r *http.Request, body string) int) *receiver {
	tb.Helper()
	v := new(receiver)
	v.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		status := verdict(w, r, string(body))
		if status == http.StatusOK {
			v.mu.Lock()
			defer v.mu.Unlock()
			v.bodies = append(v.bodies, string(body))
		}
		if status != 0 { // else the verdict has answered
			w.WriteHeader(status)
		}
	}))
	tb.Cleanup(v.Close)
	return v
}

func (v *receiver) taken() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.bodies)
}

func (v *receiver) lines() []string { return strings.Fields(strings.Join(v.taken(), "")) }

func (r *rig) webhook(v *receiver, options string) connector.Sink {
	r.Helper()
	return r.openSink(fmt.Sprintf("http: {url: '%s/hook', %s}", v.URL, options))
}

func takeAll(http.ResponseWriter, *http.Request, string) int { return http.StatusOK }

func TestWebhookBodies(t *testing.T) {
	t.Parallel()
	for options, want := range map[string][]string{
		"batch: 2":     {"1\n2\n", "text\n"},
		"body: array":  {"[1,2]"},
		"body: record": {"1", "2", "text"},
	} {
		r, v := newRig(t), newReceiver(t, takeAll)
		sink := r.webhook(v, options)
		refused := r.write(sink, "1", "2", "text")
		r.check(sink.Flush(r.ctx))
		r.equal(sorted(v.taken()), want)
		if (len(refused) == 1) != (options == "body: array") {
			t.Errorf("%s: refused %v", options, refused)
		}
	}
}

func TestWebhookPutsARecordOnOneLine(t *testing.T) {
	t.Parallel()
	r, v := newRig(t), newReceiver(t, takeAll)
	sink := r.webhook(v, "")
	refused := r.write(sink, "{\n \"a\": 1\n}", "two\nlines", "ended\n")
	r.check(sink.Flush(r.ctx))
	if r.equal(v.taken(), []string{"{\"a\":1}\nended\n"}); len(refused) != 1 || refused[0].Origin != 1 {
		t.Errorf("refused %+v", refused)
	}
}

func TestWebhookRetriesWithOneKey(t *testing.T) {
	t.Parallel()
	keys := make(chan string, 10)
	r, v := newRig(t), newReceiver(t, func(w http.ResponseWriter, r *http.Request, _ string) int {
		switch keys <- r.Header.Get("Idempotency-Key"); len(keys) {
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			return http.StatusBadGateway
		case 3:
			w.Header().Set("Retry-After", "1")
			return http.StatusTooManyRequests
		}
		return http.StatusOK
	})
	r.check(r.deliver(r.webhook(v, ""), "1", "2"))
	r.equal(v.lines(), []string{"1", "2"})
	if first := <-keys; first == "" || first != <-keys || first != <-keys || first != <-keys {
		t.Error("the key changed between attempts")
	}
	if r.log.count("unavailable") != 1 || r.log.count("available again") != 1 {
		t.Error("the outage was not logged once at each end")
	}
}

func TestWebhookTakesAConflictOverARetriedKeyForTryAgain(t *testing.T) {
	t.Parallel()
	for _, warm := range []bool{false, true} { // on a connection that has served before, the transport retries by itself
		var attempts atomic.Int32
		r, v := newRig(t), newReceiver(t, func(_ http.ResponseWriter, _ *http.Request, body string) int {
			switch {
			case body == "0\n":
				return http.StatusNoContent
			case body == "clash\n":
				return http.StatusConflict
			case attempts.Add(1) == 1:
				panic(http.ErrAbortHandler)
			case attempts.Load() == 2:
				return http.StatusConflict
			}
			return http.StatusOK
		})
		sink := r.webhook(v, "")
		if warm {
			r.check(r.deliver(sink, "0"))
		}
		r.check(r.deliver(sink, "1"))
		r.equal(v.lines(), []string{"1"})
		r.wantError(r.deliver(sink, "clash"), "409")
	}
}

func TestWebhookShowsARefusalWithoutItsSecrets(t *testing.T) {
	t.Parallel()
	const secret = `hush/"hush"&<é`
	r, v := newRig(t), newReceiver(t, func(w http.ResponseWriter, r *http.Request, _ string) int {
		w.WriteHeader(http.StatusBadRequest)
		_, password, _ := r.BasicAuth()
		_ = json.NewEncoder(w).Encode([]string{"no field co", password, url.QueryEscape(password), r.Header.Get("Authorization"), r.URL.String()})
		_, _ = io.WriteString(w, "\x1b[2J"+strings.Repeat(password, 20_000))
		return 0
	})
	file := filepath.Join(t.TempDir(), "secret")
	r.check(os.WriteFile(file, []byte(secret), 0o600))
	options := fmt.Sprintf("http: {url: '%s/hush?k=hush2', username: ada, password: {file: '%s'}", v.URL, file)
	failure := r.deliver(r.openSink(options+"}"), "1")
	r.wantError(failure, "no field co")
	for _, said := range []string{failure.Error(), r.write(r.openSink(options+", refused: set-aside}"), "1")[0].Reason} {
		if !strings.Contains(said, "no field co") || strings.Contains(said, "hus") || strings.Contains(said, "YWRh") || strings.Contains(said, "\x1b") || len(said) > 600 {
			t.Errorf("it says %s", said)
		}
	}
}

func TestWebhookRefusesASecretURLInClearWhenItReadsIt(t *testing.T) {
	t.Parallel()
	r, file := newRig(t), filepath.Join(t.TempDir(), "url")
	r.check(os.WriteFile(file, []byte("http://far.invalid/hush"), 0o600))
	// Nothing is written, so that no request is made.
	hook := r.parse("file: '-'", fmt.Sprintf("http: {secret_url: {file: '%s'}}", file)).Sink
	_, err := hook.Open(r.ctx, r.env, nil)
	r.wantError(err, "in clear")
	r.openSink(fmt.Sprintf("http: {secret_url: {file: '%s'}, tls: false}", file))
	hook.HTTP.Guarded = false // as in an application that was stored without it
	stored, err := hook.Open(r.ctx, r.env, nil)
	r.check(err)
	r.check(stored.Close())
}

func TestWebhookGathersRecordsWhileItWaitsAndThenPushesBack(t *testing.T) {
	t.Parallel()
	open := make(chan struct{})
	r, v := newRig(t), newReceiver(t, func(http.ResponseWriter, *http.Request, string) int {
		<-open
		return http.StatusOK
	})
	sink, want := r.webhook(v, ""), numbered(0, 1000)
	for _, record := range want {
		r.write(sink, record)
	}
	want = append(want, strings.Repeat("x", remote.OutboxBytes))
	r.write(sink, want[1000])
	soon, cancel := context.WithTimeout(r.ctx, 10*time.Millisecond)
	defer cancel()
	if _, err := sink.Write(soon, pack("over")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a full sink gave %v", err)
	}
	close(open)
	r.check(sink.Flush(r.ctx))
	if r.equal(v.lines(), want); len(v.taken()) > 3 {
		t.Errorf("%d requests", len(v.taken()))
	}
}

func picky(_ http.ResponseWriter, _ *http.Request, body string) int {
	switch {
	case len(body) > 100:
		return http.StatusRequestEntityTooLarge
	case strings.Contains(body, "bad"):
		return http.StatusUnprocessableEntity
	}
	return http.StatusOK
}

func TestWebhookFindsAndSetsAsideWhatIsRefused(t *testing.T) {
	t.Parallel()
	r, v, good := newRig(t), newReceiver(t, picky), numbered(0, 40)
	refused := r.write(r.webhook(v, "refused: set-aside"), slices.Insert(slices.Clone(good), 7, "bad", strings.Repeat("x", 200))...)
	r.equal(v.lines(), good)
	if len(refused) != 2 || refused[0].Origin != 7 || string(refused[0].Bytes) != "bad" || !strings.Contains(refused[1].Reason, "413") {
		t.Errorf("refused %+v", refused)
	}
}

func TestWebhookFailsClearly(t *testing.T) {
	t.Parallel()
	r, v := newRig(t), newReceiver(t, picky)
	sink := r.webhook(v, "")
	r.check(r.deliver(sink, numbered(0, 40)...)) // a request that is too large is only split
	r.wantError(r.deliver(sink, "bad"), "refused: set-aside")
	for _, status := range []int{301, 401, 404, 410} {
		v := newReceiver(t, func(w http.ResponseWriter, _ *http.Request, _ string) int {
			w.Header().Set("Location", "/elsewhere")
			return status
		})
		r.wantError(r.deliver(r.webhook(v, "refused: set-aside"), "1"), fmt.Sprint("answered ", status))
	}
}

func TestWebhookSendsSecretsAndNeverShowsThem(t *testing.T) {
	seen := make(chan string, 2)
	r, v := newRig(t), newReceiver(t, func(_ http.ResponseWriter, r *http.Request, _ string) int {
		if seen <- fmt.Sprint(r.URL, " ", r.Header.Get("Authorization"), " ", r.Header.Get("X-Key"), " ", r.Header.Get("X-Site")); len(seen) == 1 {
			panic(http.ErrAbortHandler)
		}
		return http.StatusGone
	})
	t.Setenv("WEIR_TEST_URL", v.URL+"/hush1")
	t.Setenv("WEIR_TEST_TOKEN", "hush2")
	err := r.deliver(r.openSink("http: {secret_url: {env: WEIR_TEST_URL}, token: {env: WEIR_TEST_TOKEN},"+
		" secret_headers: {x-key: {env: WEIR_TEST_TOKEN}}, headers: {x-site: north}}"), "1")
	r.wantError(err, "410")
	if got := <-seen; got != "/hush1 Bearer hush2 hush2 north" {
		t.Errorf("the receiver saw %s", got)
	}
	if said := err.Error() + r.log.String(); strings.Contains(said, "hush") {
		t.Errorf("a secret shows in %s", said)
	}
}

func TestWebhookFeedsAListenerOverTLS(t *testing.T) {
	t.Parallel()
	r, certs := newRig(t), testbroker.NewCerts(t)
	l := r.listen(fmt.Sprintf("tls: {cert: '%s', key: {file: '%s'}}", certs.CertFile, certs.KeyFile), "", nil)
	r.wantError(r.deliver(r.openSink("http: "+l.url), "0"), "certificate")
	r.check(r.deliver(r.openSink(fmt.Sprintf("http: {url: '%s', tls: {ca: '%s'}}", l.url, certs.CertFile)), numbered(0, 10)...))
	r.equal(l.take(10), numbered(0, 10))
}

func BenchmarkWebhook(b *testing.B) {
	for _, delay := range []time.Duration{0, 50 * time.Millisecond} {
		b.Run(delay.String(), func(b *testing.B) {
			v := newReceiver(b, func(http.ResponseWriter, *http.Request, string) int {
				time.Sleep(delay)
				return http.StatusNoContent
			})
			r := newRig(b)
			measureSink(b, r, r.webhook(v, ""))
		})
	}
}

// measureSink writes records one at a time.
func measureSink(b *testing.B, r *rig, sink connector.Sink) {
	b.Helper()
	r.check(r.deliver(sink, "0"))
	record := pack(`{"station":"Gucheng","time":"2024-01-02T03:04:05Z","CO":1200,"PM2.5":85.5}`)
	b.ResetTimer()
	for range b.N {
		if _, err := sink.Write(r.ctx, record); err != nil {
			b.Fatal(err)
		}
	}
	r.check(sink.Flush(r.ctx))
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "records/s")
}

func TestWebhookNeverShowsTheHostOfASecretURL(t *testing.T) {
	t.Parallel()
	hangsUp := newReceiver(t, func(w http.ResponseWriter, _ *http.Request, _ string) int {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_ = conn.(*net.TCPConn).SetLinger(0) // The sink sees a reset, whose error names both ends.
		_ = conn.Close()
		panic(http.ErrAbortHandler)
	})
	echoes := newReceiver(t, func(w http.ResponseWriter, r *http.Request, _ string) int {
		http.Error(w, "no service at "+r.Host, http.StatusBadGateway)
		return 0
	})
	for _, v := range []string{hangsUp.URL, echoes.URL} {
		r, file := newRig(t), filepath.Join(t.TempDir(), "url")
		r.check(os.WriteFile(file, []byte(v+"/hook"), 0o600))
		faults := make(chan string, 1)
		r.env.Faults = connector.NewFaults(func(fault string) {
			select {
			case faults <- fault:
			default:
			}
		})
		r.write(r.openSink(fmt.Sprintf("http: {secret_url: {file: '%s'}}", file)), "1")
		if said := <-faults + r.log.String(); strings.Contains(said, "127.0.0.1") {
			t.Errorf("it says %s", said)
		}
	}
}
