package main

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/weirtest"
)

func recordsOfKeys(records, keys int) string {
	var lines strings.Builder
	random := rand.New(rand.NewPCG(1, 1))
	for i := range records {
		fmt.Fprintf(&lines, "{\"n\":%d,\"k\":%d,\"t\":%d}\n", i, random.IntN(keys), 1_700_000_000_000+5*i)
	}
	return lines.String()
}

// The stage needs more than one host lends, so its slots move whenever they are all at home. A slow link makes that last.
func TestHostsThatAreKilledWhileSlotsMoveChangeNoOutput(t *testing.T) {
	t.Parallel()
	c := weirtest.NewCluster(t, 3, "--cpu", "0.04", "--net", "400KB")
	source := filepath.Join(weirtest.Root(t), "tools", "internal", "experiment", "burst", "ballast")
	if built := weirtest.Run(t, c.Dir, "build", source, "-o", "ballast.wasm"); built.Status != 0 {
		t.Fatal(built.Stderr)
	}
	c.Append("in.jsonl", recordsOfKeys(40_000, 200))
	const app = "{name: %s, source: {file: in.jsonl%s}, sink: {file: %[1]s.out}, " +
		"stages: [{module: ballast.wasm, key: k, time: t, config: {audit: true, bytes: 4000, rounds: %[3]d}}]}"
	c.Append("alone.yaml", fmt.Sprintf(app, "alone", "", 0))
	c.Append("app.yaml", fmt.Sprintf(app, "app", ", pace: 200", 10_000))
	c.Run("h1", "deploy", "app.yaml")

	await := func(what string, met func(status.App, status.Keyed) bool) status.App {
		return c.Await("h1", "app", what, func(a status.App) bool {
			return len(a.Stages) > 0 && a.Stages[0].Keyed != nil && met(a, *a.Stages[0].Keyed)
		})
	}
	restart := func(host string) {
		c.Hosts[host].Kill()
		c.StartHost(host)
	}
	// other returns a host but the home that has some of something.
	other := func(has func(host string) bool) string {
		for _, host := range []string{"h2", "h3"} {
			if has(host) {
				return host
			}
		}
		return ""
	}
	target := func(a status.App, k status.Keyed) string {
		return other(func(host string) bool { return k.Moving > 0 && a.Stages[0].Shares[host] > 0 })
	}
	holder := func(k status.Keyed) string { return other(func(host string) bool { return k.Slots[host] > 0 }) }

	// A move may begin and end between two looks. Sending the slots home brings on another.
	moveAgain := func(k status.Keyed) {
		if host := holder(k); host != "" && k.Moving == 0 {
			c.Run("h1", "drain", host)
			await("the slots to have left", func(_ status.App, k status.Keyed) bool { return k.Slots[host] == 0 })
			c.Run("h1", "drain", host, "--undo")
		}
	}

	seen := await("a move", func(a status.App, k status.Keyed) bool {
		moveAgain(k)
		return target(a, k) != ""
	})
	restart(target(seen, *seen.Stages[0].Keyed))
	seen = await("slots on another host", func(_ status.App, k status.Keyed) bool { return holder(k) != "" })
	restart(holder(*seen.Stages[0].Keyed))
	await("a move after the recovery", func(a status.App, k status.Keyed) bool {
		if a.Recoveries > 0 {
			moveAgain(k)
		}
		return a.Recoveries > 0 && k.Moving > 0
	})
	restart("h1")
	seen = await("slots on another host again", func(_ status.App, k status.Keyed) bool { return holder(k) != "" })
	drained := holder(*seen.Stages[0].Keyed)
	c.Run("h1", "drain", drained)
	seen = await("the slots to have left", func(_ status.App, k status.Keyed) bool { return k.Slots[drained] == 0 })
	last := await("more output", func(a status.App, _ status.Keyed) bool { return a.Written > seen.Written+200 })
	if last.Recoveries > seen.Recoveries {
		t.Errorf("the drain cost a recovery: %+v", last)
	}

	got := c.Read("app.out")
	if alone := weirtest.Run(t, c.Dir, "run", "alone.yaml"); alone.Status != 0 {
		t.Fatal(alone.Stderr)
	}
	if lines := strings.Count(got, "\n"); int64(lines) < last.Written || !strings.HasPrefix(c.Read("alone.out"), got) {
		t.Errorf("the %d lines of output are not the first of one host's", lines)
	}
}
