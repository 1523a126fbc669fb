package host_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
)

const (
	// With lentCPU, a host carries some tens of records a second through costly.
	lentCPU, costly = 0.05, "{service: spin, config: {rounds: 10000}, hosts: [%s]}"
	// Rates are records a second: a trickle fits on any machine, and a flood on none.
	trickle, flood = 4, 400
	// stretch is the records over which shares are compared.
	stretch = 50
)

// tap is an endless stream whose rate the test sets.
type tap struct {
	rate, sent atomic.Int64
	closed     atomic.Bool
	owed       float64
	pending    []byte
}

func (t *tap) Read(p []byte) (int, error) {
	const every = 10 * time.Millisecond
	for len(t.pending) == 0 {
		if time.Sleep(every); t.closed.Load() {
			return 0, io.EOF
		}
		for t.owed += float64(t.rate.Load()) * every.Seconds(); t.owed >= 1; t.owed-- {
			t.pending = fmt.Appendf(t.pending, `{"id":%d,"pad":"%0200d"}`+"\n", t.sent.Add(1), 0)
		}
	}
	n := copy(p, t.pending)
	t.pending = t.pending[n:]
	return n, nil
}

// overload is a cluster whose applications enter at its last host, each from the tap of its name.
type overload struct {
	*cluster
	ingress string
	taps    map[string]*tap
}

func newOverload(t *testing.T, hosts int, method host.Shedding, net float64) overload {
	t.Helper()
	o := overload{ingress: fmt.Sprint("h", hosts), taps: map[string]*tap{"dear": {}, "cheap": {}, "lossless": {}}}
	inputs := map[string]io.Reader{}
	for name, tap := range o.taps {
		inputs[name] = tap
		t.Cleanup(func() { tap.closed.Store(true) })
	}
	o.cluster = newCluster(t, hosts, func(c *host.Config) { c.CPU, c.Net, c.Shedding, c.Inputs = lentCPU, net, method, inputs })
	return o
}

// start deploys an application. shed may be empty.
func (o overload) start(name, stages, shed string) {
	o.Helper()
	if shed != "" {
		shed = ", shed: {" + shed + "}"
	}
	o.deploy(o.ingress, fmt.Sprintf("{name: %s, source: {stream: %[1]s, format: jsonl}, stages: [%s], sink: {file: %[1]s.jsonl}%[3]s}", name, stages, shed))
}

// run is start, and waits for a trickle to come through.
func (o overload) run(name, stages, shed string) {
	o.Helper()
	o.start(name, stages, shed)
	o.offer(name, trickle)
	o.await(o.ingress, name, "a measured stage", func(a status.App) bool { return len(a.Stages) > 0 && a.Stages[0].In > 0 })
}

func (o overload) offer(name string, rate int64) { o.taps[name].rate.Store(rate) }

// rateFor returns the rate at which an application's first stage fills so many hosts.
func (o overload) rateFor(name string, hosts float64) int64 {
	o.Helper()
	app := o.await(o.ingress, name, "a cost", func(a status.App) bool { return a.Stages[0].In >= trickle })
	return int64(hosts * lentCPU / app.Stages[0].CPU)
}

// awaitShares waits for a stretch of dear's records during which cheap writes some, and up to most times as many.
func (o overload) awaitShares(most float64) {
	o.Helper()
	const least = 0.01
	var dearWas, cheapWas status.App
	o.awaitReport(o.ingress, fmt.Sprintf("cheap writing %v to %v times what dear does", least, most), func(r status.Report) bool {
		dear, _ := r.App("dear")
		cheap, _ := r.App("cheap")
		if dearWas.Shedding && dear.Written-dearWas.Written < stretch {
			return false
		}
		ratio := float64(cheap.Written-cheapWas.Written) / float64(dear.Written-dearWas.Written)
		both := dearWas.Shedding && cheapWas.Shedding
		dearWas, cheapWas = dear, cheap
		return both && ratio >= least && ratio <= most
	})
}

// end closes a tap and checks that every record is accounted for.
func (o overload) end(name string) status.App {
	o.Helper()
	o.taps[name].closed.Store(true)
	app := o.await(o.ingress, name, "every record settled", func(a status.App) bool {
		return a.Read == o.taps[name].sent.Load() && a.Held == 0 && a.State == status.Done
	})
	if lines := int64(strings.Count(o.read(name+".jsonl"), "\n")); app.Read != app.Shed+app.Written || lines != app.Written {
		o.Errorf("%s read %d, shed %d and wrote %d, and its file has %d lines", name, app.Read, app.Shed, app.Written, lines)
	}
	return app
}

// wantLosslessKeepsUp waits for all that the lossless application has been offered, while the floods go on.
func (o overload) wantLosslessKeepsUp() {
	o.Helper()
	o.await(o.ingress, "lossless", "no backlog", func(a status.App) bool { return o.taps["lossless"].sent.Load()-a.Written <= trickle/2 })
	if app := o.end("lossless"); app.Shed != 0 {
		o.Errorf("a lossless application shed %d records", app.Shed)
	}
}

// The scenarios mostly wait, so they all run at once. No other test runs beside them, since one that compiles would starve their timers.
func TestShedding(t *testing.T) {
	both := []host.Shedding{host.Solver, host.FIT}
	var running sync.WaitGroup
	for name, c := range map[string]struct {
		hosts    int
		net      float64
		methods  []host.Shedding
		scenario func(overload)
	}{
		"lossless first, then weights, then calm":      {1, 0, both, losslessFirstThenWeightsThenCalm},
		"a newcomer to an overload gets its share":     {1, 0, both[:1], newcomerGetsItsShare},
		"the solver routes an overload":                {2, 0, both[1:], solverRoutesTheOverload},
		"shares outlive the leader":                    {3, 0, both[:1], sharesOutliveTheLeader},
		"an overload begins with no leader":            {3, 0, both[1:], overloadBeginsWithNoLeader},
		"shares hold when bandwidth is short":          {2, 20_000, both, sharesOfBandwidth},
		"a burst that other hosts can carry is kept":   {4, 0, both, burstIsRerouted},
		"a target out of reach is told and not chased": {1, 0, both[:1], targetOutOfReach},
		"a count stands for the records shed":          {2, 0, both[:1], countStandsForTheShed},
		"protected records and rare keys are kept":     {2, 0, both[:1], valuedRecordsAreKept},
	} {
		for _, method := range c.methods {
			running.Go(func() {
				t.Run(name+"/"+string(method), func(t *testing.T) { c.scenario(newOverload(t, c.hosts, method, c.net)) })
			})
		}
	}
	running.Wait()
}

func losslessFirstThenWeightsThenCalm(o overload) {
	o.run("lossless", fmt.Sprintf(costly, o.ingress), "")
	o.runRivals()
	o.offer("dear", flood)
	o.offer("cheap", flood)
	o.awaitShares(0.4)
	o.wantLosslessKeepsUp()

	o.offer("dear", trickle)
	o.offer("cheap", trickle)
	for _, name := range []string{"dear", "cheap"} {
		var was status.App
		o.await(o.ingress, name, "records passing with none shed", func(a status.App) bool {
			if a.Shedding || a.Shed != was.Shed {
				was = a
			}
			return a.Written-was.Written >= trickle
		})
		o.end(name)
	}
	o.wantLogged("overloaded: shedding records at random", "the overload is over")
}

// The newcomer's window fills before it has a share, so no batch can carry the news.
func newcomerGetsItsShare(o overload) {
	stage := fmt.Sprintf(costly, "h1")
	o.run("cheap", stage, "latency: 500ms")
	o.offer("cheap", flood)
	o.await("h1", "cheap", "shedding", func(a status.App) bool { return a.Shed > 0 })
	o.offer("dear", flood)
	o.start("dear", "{service: spin, config: {rounds: 30000}}", "latency: 200ms, weight: 50")
	o.awaitShares(1)
}

// The routes with the most headroom do not allow for lossless applications coming first.
func solverRoutesTheOverload(o overload) {
	o.run("dear", fmt.Sprintf(costly, "h1, h2"), "latency: 500ms")
	o.offer("dear", flood)
	o.awaitReport(o.ingress, "the solver's routes", func(r status.Report) bool {
		return r.Plan != nil && r.Plan.Replans[len(r.Plan.Replans)-1].Method == "solver"
	})
}

// loseLeader leaves the ingress alone, with no quorum.
func (o overload) loseLeader() {
	o.Helper()
	o.crash("h1")
	o.crash("h2")
	o.awaitReport(o.ingress, "no plan", func(r status.Report) bool { return r.Plan == nil })
}

func (o overload) runRivals() {
	o.Helper()
	stage := fmt.Sprintf(costly, o.ingress)
	o.run("dear", stage, "latency: 500ms, weight: 5")
	o.run("cheap", stage, "latency: 500ms")
}

func sharesOutliveTheLeader(o overload) {
	o.runRivals()
	o.offer("dear", flood)
	o.offer("cheap", flood)
	o.awaitShares(0.4)
	o.loseLeader()
	o.awaitShares(0.4)
}

func overloadBeginsWithNoLeader(o overload) {
	o.runRivals()
	o.loseLeader()
	o.offer("dear", flood)
	o.offer("cheap", flood)
	o.awaitShares(0.4)
}

func sharesOfBandwidth(o overload) {
	const stage = "{service: spin, config: {rounds: 1}, hosts: [h1]}"
	o.run("lossless", stage, "")
	o.run("dear", stage, "latency: 500ms, weight: 5")
	o.run("cheap", stage, "latency: 2s")
	o.offer("dear", flood)
	o.offer("cheap", flood)
	o.awaitShares(0.25)
	o.wantLosslessKeepsUp()
}

func burstIsRerouted(o overload) {
	o.run("dear", fmt.Sprintf(costly, "h1, h2, h3, h4"), "latency: 3s")
	rate := o.rateFor("dear", 1.3)
	o.offer("dear", rate)
	o.await(o.ingress, "dear", "the burst spread", func(a status.App) bool { return a.Written > 3*rate && len(a.Stages[0].Hosts) > 1 })
	if app := o.end("dear"); app.Shed != 0 {
		o.Errorf("%d of %d records were shed", app.Shed, app.Read)
	}
}

func targetOutOfReach(o overload) {
	o.run("dear", "{service: spin, config: {rounds: 30000}}", "latency: 1ms")
	o.offer("dear", flood)
	was := o.await("h1", "dear", "the warning", func(status.App) bool {
		return strings.Contains(o.log.String(), "the latency target of 1ms cannot be met")
	})
	o.await("h1", "dear", "more output", func(a status.App) bool { return a.Shedding && a.Written > was.Written+20 })
	o.end("dear")
}

func countStandsForTheShed(o overload) {
	o.run("dear", fmt.Sprintf(costly, "h1")+", {service: aggregate, config: {values: {n: count(), mean: avg(id)}}}", "latency: 500ms")
	o.offer("dear", flood)
	o.await("h2", "dear", "shedding", func(a status.App) bool { return a.Shed > 3*flood })
	o.taps["dear"].closed.Store(true)
	app := o.awaitEnd("h2", "dear")
	var row struct {
		N, Mean, Kept float64
		Margin        float64 `json:"mean_margin"`
	}
	o.must(json.Unmarshal([]byte(o.read("dear.jsonl")), &row))
	read := float64(app.Read)
	if math.Abs(row.N-read) > 1 || math.Abs(row.Kept*read-float64(app.Read-app.Shed)) > 1 || math.Abs(row.Mean-read/2) > 4*row.Margin {
		o.Errorf("got %+v for %d records, of which %d were shed", row, app.Read, app.Shed)
	}
}

// Every 200th record is protected, and the one after it has a rare key.
func valuedRecordsAreKept(o overload) {
	const kind = "least(id % 200, 2)"
	stages := fmt.Sprintf(costly, "h1") + ", {service: select, config: {fields: {id: id, kind: '" + kind + "'}}}" +
		", {service: aggregate, config: {by: kind, values: {n: count()}}}"
	o.run("dear", stages, "latency: 500ms, protect: id % 200 == 0, by: '"+kind+"'")
	o.offer("dear", flood)
	o.await("h2", "dear", "shedding", func(a status.App) bool { return a.Shed > 3*flood })
	o.taps["dear"].closed.Store(true)
	app := o.awaitEnd("h2", "dear")
	var rows [3]struct{ N, Kept float64 }
	for i, line := range strings.SplitN(o.read("dear.jsonl"), "\n", len(rows)) {
		o.must(json.Unmarshal([]byte(line), &rows[i]))
	}
	alarms, rare, rest := rows[0], rows[1], rows[2]
	if alarms.N != float64(app.Read/200) || alarms.Kept != 1 || rare.Kept <= rest.Kept || rest.Kept == 1 {
		o.Errorf("got %+v for %d records", rows, app.Read)
	}
}
