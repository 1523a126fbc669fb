package worker

import (
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/run/cpushare"
	"github.com/weir/weir/host/internal/run/link"
	"github.com/weir/weir/host/internal/scratch"
	"github.com/weir/weir/host/internal/testwait"
	"github.com/weir/weir/overlay"
	"github.com/weir/weir/planner"
	"github.com/weir/weir/sdk/abi"
)

// failures counts the notices that tell an ingress of a closed pipe.
type failures struct{ atomic.Int64 }

func (*failures) Broken(string) {}

func (f *failures) Receive(_ string, m message.Message) {
	if n, ok := m.(*message.Notice); ok && n.Topic == message.Failed && strings.Contains(n.Text, io.ErrClosedPipe.Error()) {
		f.Add(1)
	}
}

// The first notice may be lost, and the ingress would then send its batch again for ever.
func TestAFailureIsToldAgainWithEveryBatch(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(err)
	node, err := overlay.New(overlay.Config{Name: "h", Conn: conn, Token: overlay.NewToken()})
	must(err)
	defer node.Close()
	reader, closed := io.Pipe()
	must(reader.Close())
	var told failures
	pool := cpushare.NewPool(1, []float64{1, 1, 1})
	w := New(Config{
		Node: node, Pool: pool, Links: link.New(node, pool, &scratch.Space{}, 0, &told),
		Outdated: func(Assignment) bool { return false },
		Env: func(*deployment.Deployment, int) connector.Env {
			return connector.Env{Outputs: map[string]io.Writer{"out": closed}}
		},
	})
	defer w.Links.Close()
	defer w.Close()

	sink := deployment.Step{Parent: planner.Ingress, Sink: &deployment.Sink{Options: []byte(`{"stream":"out"}`)}}
	_, err = w.prepare(t.Context(), Assignment{
		Flow: "app", Epoch: 1, Ingress: "h", Deployment: &deployment.Deployment{Steps: []deployment.Step{sink}}, Steps: []int{0},
	})
	must(err)
	for attempt := range int64(3) {
		w.Accept("h", &message.Batch{
			ID: message.ID{Flow: "app", Epoch: 1}, Route: []message.Hop{{Host: "h"}},
			Header: abi.Header{Count: 1}, Records: abi.Records{}.Append(0, []byte("{}")),
		})
		testwait.Until(t, "the failure", func() bool { return told.Load() > attempt })
	}
}
