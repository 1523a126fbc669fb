package host_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/internal/testwait"
	"github.com/weir/weir/host/status"
)

func TestAnOverloadIsSpreadWithinOffersAndNamesItsBottleneck(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, func(config *host.Config) {
		switch config.CPU = 0.05; config.Name {
		case "h2":
			config.CPU, config.Net = 0.25, 20_000
		case "h3":
			config.Services = []string{"filter"}
		}
	})
	c.append("in.jsonl", strings.Repeat(`{"pad":"`+strings.Repeat("x", 1000)+`"}`+"\n", 100))
	c.deploy("h1", `
name: app
source: {file: in.jsonl, repeat: forever, pace: {steps: [{rate: 20, for: 1s}, {rate: 20000}]}}
stages: [{service: spin, config: {rounds: 5000, keep: 0}}]
sink: {file: out.jsonl}`)
	testwait.Until(t, "a warning", func() bool { return shortfallLine.MatchString(c.log.String()) })
	report := c.awaitReport("h1", "h2's network full", func(r status.Report) bool {
		return r.Plan != nil && strings.Contains(r.Plan.Bottleneck, "net in of h2") && r.Apps[0].Stages[0].Hosts["h2"] > 0
	})
	if hosts := report.Apps[0].Stages[0].Hosts; hosts["h3"] > 0 || report.Plan.Headroom >= 0 {
		t.Errorf("records ran on %v, with headroom %v", hosts, report.Plan.Headroom)
	}
	lines, err := c.via("h1").Logs(c.Context(), "app", time.Time{})
	c.must(err)
	if !slices.ContainsFunc(lines, func(line status.LogLine) bool { return replanLine.MatchString(line.Text) }) {
		t.Errorf("no re-plan is among %v", lines)
	}
}

var (
	shortfallLine = regexp.MustCompile(`does not fit: .* the bottleneck is (cpu|net)`)
	replanLine    = regexp.MustCompile(`^re-planned \(\w+\) in \d+ ms: \w`)
)
