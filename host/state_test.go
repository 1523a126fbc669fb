package host_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/weir/weir/host"
	w "github.com/weir/weir/host/internal/sandbox/wasmtest"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/sdk/abi"
)

// hoarded is the size of a hoarder's state, which takes several chunks.
const hoarded = 6 << 20

// hoarder fills its memory with random bytes on a record that starts with "!". It follows
// each record with one that is the last word of those, made printable.
func hoarder() string {
	const at = 1 << 20
	fill := w.Join(w.I32(hoarded>>16+16), w.MemoryGrow, w.Drop, w.Call(w.Random, w.I32(at), w.I32(hoarded)), w.Drop)
	word := w.Join(w.Load(w.I32(at+hoarded-4), 0), w.I32(0x0f0f0f0f), w.Code{0x71}, w.I32(0x61616161), w.Add)
	return string(w.Operator{Stateful: true, OnPoison: fill, OnRecord: w.If(w.Join(w.I32(1), w.GetGlobal(w.Seen), w.Less), w.EmitValue(word))}.Bytes())
}

func (c *cluster) sentBy(name string) (sent int64) {
	c.Helper()
	c.awaitReport("h1", "the traffic of "+name, func(r status.Report) bool {
		for _, h := range r.Hosts {
			if h.Name == name {
				sent = h.Sent
			}
		}
		return sent > 0
	})
	return sent
}

func (c *cluster) checkpointSize() int64 {
	c.Helper()
	info, err := os.Stat(c.glob("h1/flows/*/checkpoint")[0])
	c.must(err)
	return info.Size()
}

func TestASlowSnapshotHoldsUpNoRecordAndTravelsOnce(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, func(config *host.Config) { config.Net = hoarded / 4 })
	c.append("hoarder.wasm", hoarder())
	c.append("in.txt", "!\n")
	c.deploy("h1", "{name: app, source: {file: in.txt, follow: true}, stages: [{module: hoarder.wasm, hosts: h2}], sink: {file: out}}")
	fed, overtook := int64(1), 0
	feed := func() status.App {
		c.append("in.txt", "x\n")
		fed++
		return c.await("h1", "app", "a delivery", func(a status.App) bool { return a.Read == fed && a.Held == 0 })
	}
	for underWay := false; ; underWay = c.sentBy("h2") > hoarded/16 {
		if feed().Checkpointed > 0 {
			break
		}
		if underWay {
			overtook++
		}
	}
	if overtook == 0 {
		t.Error("no record was delivered while the snapshot was on its way")
	}

	first := c.checkpointSize()
	feed()
	c.await("h1", "app", "another checkpoint", func(a status.App) bool { return a.Checkpointed == fed })
	if more := c.checkpointSize() - first; first < hoarded || more > hoarded/100 {
		t.Errorf("the first checkpoint took %d bytes, and those after a small change %d", first, more)
	}
	if sent := c.sentBy("h2"); sent > hoarded*11/10 {
		t.Errorf("%d bytes were sent for a state of %d", sent, hoarded)
	}
}

func TestAHomeThatIsLostWhileItsSnapshotIsOnItsWayIsReplaced(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, func(config *host.Config) { config.Net = hoarded / 4 })
	c.append("hoarder.wasm", hoarder())
	c.append("in.txt", "!\nx\n")
	c.deploy("h1", "{name: app, source: {file: in.txt, follow: true}, stages: [{module: hoarder.wasm, hosts: h2}], sink: {file: out}}")
	for c.sentBy("h2") < hoarded/16 {
		c.await("h1", "app", "a delivery", func(a status.App) bool { return a.Written == 3 })
	}
	before := c.read("out")
	c.crash("h2")
	c.start("h2")
	c.append("in.txt", "x\n")
	c.await("h1", "app", "the next record", func(a status.App) bool { return a.Written == 5 })
	wantSame(t, "the output", c.read("out"), before+strings.TrimPrefix(before, "!\n"))
}

func TestHostsWithNoDataFolderHandStateOver(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, func(config *host.Config) { config.DataDir = "" })
	c.append("hoarder.wasm", hoarder())
	c.append("in.txt", "!\n")
	const app = "{name: app, source: {file: in.txt, follow: true}, stages: [%s{module: hoarder.wasm, hosts: [h2, h3]}], sink: {file: out}}"
	written := int64(1)
	feed := func() status.App {
		c.append("in.txt", "x\n")
		written += 2
		return c.await("h1", "app", "a delivery", func(a status.App) bool { return a.Written == written })
	}
	c.deploy("h1", fmt.Sprintf(app, ""))
	home := homeOf(feed())
	before := c.read("out")

	c.append("pass.wasm", string(w.Operator{}.Bytes()))
	c.deploy("h1", fmt.Sprintf(app, "{module: pass.wasm, hosts: h1}, "))
	if homeOf(feed()) != home || c.sentBy("h1") > hoarded/2 {
		t.Errorf("a change moved the state, or sent it back to its home: %d bytes", c.sentBy("h1"))
	}
	_, err := c.via("h1").Drain(t.Context(), home)
	c.must(err)
	if homeOf(feed()) == home {
		t.Error("the drain did not move the state")
	}
	wantSame(t, "the output", c.read("out"), before+strings.Repeat(strings.TrimPrefix(before, "!\n"), 2))
}

// The quiet records make batches large, so that one takes all the others.
func TestALargeOutputAfterQuietRecordsCrossesHosts(t *testing.T) {
	t.Parallel()
	const quiet, loud, copies, size = 20_000, 80, 10, 60 << 10
	out := &heldWriter{release: make(chan struct{})}
	close(out.release)
	c := newCluster(t, 2, func(config *host.Config) {
		config.CPU = 1
		config.Outputs = map[string]io.Writer{"out": out}
	})
	emit := w.Join(w.Store(w.I32(0), 0, w.I32(size)), w.Call(w.Emit, w.I32(0), w.I32(size+abi.RecordOverhead)))
	c.append("fan.wasm", string(w.Operator{OnPoison: w.Repeat(copies, emit)}.Bytes()))
	c.append("in.txt", strings.Repeat("quiet\n", quiet)+strings.Repeat("!\n", loud))
	c.deploy("h1", "{name: app, source: {file: in.txt}, stages: [{module: fan.wasm, hosts: h2}], sink: {stream: out}}")
	if app := c.awaitEnd("h1", "app"); app.Written != quiet+loud+loud*copies || out.bytes.Load() != 6*quiet+2*loud+loud*copies*(size+1) {
		t.Errorf("%d bytes came out: %+v", out.bytes.Load(), app)
	}
}
