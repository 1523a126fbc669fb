package kafka

import (
	"fmt"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/host/internal/connector/remote"
)

// refusals tells of the writes that a broker refuses and the client repeats. Only the
// client's debugging log has their reason, so that is on while nothing gets written.
type refusals struct {
	peer *remote.Peer
	// written is when a batch last was, in nanoseconds since 1970.
	written atomic.Int64
}

var retried = regexp.MustCompile(`retrying@-?\d+,\d+\((.+?)\)}`)

func (r *refusals) Level() kgo.LogLevel {
	if time.Since(time.Unix(0, r.written.Load())) < watchEvery {
		return kgo.LogLevelNone
	}
	return kgo.LogLevelDebug
}

func (r *refusals) Log(_ kgo.LogLevel, message string, pairs ...any) {
	if message != "produced" {
		return
	}
	if reason := retried.FindStringSubmatch(fmt.Sprint(pairs...)); reason != nil {
		_, _ = r.peer.Down(fmt.Errorf("the broker refuses records: %s", reason[1])) // The client retries by itself.
	}
}

func (r *refusals) OnProduceBatchWritten(kgo.BrokerMetadata, string, int32, kgo.ProduceBatchMetrics) {
	r.written.Store(time.Now().UnixNano())
	r.peer.Up()
}
