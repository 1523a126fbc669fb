package main

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/weir/weir/host"
)

// allocations counts the host's, which takes running it in this process. That raises the peak
// memory of every process started later, so this is the last workload.
func (b *bench) allocations() error {
	input, err := b.input(readings, b.records, false)
	if err != nil {
		return err
	}
	local, err := host.StartLocal(b.ctx, 2, nil)
	if err != nil {
		return err
	}
	for _, job := range []struct{ name, stages, sinkHost string }{
		{"filter", `{service: filter, hosts: h1, config: {where: value > 900}}`, "h1"},
		{"hop", "", "h2"},
	} {
		// The first run warms up. The third less the second leaves out what it takes to start.
		var counts [3]float64
		for i := 0; i < len(counts) && err == nil; i++ {
			counts[i], err = b.countAllocations(local, fmt.Sprint(job.name, i), fmt.Sprintf(
				`{source: {file: %q, repeat: %d, host: h1}, stages: [%s], sink: {file: %q, host: %s}}`,
				b.path(input), max(1, i), job.stages, b.path(fmt.Sprint("allocations-", job.name, ".jsonl")), job.sinkHost))
		}
		if err == nil {
			b.note("allocations: for 1,000 records, "+job.name, 1000*(counts[2]-counts[1])/float64(b.records))
		}
	}
	return errors.Join(err, local.Close())
}

func (b *bench) countAllocations(local *host.Local, name, text string) (float64, error) {
	app, err := host.ParseApplication(name+".yaml", []byte(text))
	if err != nil {
		return 0, err
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if _, err := local.Deploy(b.ctx, app, host.DeployOptions{}); err != nil {
		return 0, err
	}
	if err := local.Wait(b.ctx, app.Name()); err != nil {
		return 0, err
	}
	runtime.ReadMemStats(&after)
	return float64(after.Mallocs - before.Mallocs), local.Remove(b.ctx, app.Name(), false)
}
