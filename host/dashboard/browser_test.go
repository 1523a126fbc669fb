package dashboard_test

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weir/weir/host/internal/testwait"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/internal/browsertest"
)

type browser struct {
	browsertest.Tab
	t *testing.T
}

func (b browser) count(selector string) int64 {
	b.t.Helper()
	n, err := strconv.ParseInt(strings.ReplaceAll(b.Text(selector), ",", ""), 10, 64)
	check(b.t, err)
	return n
}

const markup = `<img src="icon.svg" onload="document.title='ran'"><b id="made">bold</b>`

func TestThePageThroughABurstAnOverloadAndAnOutage(t *testing.T) {
	t.Parallel()
	chromium := browsertest.Find(t)
	alerts, ranking := startFeed(t, 50), startFeed(t, 50)
	c := startCluster(t, map[string]io.Reader{"one": alerts, "two": ranking})
	server := c.serve(c.Hosts[0])
	b := browser{browsertest.Open(t, chromium), t}
	b.Visit(server.Link())
	b.AwaitText("#findings", "No application is deployed")

	c.deploy(`{name: alerts, source: {stream: one, format: jsonl}, stages: [{service: spin, config: {rounds: 500}, hosts: [h1, h2]}], sink: {stream: one}}`)
	c.deploy(`{name: ranking, source: {stream: two, format: jsonl}, stages: [{service: spin, config: {rounds: 500}, hosts: [h2, h3]}],
  sink: {stream: two}, shed: {latency: 1s}}`)
	b.AwaitText("#findings", "Nothing is in trouble")
	b.AwaitText("#region", "inside")

	testwait.Until(t, "a measured cost", func() bool { return c.app("ranking").Stages[0].In > 100 })
	capacity := int64(3 * c.report().Hosts[0].CPU / c.app("ranking").Stages[0].CPU)
	began := time.Now()
	alerts.perSecond.Store(max(500, capacity/4))
	testwait.Until(t, "the burst's re-plan on the page", func() bool {
		plan, shown := c.report().Plan, b.Text("#replans")
		return plan != nil && slices.ContainsFunc(plan.Replans, func(r status.Replan) bool { return r.Time.After(began) && strings.Contains(shown, r.Cause) })
	})

	alerts.perSecond.Store(50)
	ranking.perSecond.Store(5 * capacity)
	b.AwaitText("#findings", "ranking is shedding")
	b.AwaitText("#findings", "to hold its latency at 1\u00a0s")
	b.AwaitText("#region", "outside")
	b.Do(chromedp.Focus(chromedp.CSS(`#apps [tabindex="0"]`)), chromedp.KeyEvent(kb.Home))
	b.AwaitText("#summary h2", "ranking")
	b.AwaitText("figcaption", "1\u00a0s target")
	testwait.Until(t, "shed records on the page", func() bool { return b.count(`[data-count="shed"]`) > 0 })
	if focus := b.Eval("document.activeElement.hash"); focus != "#ranking" {
		t.Errorf("after updates the focus is on %q", focus)
	}

	ranking.perSecond.Store(50)
	checkMarkupStaysText(b, ranking.w)
	check(t, ranking.w.Close())
	b.AwaitText("#summary h2", "done")
	checkNumbers(b, server.URL())
	b.AwaitText("#costs", "spin")
	b.AwaitText("#log", "re-planned")
	if faults := b.Eval("faults"); faults != "" {
		t.Errorf("the page had faults: %s", faults)
	}

	b.Do(chromedp.Navigate(server.URL() + "#ranking"))
	b.AwaitText("#rejected", "open the link")
	b.AwaitText("#log", "open the link")

	c.loseQuorum()
	b.AwaitText("#findings", "h2 and h3 are down")
	b.AwaitText("#findings", "There is no leader")
	check(t, server.Close())
	b.AwaitText("#findings", "The connection is lost")
}

func checkMarkupStaysText(b browser, source io.Writer) {
	b.t.Helper()
	_, err := fmt.Fprintln(source, markup)
	check(b.t, err)
	b.AwaitText("#rejected pre", markup)
	if made := b.Eval(`document.querySelectorAll("#rejected img, #made").length`); made != "0" || b.Eval("document.title") == "ran" {
		b.t.Errorf("a record became %s elements", made)
	}
}

// checkNumbers compares the page with the status JSON, for an application that has ended.
func checkNumbers(b browser, url string) {
	b.t.Helper()
	var report status.Report
	_, body := get(b.t, url+"api/status")
	check(b.t, json.Unmarshal([]byte(body), &report))
	app, _ := report.App("ranking")
	for selector, want := range map[string]int64{
		`[data-count="read"]`: app.Read, `[data-count="written"]`: app.Written, `[data-count="shed"]`: app.Shed, `[data-count="rejected"]`: 1,
		`[data-step="in"]`: app.Stages[0].In, `[data-step="out"]`: app.Stages[0].Out,
	} {
		if got := b.count(selector); got != want || want == 0 {
			b.t.Errorf("%s shows %d, and the status says %d", selector, got, want)
		}
	}
	for host, records := range app.Stages[0].Hosts {
		shown := b.Eval(fmt.Sprintf(`document.querySelector('#tree .box:nth-child(2) [title^="%s "]')?.style.getPropertyValue("--share") ?? 0`, host))
		if share, _ := strconv.ParseFloat(shown, 64); share != float64(records)/float64(app.Stages[0].In) {
			b.t.Errorf("%s took %d of %d records, and its share shows as %s", host, records, app.Stages[0].In, shown)
		}
	}
}
