package cli

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/tools/internal/sizing"
	"github.com/weir/weir/tools/internal/weirtest"
)

const sizingCosts = `name,host,cpu,selectivity,bytes,bytes_in,cpu_base,cpu_per_byte,fit,stateful,keyed,cpu_home,cpu_local
dear,,0.01,1,100,100,0.005,0.00005,1,false,,0,0
dear-2,,0.002,1,100,100,0.002,0,0,false,,0,0
cheap,,1e-8,1,100,100,1e-8,0,0,false,,0,0
count,,0.001,0.01,20,100,0.001,0,0,TRUE,,0,0
tally,,0.01,1,20,100,0.01,0,0,true,true,0.001,0
fold,,0.001,0.01,20,100,0.001,0,0,true,,0,0.0005
mixed,fast,0.001,1,0,0,0,0,0,false,,0,0
mixed,slow,0.004,1,0,0,0,0,0,false,,0,0
`

// sizingFiles returns the arguments that plan an application of these stages.
func sizingFiles(t *testing.T, stages string) []string {
	dir := t.TempDir()
	app, costs := filepath.Join(dir, "app.yaml"), filepath.Join(dir, "costs.csv")
	weirtest.Check(t, os.WriteFile(app, []byte("name: a\nsource: {file: in.jsonl}\nsink: {file: out.jsonl}\nstages: "+stages), 0o600))
	weirtest.Check(t, os.WriteFile(costs, []byte(sizingCosts), 0o600))
	return []string{app, "--costs", costs}
}

func TestPlanSaysHowManyHostsAnApplicationTakes(t *testing.T) {
	for _, c := range []struct {
		stages, flags string
		hosts         int // 0 for none
		limit         string
		maxRate       float64 // 0 if it depends on hops
	}{
		{"[{module: dear.wasm}]", "--rate 50", 1, "ingress", 0},
		{"[{module: dear.wasm}]", "--rate 950", 10, "ingress", 0},
		{"[{module: dear.wasm}]", "--rate 950 --host-cpu 4", 3, "ingress", 0},
		{"[{module: dear.wasm}]", "--rate 100 --bytes 1000", 6, "ingress", 0},
		{"[{module: dear.wasm}, {service: dear}]", "--rate 950", 12, "ingress", 0},
		{"[{module: dear.wasm, hosts: [a, b]}]", "--rate 150", 2, "dear", 200},
		{"[{module: dear.wasm, hosts: [a, b]}]", "--rate 250", 0, "dear", 200},
		{"[{service: cheap}]", "--rate 1e9", 0, "ingress", 0},
		{"[{service: count}]", "--rate 400 --host-cpu 0.5", 1, "count", 500},
		{"[{service: count}]", "--rate 1500 --host-cpu 8", 0, "count", 1000},
		{"[{service: fold}]", "--rate 1500", 1, "fold", 2000},
		{"[{service: tally}]", "--rate 350", 4, "tally", 0},
		{"[{service: tally}]", "--rate 350 --host-cpu 8", 4, "tally", 1000},
		{"[{service: tally}]", "--rate 50 --state 4e8", 6, "tally", 0},
		{"[{service: tally, hosts: [a, b]}]", "--rate 50 --state 4e8", 0, "the memory of tally", 0},
	} {
		got := planJSON[sizing.Answer](t, "", append(sizingFiles(t, c.stages), strings.Fields(c.flags)...)...)
		hosts := 0
		if got.HostsNeeded != nil {
			hosts = *got.HostsNeeded
		}
		if hosts != c.hosts || got.Limit != c.limit || c.maxRate > 0 && math.Abs(got.MaxRate/c.maxRate-1) > 0.02 {
			t.Errorf("%s %s: %d hosts, and %+v", c.stages, c.flags, hosts, got)
		}
	}
}

func TestPlanOfAnApplicationExplainsItself(t *testing.T) {
	for _, c := range []struct{ stages, flags, want string }{
		{"[{service: dear}]", "--rate 950", "950 records a second take 10 hosts of 1 core."},
		{"[{service: count}]", "--rate 5000", "The limit is count"},
		{"[{service: count}]", "--rate 5 --bytes 900", "warning: count: the table does not tell"},
		{"[{service: other}]", "--rate 1", `no cost for stage "other"`},
		{"[{service: dear}]", "", "--rate"},
		{"[{service: dear}]", "--rate NaN", "--rate must be above 0"},
		{"[{service: dear}]", "--rate 1 --host-cpu 0", "--host-cpu must be above 0"},
		{"[{service: dear}]", "--rates a=1", "--rates is for a scenario"},
	} {
		_, out, errs := planCall(t, "", append(append([]string{"plan"}, sizingFiles(t, c.stages)...), strings.Fields(c.flags)...)...)
		if !strings.Contains(out+errs, c.want) {
			t.Errorf("%s %s: %q is not in\n%s%s", c.stages, c.flags, c.want, out, errs)
		}
	}
}

func TestAScenarioTakesItsCostsFromATable(t *testing.T) {
	costs := sizingFiles(t, "[]")[2]
	for app, want := range map[string]float64{
		"stages: [dear]": 200, "stages: [dear], bytes: 300": 100, "stages: [count]": 1000,
	} {
		text := "{hosts: [{name: a, cpu: 1}, {name: b, cpu: 1}], services: [{name: dear, cpu: 1}], apps: [{name: x, rate: 1, " + app + "}]}"
		if got := planJSON[planAnswer](t, text, "-", "--costs", costs).Apps[0].MaxRate; math.Abs(got-want) > 1e-3 {
			t.Errorf("%s: the limit is %v, want %v", app, got, want)
		}
	}
	const unequal = "{hosts: [{name: fast, cpu: 1}, {name: slow, cpu: 1}], apps: [{name: x, rate: 1, stages: [mixed]}]}"
	if got := planJSON[planAnswer](t, unequal, "-", "--costs", costs).Apps[0].MaxRate; math.Abs(got-1250) > 1e-3 {
		t.Errorf("on hosts that were measured, the limit is %v", got)
	}
}
