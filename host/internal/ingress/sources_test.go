package ingress

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/host/internal/connector"
)

func TestAPacedSourceThatWaitsForRoomKeepsItsRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rate = 1000
		s, start := &source{live: true, paced: true}, time.Now()
		in := &Ingress{sources: sources{list: []*source{s}, started: true, since: start}}
		var sent int64
		read := func(count int) {
			sent += int64(count)
			due := rate * time.Since(start).Milliseconds() / 1000
			in.admit(time.Now(), s, &connector.Chunk{Count: count, Backlog: due - sent}, nil, 0)
		}
		wantRate := func(when string, span time.Duration) {
			t.Helper()
			if got := in.Arrivals(); got.Span != span || got.Records != rate*span.Seconds() || got.HeldBack {
				t.Errorf("%s: got %+v, want %d a second for %v", when, got, rate, span)
			}
		}
		read(0)
		time.Sleep(time.Second)
		read(rate)
		wantRate("keeping up", time.Second)

		s.blocked = true
		time.Sleep(10 * time.Second)
		wantRate("waiting", 0)

		s.blocked = false
		read(1)
		wantRate("after the wait", 10*time.Second)
	})
}
