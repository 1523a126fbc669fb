package link

import (
	"context"
	"time"

	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/run/cpushare"
)

// rank is a batch's standing when the bandwidth lent is short.
type rank int

const (
	lossless rank = iota
	ordinary
	// rationed batches belong to flows that the plan sheds. They bear whatever the plan has misjudged.
	rationed
	ranks
)

// rankWeights divide a full link. None is 0, so that no flow stops.
var rankWeights = [ranks]float64{lossless: 400, ordinary: 20, rationed: 1}

const (
	// A write takes at most turn of the link's time, which bounds the wait of a higher rank, unless that is under minPart bytes.
	turn    = 5 * time.Millisecond
	minPart = 256
)

func rankOf(b *message.Batch) rank {
	switch {
	case b.Class == message.Lossless:
		return lossless
	case b.Handling&message.Rationed != 0:
		return rationed
	}
	return ordinary
}

// bandwidth keeps a host to the bytes a second that it lends. The link's time is shared as one core's is.
type bandwidth struct {
	perSecond float64
	pool      *cpushare.Pool
}

// newBandwidth returns nil if there is no limit.
func newBandwidth(perSecond float64) *bandwidth {
	if perSecond == 0 {
		return nil
	}
	return &bandwidth{perSecond, cpushare.NewPool(1, rankWeights[:])}
}

// quota is one stream's part of the bandwidth.
type quota struct {
	*bandwidth
	account *cpushare.Account
}

// quota returns nil if there is no limit.
func (b *bandwidth) quota(r rank) *quota {
	if b == nil {
		return nil
	}
	account := b.pool.NewAccount()
	account.Claim(int(r), 1)
	return &quota{b, account}
}

// take waits for a turn, and returns how many of the bytes may be written in it.
func (q *quota) take(ctx context.Context, bytes int) (int, error) {
	if q == nil {
		return bytes, nil
	}
	bytes = int(min(float64(bytes), max(minPart, q.perSecond*turn.Seconds())))
	q.account.Acquire(ctx)
	q.account.Release(time.Duration(float64(bytes) / q.perSecond * float64(time.Second)))
	return bytes, ctx.Err()
}
