package ingress

import (
	"testing"
	"time"

	"github.com/weir/weir/host/internal/cpushare"
)

// Batches of one record would otherwise fill the window, and their hops the hosts, before the first is measured.
func TestFewBatchesLeaveUntilACostIsKnown(t *testing.T) {
	var in Ingress
	in.Pool, in.router.hosts = cpushare.NewPool(1, []float64{1}), []string{"a", "b", "c"}
	fill := func() int {
		for in.windowOpen(time.Now()) {
			f := &flight{}
			in.window.push(f)
			in.window.sent(f)
		}
		return len(in.window.flights)
	}
	if sent := fill(); sent != batchesPerHost || in.batchLimit() != 1 {
		t.Errorf("unmeasured, %d batches of up to %d records left", sent, in.batchLimit())
	}
	in.ledger.costs.perRecord = batchWork.Seconds() / 100
	if sent := fill(); sent <= batchesPerHost*len(in.router.hosts) || in.batchLimit() < 99 {
		t.Errorf("measured, %d batches of up to %d records left", sent, in.batchLimit())
	}
}
