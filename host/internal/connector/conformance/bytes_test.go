package conformance

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/weir/weir/sdk/abi"
)

func binaryRecords() []string {
	return []string{"\x89PNG\r\n\x00\xff\n", "", "[{\"a\": 1},\n{}]\n", "\xff\xfea\x00", zipped("packed")}
}

func TestBytesPassThroughABrokerUnchanged(t *testing.T) {
	each(t, allKinds, defaults, func(r *rig) {
		source := r.openSource(fmt.Sprintf(r.kind.source, r.broker.Addr(), "")+", format: bytes", nil)
		if r.kind.name == "mqtt" {
			r.awaitLog("msg=subscribed", 1)
		}
		sink := r.openSink(fmt.Sprintf(r.kind.sink, r.broker.Addr(), "") + ", format: bytes")
		r.check(r.deliver(sink, binaryRecords()...))
		r.equal(source.take(len(binaryRecords())), binaryRecords())
	})
}

func TestHTTPTakesABodyAsBytes(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	l := r.listen("", "format: bytes", nil)
	for _, body := range binaryRecords() {
		l.want(http.StatusOK, body, "Content-Type", "text/csv; charset=utf-16le")
	}
	if a := l.want(http.StatusRequestEntityTooLarge, strings.Repeat("x", abi.MaxRecord+1)); !strings.Contains(a.Error, "16 MiB") {
		t.Errorf("got %q", a.Error)
	}
	r.equal(l.drain(), binaryRecords())
}

func TestWebhookOfAnApplicationThatReadsBytesPostsEachRecordAsItIs(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	v := newReceiver(t, func(_ http.ResponseWriter, request *http.Request, body string) int {
		if got := request.Header.Get("Content-Type"); (got == "application/json") != strings.HasPrefix(body, "[") || got == "" {
			t.Errorf("%q came as %q", body, got)
		}
		return http.StatusOK
	})
	sink, err := r.parse("file: '*.png', format: bytes", "http: "+v.URL).Sink.Open(r.ctx, r.env, nil)
	r.check(err)
	defer sink.Close()
	r.check(r.deliver(sink, binaryRecords()...))
	r.equal(v.taken(), binaryRecords())
}
