//go:build !race

package worker

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/builtin"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/run/cpushare"
	"github.com/weir/weir/host/internal/run/link"
	"github.com/weir/weir/overlay"
	"github.com/weir/weir/sdk/abi"
)

// acks is an ingress that passes on what the sinks acknowledge.
type acks chan *message.Ack

func (acks) Broken(string) {}

type router struct {
	acks
	worker *Worker
}

func (r *router) Receive(from string, m message.Message) {
	switch m := m.(type) {
	case *message.Batch:
		r.worker.Accept(from, m)
	case *message.Ack:
		r.acks <- m
	}
}

// startBuiltins runs stages, each "SERVICE CONFIG", and a sink that writes to output.
func startBuiltins(t *testing.T, output io.Writer, stages ...string) *router {
	t.Helper()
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
	t.Cleanup(func() { _ = node.Close() })
	r, pool := &router{acks: make(acks, 1)}, cpushare.NewPool(1, []float64{1, 1, 1})
	r.worker = New(Config{
		Node: node, Pool: pool, Links: link.New(node, pool, nil, 0, r), Costs: new(profiler.Table),
		Module:   func(ctx context.Context, _ string) ([]byte, error) { return builtin.Module(ctx, "filter") },
		Outdated: func(Assignment) bool { return false },
		Env: func(*deployment.Deployment, int) connector.Env {
			return connector.Env{Outputs: map[string]io.Writer{"out": output}}
		},
	})
	t.Cleanup(r.worker.Links.Close)
	t.Cleanup(r.worker.Close)

	a := Assignment{Flow: "app", Epoch: 1, Ingress: "h", Deployment: new(deployment.Deployment)}
	for i := range len(stages) + 1 {
		step := deployment.Step{Parent: i - 1, Sink: &deployment.Sink{Options: []byte(`{"stream":"out"}`)}}
		if i < len(stages) {
			service, config, _ := strings.Cut(stages[i], " ")
			step = deployment.Step{Parent: i - 1, Service: service, Builtin: true, Module: "m", Config: []byte(config)}
		}
		a.Deployment.Steps = append(a.Deployment.Steps, step)
		a.Steps = append(a.Steps, i)
	}
	prepared, err := r.worker.prepare(t.Context(), a)
	must(err)
	if prepared.Failure != "" {
		t.Fatal(prepared.Failure)
	}
	return r
}

func TestAChainTellsWhatEachStageDid(t *testing.T) {
	t.Parallel()
	var got, want bytes.Buffer
	r := startBuiltins(t, &got,
		`filter {"where":"n % 2 == 0"}`, `select {"fields":{"n":"n","v":"v"}}`, `filter {"where":"v >= 50"}`,
		`select {"add":{"one":1}}`) // which cannot join them, since it needs the records written
	const batches, dirty = 12, 6
	for seq := range uint64(batches) {
		var records abi.Records
		for n := range 100 {
			v := fmt.Sprint(n)
			if seq == dirty && n == 0 {
				v = `"13 C"`
			} else if n%2 == 0 && n >= 50 {
				fmt.Fprintf(&want, `{"n":%d,"v":%d,"one":1}`+"\n", n, n)
			}
			records = records.Append(uint32(n), fmt.Appendf(nil, `{"n":%d,"v":%s,"rest":0}`, n, v))
		}
		r.worker.Accept("h", &message.Batch{
			ID: message.ID{Flow: "app", Epoch: 1, Seq: seq}, Route: slices.Repeat([]message.Hop{{Host: "h", Keep: 1}}, 5),
			Header: abi.Header{Count: 100, Weight: 1}, Records: records,
		})
		var told []string
		for _, v := range (<-r.acks).Trail.Visits() {
			told = append(told, fmt.Sprintf("%d:%d>%d", v.Step, v.In, v.Out))
			for _, rejected := range v.Rejected {
				told = append(told, string(rejected.Bytes))
			}
			if v.Step < 4 && (v.CPU <= 0 || v.OutBytes < 10*v.Out || v.OutBytes > 30*v.Out) {
				t.Errorf("batch %d: %+v", seq, v)
			}
		}
		expected := "0:100>50 1:50>50 2:50>25 3:25>25 4:25>25"
		if seq == dirty {
			expected = `0:100>50 1:50>50 2:50>25 {"n":0,"v":"13 C"} 3:25>25 4:25>25`
		}
		if strings.Join(told, " ") != expected {
			t.Errorf("batch %d: got %s, want %s", seq, told, expected)
		}
	}
	if got.String() != want.String() {
		t.Errorf("wrote %s", &got)
	}
	f := r.worker.flow(message.ID{Flow: "app", Epoch: 1})
	f.mu.Lock()
	defer f.mu.Unlock()
	if ch := f.components[0].chain; len(ch.parts) != 3 || len(ch.instances.idle) != 1 || ch.pause != 0 {
		t.Errorf("the last batches did not go through a chain of three: %+v", ch)
	}
}
