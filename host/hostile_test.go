package host_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/host"
	w "github.com/weir/weir/host/internal/sandbox/wasmtest"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/sdk/abi"
)

func rejections(c *cluster, app status.App) (all []status.Rejection) {
	c.Helper()
	data, err := os.ReadFile(app.RejectedFile)
	c.must(err)
	for line := range bytes.Lines(data) {
		var r status.Rejection
		c.must(json.Unmarshal(line, &r))
		all = append(all, r)
	}
	return all
}

func TestARunawayIsStoppedAndNamedWhileOthersCarryOn(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, func(config *host.Config) { config.CPU = 1 })
	in := readings(rand.New(rand.NewPCG(1, 1)), 2000)
	c.append("in.jsonl", lines(in))
	hostile := map[string]w.Operator{
		"loop":      {OnRecord: w.Forever()},
		"recursion": {OnRecord: w.Call(w.Helper), Helper: w.Call(w.Helper)},
		"hog":       {OnRecord: w.Forever(w.I32(16), w.MemoryGrow, w.Drop)},
		"exit":      {OnRecord: w.Call(w.Exit, w.I32(3))},
		"hook":      {OnEnd: w.Forever()},
	}
	c.deploy("h1", fmt.Sprintf("{name: good, source: {file: in.jsonl, pace: 2000}, stages: [%s], sink: {file: good.out}}", filterAbove(50)))
	for name, operator := range hostile {
		c.append(name+".wasm", string(operator.Bytes()))
		text := fmt.Sprintf("{name: %s, source: {file: in.jsonl}, stages: [{module: %[1]s.wasm, timeout: 30ms}], sink: {file: %[1]s.out}}", name)
		c.deploy("h1", text)
	}
	for name := range hostile {
		if app := c.awaitEnd("h1", name); app.State != status.Failed || !strings.Contains(app.Error, "stage "+name) {
			t.Errorf("%s: %s, with the error %q", name, app.State, app.Error)
		}
	}
	c.awaitEnd("h1", "good")
	wantSame(t, "good.out", c.read("good.out"), lines(filterAbove(50).apply(in)))
}

func TestRejectedRecordsKeepTheirBytesPlaceAndReason(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, nil)
	c.append("trap.wasm", string(w.Operator{Stateful: true, OnPoison: w.Unreachable}.Bytes()))
	var want strings.Builder
	for _, file := range []string{"a.txt", "b.txt"} {
		var text strings.Builder
		for line := 1; line <= 300; line++ {
			if line == 222 {
				text.WriteString("!\x1bé" + file + "\n")
			} else {
				fmt.Fprintln(io.MultiWriter(&text, &want), "line", line)
			}
		}
		c.append(file, text.String())
	}
	c.deploy("h1", fmt.Sprintf("{name: app, source: {file: '?.txt', format: lines, pace: 3000}, stages: [%s, {module: trap.wasm, hosts: h2}], sink: {file: out}}", spin(1)))
	app := c.awaitEnd("h1", "app")
	wantSame(t, "the output", c.read("out"), want.String())
	got := rejections(c, app)
	if len(got) != 2 || app.Rejected != 2 || app.Stages[1].Rejected != 2 || app.Read != app.Rejected+app.Written {
		t.Fatalf("set aside %+v, and counted %+v", got, app)
	}
	for i, file := range []string{"a.txt", "b.txt"} {
		r := got[i]
		if r.Stage != "trap" || r.Source != c.path(file) || r.Position != 222 || !strings.Contains(r.Reason, "unreachable") ||
			!strings.HasSuffix(r.Record+string(r.RecordBase64), file) {
			t.Errorf("rejection %d is %+v", i, r)
		}
	}
	c.wantLogged(app.RejectedFile)
}

func TestALateRecordIsSetAsideWithItsBytesAndLine(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, nil)
	in := []record{{key: "a", t: 1_700_000_100}, {key: "a", t: 1_700_000_101}, {key: "a", t: 1_700_000_001}}
	c.append("in.jsonl", lines(in))
	c.deploy("h1", fmt.Sprintf("{name: app, source: {file: in.jsonl}, stages: [%s], sink: {file: out}}", sumByWindow(10, 10, 0)))
	app := c.awaitEnd("h1", "app")
	if late(app) != 1 || app.Written != 1 {
		t.Errorf("want 1 late and 1 written: %+v", app)
	}
	if got := rejections(c, app); len(got) != 1 || got[0].Record != in[2].String() || got[0].Position != 3 {
		t.Errorf("set aside %+v", got)
	}
	c.wantLogged("`lateness: 1m32s`")
}

// heldWriter takes nothing until it is released.
type heldWriter struct {
	release chan struct{}
	bytes   atomic.Int64
}

func (h *heldWriter) Write(p []byte) (int, error) {
	<-h.release
	h.bytes.Add(int64(len(p)))
	return len(p), nil
}

// A stage that turns each record into 12 MiB overfills the queue of a stalled sink.
func TestAFullHostRefusesBatchesAndNothingIsLost(t *testing.T) {
	t.Parallel()
	const records, copies, size = 12, 200, 60 << 10
	out := &heldWriter{release: make(chan struct{})}
	c := newCluster(t, 1, func(config *host.Config) {
		config.CPU, config.Outputs = 1, map[string]io.Writer{"out": out}
	})
	emitAgain := w.Call(w.Emit, w.Get(w.Record), w.I32(size+abi.RecordOverhead))
	c.append("fan.wasm", string(w.Operator{OnRecord: w.Repeat(copies-1, emitAgain)}.Bytes()))
	c.append("in.txt", strings.Repeat(strings.Repeat("x", size)+"\n", records))
	c.deploy("h1", "{name: app, source: {file: in.txt}, stages: [{module: fan.wasm}], sink: {stream: out}}")
	c.await("h1", "app", "a batch refused", func(a status.App) bool { return a.Refused > 0 })
	close(out.release)
	if app := c.awaitEnd("h1", "app"); app.Stages[0].In != records || out.bytes.Load() != records*copies*(size+1) {
		t.Errorf("%d bytes came out: %+v", out.bytes.Load(), app)
	}
}

func TestAStalledSinkHoldsTheSourceBack(t *testing.T) {
	t.Parallel()
	in, feed := io.Pipe()
	out := &heldWriter{release: make(chan struct{})}
	c := newCluster(t, 1, func(config *host.Config) {
		config.Inputs, config.Outputs = map[string]io.Reader{"in": in}, map[string]io.Writer{"out": out}
	})
	c.deploy("h1", "{name: app, source: {stream: in, format: lines}, sink: {stream: out}}")
	const lineSize, total = 1000, 40_000
	var written atomic.Int64
	go func() {
		defer feed.Close()
		block := []byte(strings.Repeat(strings.Repeat("x", lineSize-1)+"\n", 100))
		for written.Load() < total {
			if _, err := feed.Write(block); err != nil {
				return
			}
			written.Add(100)
		}
	}()
	stalled := c.await("h1", "app", "the rate fall to nothing", func(a status.App) bool { return a.Read > 0 && a.Rate < 1 })
	if written.Load() > total/4 || stalled.Held != stalled.Read {
		t.Errorf("with the sink stalled, %d of %d records were taken in: %+v", written.Load(), total, stalled)
	}
	close(out.release)
	if app := c.awaitEnd("h1", "app"); app.Written != total || out.bytes.Load() != total*lineSize {
		t.Errorf("%d bytes came out: %+v", out.bytes.Load(), app)
	}
}
