package health

import (
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/host/status"
)

const (
	source, cheap, dear, sink = 0, 1, 2, 3
	ms, s                     = time.Millisecond, time.Second
)

// calm is a flow that keeps up.
func calm() Facts {
	return Facts{Records: 1000, Usual: 5 * ms, Fastest: ms, Lag: 5 * ms, Undelivered: 5 * ms, Parts: []Part{
		{Name: "source in", Hosts: []string{"a"}, In: 1000, Pressure: 0.01},
		{Name: "stage cheap", Hosts: []string{"a"}, In: 1000, Pressure: 0.02},
		{Name: "stage dear", Hosts: []string{"b", "c"}, In: 50, Pressure: 0.3},
		{Name: "sink out", Hosts: []string{"a"}, Sink: true, In: 50, Write: ms, Transit: 2 * ms},
	}}
}

func hang(f *Facts, part int, time time.Duration, fault string) {
	f.Undelivered = time
	f.Lag = time
	f.Parts[part].Busy = time
	f.Parts[part].BusyHost = "h"
	f.Parts[part].Fault = fault
}

func TestVerdicts(t *testing.T) {
	window := func(held, silent time.Duration) func(*Facts) {
		return func(f *Facts) {
			f.Parts[dear].Window = &Window{Due: time.Unix(60, 0), Input: "b.jsonl", Held: held, Silent: silent}
		}
	}
	for name, c := range map[string]struct {
		change func(*Facts)
		health status.Health
		cause  string
	}{
		"calm":               {func(*Facts) {}, status.Healthy, ""},
		"idle":               {func(f *Facts) { *f = Facts{Parts: []Part{{}, {Sink: true}}} }, status.Healthy, ""},
		"done with rejects":  {func(f *Facts) { f.Done = true; f.Parts[cheap].SetAside = 999 }, status.Healthy, ""},
		"failed":             {func(f *Facts) { f.Failure = "stage x: trap\nstack" }, status.Broken, "stage x: trap"},
		"paused":             {func(f *Facts) { f.Paused = true; f.HeldBack = 1; f.Outages = []Lasting{{"source in: refused", 9 * s}} }, status.Paused, "weir resume"},
		"a blip of a source": {func(f *Facts) { f.Outages = []Lasting{{"source in: reset", s}} }, status.Healthy, ""},
		"a dead source":      {func(f *Facts) { f.Outages = []Lasting{{"source in: refused", 3 * s}} }, status.Stalled, "source in: refused"},
		"a sink, at first":   {func(f *Facts) { hang(f, sink, 4*s, "refused") }, status.Behind, "sink out on h: refused"},
		"a dead sink":        {func(f *Facts) { hang(f, sink, 10*s, "refused"); f.Usual = 9 * s }, status.Stalled, "sink out on h: refused"},
		"a sink that hangs":  {func(f *Facts) { hang(f, sink, 10*s, "") }, status.Stalled, "sink out on h, which takes nothing"},
		"a sink that crawls": {func(f *Facts) { hang(f, sink, 40*s, ""); f.Parts[sink].Crawls = true }, status.Behind, "sink out on a is slow"},
		"a stuck stage":      {func(f *Facts) { hang(f, cheap, 10*s, "") }, status.Stalled, "stage cheap on h, which is stuck"},
		"starved":            {func(f *Facts) { hang(f, cheap, 10*s, ""); f.Parts[dear].StarvedOn = "c" }, status.Stalled, "stage dear on c, where other applications"},
		"slow as usual":      {func(f *Facts) { hang(f, dear, 14*s, ""); f.Usual = 3 * s; f.Lag = 0 }, status.Healthy, ""},
		"a lost batch":       {func(f *Facts) { f.Undelivered = 11 * s; f.Parts[sink].Owes = true }, status.Stalled, "to reach sink out on a"},
		"no host":            {func(f *Facts) { f.Lacks = Lasting{"a host that can run x", 10 * s} }, status.Stalled, "a host that can run x"},
		"a dead sink sheds nothing to a target": {func(f *Facts) {
			hang(f, sink, 3*s, "refused")
			f.Lag = 0
			f.Shedding = true
		}, status.Behind, "sink out on h: refused"},
		"a CPU hog":   {func(f *Facts) { f.Lag = 3 * s }, status.Behind, "stage dear needs more CPU than it gets on b and c"},
		"a full pipe": {func(f *Facts) { f.HeldBack = 0.9 }, status.Behind, "stage dear"},
		"missing":     {func(f *Facts) { f.Missing = true }, status.Behind, "stage dear"},
		"a hot key":   {func(f *Facts) { f.Lag = 3 * s; f.Parts[dear].HotShare = 0.8 }, status.Behind, "one key has 80%"},
		"a slow sink": {func(f *Facts) { f.Lag = 3 * s; f.Parts[sink].Write = s / 2; f.Parts[sink].Transit = s }, status.Behind, "sink out on a is slow"},
		"a slow sink behind a full stage": {func(f *Facts) {
			f.Lag = 3 * s
			f.Parts[sink].Write = 200 * ms
			f.Parts[dear].Pressure = 0.95
		}, status.Behind, "stage dear"},
		"a slow sink that keeps up": {func(f *Facts) { f.Lag = 4 * s; f.Fastest = 2 * s }, status.Healthy, ""},
		"within its target":         {func(f *Facts) { f.Lag = 5 * s; f.Target = 5 * s; f.Shedding = true }, status.Shedding, "stage dear"},
		"short of bandwidth":        {func(f *Facts) { f.Shedding = true; f.Rationed = true }, status.Shedding, "bandwidth"},
		"protected":                 {func(f *Facts) { f.Shedding = true; f.Protected = true }, status.Shedding, "the protected records alone do not fit"},
		"a tenth set aside":         {func(f *Facts) { f.Parts[cheap].SetAside = 100 }, status.Healthy, ""},
		"over a tenth, in two places": {func(f *Facts) { f.Parts[source].SetAside = 60; f.Parts[cheap].SetAside = 41 },
			status.Rejecting, "source in set aside 60 of its latest 1000"},
		"a sink that refuses its few": {func(f *Facts) { f.Parts[sink].SetAside = 50 }, status.Rejecting, "sink out set aside 50"},
		"late": {func(f *Facts) { f.Parts[cheap].SetAside = 999; f.Parts[cheap].Late = 999 },
			status.Rejecting, "stage cheap found 999 of the latest 1000 records late"},
		"a silent input":      {window(10*s, 10*s), status.Stalled, "b.jsonl, which is silent, to reach the event time 1970-01-01T00:01:00Z"},
		"an input that lags":  {window(30*s, 0), status.Healthy, ""},
		"a window just ended": {window(s, 30*s), status.Healthy, ""},
	} {
		facts := calm()
		c.change(&facts)
		v := Judge(facts)
		if v.Health != c.health || !strings.Contains(v.Cause, c.cause) || (v.Cause == "") != (c.cause == "") || strings.Contains(v.Cause, "\n") {
			t.Errorf("%s: %s, %q; want %s, %q", name, v.Health, v.Cause, c.health, c.cause)
		}
		if v.Health == status.Stalled && v.Waiting == "" {
			t.Errorf("%s: stalled, and waiting for nothing", name)
		}
	}
}
