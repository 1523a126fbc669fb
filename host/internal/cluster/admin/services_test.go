package admin

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/status"
)

func TestEqualHostsShowOneCostWhateverTheirBatchesAndPast(t *testing.T) {
	app := func(generation uint64, config string) *deployment.Deployment {
		return &deployment.Deployment{Generation: generation, Steps: []deployment.Step{{Service: "mine", Module: "m", Config: []byte(config)}}}
	}
	removed, cheap, dear := app(1, "cheap"), app(2, "cheap"), app(3, "dear")
	tables := map[string][]profiler.Entry{}
	run := func(host string, d *deployment.Deployment, records int, each time.Duration) {
		var table profiler.Table
		for range 50 {
			visit := message.Visit{In: records, Out: records, CPU: 40*time.Microsecond + time.Duration(records)*each}
			table.Add(profiler.UseOf(d, d.Steps[0]), visit, 20*records)
		}
		tables[host] = append(tables[host], table.Entries()...)
	}
	run("h1", cheap, 400, 10*time.Microsecond)
	run("h2", cheap, 2, 10*time.Microsecond)
	run("h3", cheap, 3, 10*time.Microsecond)
	run("h2", removed, 50, 90*time.Microsecond)
	run("h3", dear, 5, time.Millisecond)

	want := func(apps map[string]*deployment.Deployment, name string, cpu float64, hosts int, users ...string) {
		t.Helper()
		rows := costTable(&catalog.State{Apps: apps}, variants(apps, tables))
		row := rows[slices.IndexFunc(rows, func(s status.Service) bool { return s.Name == name })]
		if len(row.Hosts) != hosts || !slices.Equal(row.Apps, users) {
			t.Errorf("got %+v", row)
		}
		for host, cost := range row.Hosts {
			if math.Abs(cost.CPU/cpu-1) > 0.02 {
				t.Errorf("%s costs %v on %s, want %v", name, cost.CPU, host, cpu)
			}
		}
	}
	running := map[string]*deployment.Deployment{"a": cheap, "b": dear}
	want(running, "mine", 10e-6, 3, "a")
	want(running, "mine-2", 1e-3, 1, "b")
	want(nil, "mine", 1e-3, 1)
}
