package conformance

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/testbroker"
)

type listener struct {
	*reader
	url    string
	client *http.Client
}

func (r *rig) listen(options, beside string, from connector.Mark) *listener {
	r.Helper()
	source := r.openSource(fmt.Sprintf("http: {listen: '127.0.0.1:0', %s}, %s", options, beside), from)
	urls := regexp.MustCompile(` url=(\S+)`).FindAllStringSubmatch(r.log.String(), -1)
	return &listener{source, urls[len(urls)-1][1], &http.Client{Transport: new(http.Transport)}}
}

type answer struct {
	status             int
	header             http.Header
	Accepted, Rejected int
	Errors             []struct{ Line int }
	Error              string
}

// post may be called from any goroutine. The header is names and values in turn.
func (l *listener) post(body string, header ...string) (a answer) {
	// A body of unknown length reaches the limits that apply while reading.
	request, _ := http.NewRequestWithContext(l.rig.ctx, http.MethodPost, l.url, io.MultiReader(strings.NewReader(body)))
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := l.client.Do(request)
	if err != nil {
		return answer{Error: err.Error()}
	}
	defer response.Body.Close()
	a.status, a.header = response.StatusCode, response.Header
	if err := json.NewDecoder(response.Body).Decode(&a); err != nil {
		l.rig.Error(err)
	}
	return a
}

func (l *listener) want(status int, body string, header ...string) answer {
	l.rig.Helper()
	a := l.post(body, header...)
	if a.status != status {
		l.rig.Errorf("%.40q with %q: got %+v, want %d", body, header, a, status)
	}
	return a
}

// drain stops the source and returns all that is left.
func (l *listener) drain() (records []string) {
	l.rig.Helper()
	l.client.CloseIdleConnections()
	for l.Stop(); ; {
		more, err := l.next(1000)
		if errors.Is(err, io.EOF) {
			return records
		}
		l.rig.check(err)
		records = append(records, more...)
	}
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func TestHTTPTakesEachFormat(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	l := r.listen("", "missing: NA", nil)
	l.want(200, "{\"a\":1}\n{\"a\":2}", "Content-Type", "application/x-ndjson")
	l.want(200, "[{\"a\":3},\n {\"a\":4}]", "Content-Type", "application/json")
	l.want(200, "a;b\r\n5,5;NA\r\n", "Content-Type", "text/csv")
	l.want(200, "a,b\n6,\xe9\n", "Content-Type", "text/csv; charset=iso-8859-1")
	l.want(200, zipped(`{"a":7}`), "Content-Type", "application/json", "Content-Encoding", "gzip")
	r.equal(l.drain(), []string{`{"a":1}`, `{"a":2}`, `{"a":3}`, `{"a":4}`, `{"a":5.5,"b":null}`, `{"a":6,"b":"é"}`, `{"a":7}`})
}

func TestHTTPRefusesABodyThatYieldsNothingOrIsCutShort(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	l := r.listen("", "", nil)
	for _, body := range []string{"", "\n", "[]", `[{"a":1},{"a":2}`, `[{"a":1},{"a":`, "[\n{\"a\":1},\n"} {
		l.want(400, body, "Content-Type", "application/json")
	}
	if a := l.want(400, "north,cold\n", "Content-Type", "text/csv"); !strings.Contains(a.Error, "header=absent") {
		t.Errorf("got %+v", a)
	}
	r.equal(l.drain(), nil)
}

func TestHTTPHonoursTheParametersOfItsContentType(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	l := r.listen("", "", nil)
	l.want(200, "north,2\n", "Content-Type", "text/csv; header=absent")
	l.want(200, `{"a":"é"}`, "Content-Type", "application/json; charset=iso-8859-1")
	l.want(200, `{"a":"ł"}`, "Content-Type", "text/plain; charset=ISO-8859-1")
	l.want(415, "a\nb\n", "Content-Type", "text/csv; charset=runes")
	r.equal(l.drain(), []string{`{"column1":"north","column2":2}`, `{"a":"é"}`, `{"a":"ł"}`})

	for _, beside := range []string{"columns: [a, b]", "columns: [a, b], header: 1"} {
		r.env.Dir = t.TempDir()
		named := r.listen("", beside, nil)
		named.want(200, "north,2\n", "Content-Type", "text/csv; header=absent")
		named.want(200, "x,y\nsouth,3\n", "Content-Type", "text/csv; header=present")
		r.equal(named.drain(), []string{`{"a":"north","b":2}`, `{"a":"south","b":3}`})
	}
}

func TestHTTPStoresARequestOnceForItsKey(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	l := r.listen("spool: 64KiB", "", nil)
	var senders sync.WaitGroup
	for range 8 {
		senders.Go(func() {
			if a := l.want(200, "1\n2\n", "Idempotency-Key", "a"); a.Accepted != 2 {
				t.Errorf("got %+v", a)
			}
		})
	}
	senders.Wait()
	l.want(422, "3\n", "Idempotency-Key", "a")
	l.want(200, strings.Join(numbered(0, 500), "\n")) // which fills a segment, so that the commit deletes it
	r.equal(l.take(502), append([]string{"1", "2"}, numbered(0, 500)...))
	l.commit()
	l.want(200, "4\n", "Idempotency-Key", "b")
	r.check(l.Close())

	l = r.listen("spool: 64KiB", "", l.mark)
	l.want(200, "1\n2\n", "Idempotency-Key", "a")
	l.want(200, "4\n", "Idempotency-Key", "b")
	l.want(200, "4\n", "Idempotency-Key", "c")
	r.equal(l.drain(), []string{"4", "4"})
}

func TestHTTPTellsEachRecordsHeadersButNoSecret(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.env.Metadata = true
	l := r.listen("", "", nil)
	l.want(200, "1\n2", "X-Site", "north", "Authorization", "hush", "Cookie", "hush", "X-Api-Key", "hush")
	l.want(200, "3", "X-Site", "south")
	l.take(3)
	for i, site := range []string{"north", "north", "south"} {
		if got := fmt.Sprint(l.metadata[i].Headers); !strings.Contains(got, "{X-Site "+site+"}") || strings.Contains(got, "hush") {
			t.Errorf("record %d has %s", i, got)
		}
	}
}

func TestHTTPLogsEachKindOfGuessOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	l := r.listen("", "format: csv", nil)
	for range 2 {
		l.want(200, "north,2\nsouth,3\n")
	}
	if r.log.count("if the input has no header") != 1 {
		t.Error("each guess was not logged once")
	}
}

func TestHTTPSetsAsideABadLineAndSaysSo(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	l := r.listen("", "", nil)
	if a := l.want(200, "{\"v\":1}\n{\"v\":12x}\n{\"v\":3}\n"); a.Accepted != 2 || a.Rejected != 1 || a.Errors[0].Line != 2 {
		t.Errorf("got %+v", a)
	}
	if a := l.want(400, "a,b\n1,2\n"); !strings.Contains(a.Error, "text/csv") {
		t.Errorf("got %+v", a)
	}
	r.equal(l.drain(), []string{`{"v":1}`, `{"v":3}`})
	if len(l.rejected) != 1 || string(l.rejected[0].Bytes) != `{"v":12x}` || !strings.Contains(l.rejected[0].Reason, "line 2") {
		t.Errorf("rejected %+v", l.rejected)
	}
}

func TestHTTPStoresNothingOfARefusedRequest(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	l := r.listen("max_body: 100KiB, spool: 64KiB, path: /in", "", nil)
	l.want(413, "1\n"+strings.Repeat(" ", 101<<10))
	l.want(413, zipped("1\n"+strings.Repeat("\n", 1<<20)), "Content-Encoding", "gzip")
	l.want(413, zipped("1\n"+strings.Repeat("\n", 1<<20)))
	l.want(413, zipped(zipped("1\n"+strings.Repeat("\n", 1<<20))), "Content-Encoding", "gzip")
	l.want(413, strings.Repeat("1\n", 10_000)) // fits the body's limit but never the spool
	l.want(400, zipped(strings.Repeat("1\n", 100))[:25], "Content-Encoding", "gzip")
	l.want(415, "1", "Content-Encoding", "br")
	l.want(415, "--b\n\n1\n--b--\n", "Content-Type", "multipart/form-data; boundary=b")
	l.want(403, "1", "Origin", "null")
	l.url += "/deeper"
	l.want(404, "1")
	r.equal(l.drain(), nil)
}

func TestHTTPGivesUpOnASlowOrBrokenBody(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for options, want := range map[string]string{"timeout: 300ms": "408", "timeout: 1h": "400"} {
		l := r.listen(options, "", nil)
		conn, err := net.Dial("tcp", strings.TrimPrefix(l.url, "http://"))
		r.check(err)
		_, err = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 100\r\n\r\n1\n2")
		r.check(err)
		if want == "400" {
			r.check(conn.(*net.TCPConn).CloseWrite())
		}
		if said, _ := io.ReadAll(conn); !strings.HasPrefix(string(said), "HTTP/1.1 "+want) {
			t.Errorf("got %q, want %s", said, want)
		}
		r.check(conn.Close())
		r.equal(l.drain(), nil)
		r.check(l.Close())
	}
}

func TestHTTPTokenAndTLS(t *testing.T) {
	t.Setenv("WEIR_TEST_TOKEN", "open-sesame")
	r, certs := newRig(t), testbroker.NewCerts(t)
	l := r.listen(fmt.Sprintf("token: {env: WEIR_TEST_TOKEN}, tls: {ca: '%s', cert: '%[1]s', key: {file: '%s'}}", certs.CertFile, certs.KeyFile), "", nil)
	noCertificate := certs.Config()
	noCertificate.Certificates = nil
	l.client.Transport = &http.Transport{TLSClientConfig: noCertificate}
	l.want(0, "0", "Authorization", "Bearer open-sesame")
	l.client.Transport = &http.Transport{TLSClientConfig: certs.Config()}
	l.want(401, "1")
	l.want(401, "2", "Authorization", "Bearer open")
	l.want(200, "3", "Authorization", "bearer open-sesame")
	r.equal(l.drain(), []string{"3"})
}

func TestHTTPPushesBackUntilACheckpoint(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	l, body, accepted := r.listen("spool: 64KiB", "", nil), strings.Join(numbered(0, 500), "\n"), 0
	a := l.post(body)
	for ; a.status == http.StatusOK && accepted < 100_000; a = l.post(body) {
		accepted += a.Accepted
	}
	if a.status != http.StatusTooManyRequests || a.header.Get("Retry-After") == "" {
		t.Fatalf("got %+v", a)
	}
	l.take(accepted)
	l.want(429, body) // reading alone frees nothing
	l.commit()
	l.want(200, body)
	r.equal(l.drain(), numbered(0, 500))
}

func TestHTTPKeepsEveryAnsweredRecordThroughAnAbruptClose(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	l := r.listen("", "", nil)
	var senders sync.WaitGroup
	answered := make([][]string, 8)
	for i := range answered {
		senders.Go(func() {
			for _, record := range numbered(i*10_000, (i+1)*10_000) {
				if l.post(record).status != http.StatusOK {
					return
				}
				answered[i] = append(answered[i], record)
			}
		})
	}
	got := l.take(100)
	mark := l.mark
	l.take(100)
	r.check(l.Close())
	senders.Wait()

	have := map[string]int{}
	for _, record := range append(got, r.listen("", "", mark).drain()...) {
		have[record]++
	}
	for _, record := range sorted(answered...) {
		if have[record] != 1 {
			t.Fatalf("%s was read %d times", record, have[record])
		}
	}
}

func BenchmarkHTTPSource(b *testing.B) {
	for _, size := range []int{1, 1000} {
		b.Run(fmt.Sprint(size, "-per-request"), func(b *testing.B) {
			l, body := newRig(b).listen("", "", nil), strings.Join(numbered(0, size), "\n")
			l.client.Transport = &http.Transport{MaxIdleConnsPerHost: 64}
			b.SetParallelism(8)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					l.want(200, body)
				}
			})
			l.take(b.N * size)
			b.ReportMetric(float64(b.N*size)/b.Elapsed().Seconds(), "records/s")
		})
	}
}
