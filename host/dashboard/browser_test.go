package dashboard_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weir/weir/host/internal/testwait"
	"github.com/weir/weir/host/status"
)

// browser is a tab of headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func findChromium(t *testing.T) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		t.Fatal("Chromium is not on the PATH")
	}
	t.Skip("Chromium is not on the PATH")
	return ""
}

// openBrowser has a new profile, and its sandbox unless it runs as root.
func openBrowser(t *testing.T, path string) browser {
	t.Helper()
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1440, 900), chromedp.WSURLReadTimeout(testwait.Patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	allocator, stop := chromedp.NewExecAllocator(t.Context(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(closeTab)
	return browser{t, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	check(b.t, chromedp.Do(b.ctx, steps...))
}

func (b browser) eval(expression string) string {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	check(b.t, err)
	return result
}

func (b browser) text(selector string) string {
	b.t.Helper()
	return b.eval(fmt.Sprintf("[...document.querySelectorAll(%q)].map((e) => e.textContent).join(' ')", selector))
}

func (b browser) awaitText(selector, want string) {
	b.t.Helper()
	testwait.Until(b.t, fmt.Sprintf("%q in %s", want, selector), func() bool { return strings.Contains(b.text(selector), want) })
}

func (b browser) count(selector string) int64 {
	b.t.Helper()
	n, err := strconv.ParseInt(strings.ReplaceAll(b.text(selector), ",", ""), 10, 64)
	check(b.t, err)
	return n
}

// watchForFaults gathers script errors and whatever the content policy refuses.
const watchForFaults = `(window.faults = [], ["error", "unhandledrejection", "securitypolicyviolation"].forEach(
	(type) => addEventListener(type, (e) => faults.push(e.message ?? e.reason ?? e.violatedDirective))))`

const markup = `<img src="icon.svg" onload="document.title='ran'"><b id="made">bold</b>`

func TestThePageThroughABurstAnOverloadAndAnOutage(t *testing.T) {
	t.Parallel()
	chromium := findChromium(t)
	alerts, ranking := startFeed(t, 50), startFeed(t, 50)
	c := startCluster(t, map[string]io.Reader{"one": alerts, "two": ranking})
	server := c.serve(c.Hosts[0])
	b := openBrowser(t, chromium)
	b.do(chromedp.Navigate(server.Link()))
	b.eval(watchForFaults)
	b.awaitText("#findings", "No application is deployed")

	c.deploy(`{name: alerts, source: {stream: one, format: jsonl}, stages: [{service: spin, config: {rounds: 500}, hosts: [h1, h2]}], sink: {stream: one}}`)
	c.deploy(`{name: ranking, source: {stream: two, format: jsonl}, stages: [{service: spin, config: {rounds: 500}, hosts: [h2, h3]}],
  sink: {stream: two}, shed: {latency: 1s}}`)
	b.awaitText("#findings", "Nothing is overloaded")
	b.awaitText("#region", "inside")

	testwait.Until(t, "a measured cost", func() bool { return c.app("ranking").Stages[0].In > 100 })
	capacity := int64(3 * c.report().Hosts[0].CPU / c.app("ranking").Stages[0].CPU)
	began := time.Now()
	alerts.perSecond.Store(max(500, capacity/4))
	testwait.Until(t, "the burst's re-plan on the page", func() bool {
		plan, shown := c.report().Plan, b.text("#replans")
		return plan != nil && slices.ContainsFunc(plan.Replans, func(r status.Replan) bool { return r.Time.After(began) && strings.Contains(shown, r.Cause) })
	})

	alerts.perSecond.Store(50)
	ranking.perSecond.Store(5 * capacity)
	b.awaitText("#findings", "ranking is overloaded")
	b.awaitText("#findings", "to hold its latency at 1\u00a0s")
	b.awaitText("#region", "outside")
	b.do(chromedp.Focus(chromedp.CSS(`#apps [tabindex="0"]`)), chromedp.KeyEvent(kb.ArrowDown))
	b.awaitText("#summary h2", "ranking")
	b.awaitText("figcaption", "1\u00a0s target")
	testwait.Until(t, "shed records on the page", func() bool { return b.count(`[data-count="shed"]`) > 0 })
	if focus := b.eval("document.activeElement.hash"); focus != "#ranking" {
		t.Errorf("after updates the focus is on %q", focus)
	}

	ranking.perSecond.Store(50)
	checkMarkupStaysText(b, ranking.w)
	check(t, ranking.w.Close())
	b.awaitText("#summary h2", "done")
	checkNumbers(b, server.URL())
	b.awaitText("#costs", "spin")
	b.awaitText("#log", "re-planned")
	if faults := b.eval("faults"); faults != "" {
		t.Errorf("the page had faults: %s", faults)
	}

	b.do(chromedp.Navigate(server.URL() + "#ranking"))
	b.awaitText("#rejected", "open the link")
	b.awaitText("#log", "open the link")

	c.loseQuorum()
	b.awaitText("#findings", "h2 and h3 are down")
	b.awaitText("#findings", "There is no leader")
	check(t, server.Close())
	b.awaitText("#findings", "The connection is lost")
}

func checkMarkupStaysText(b browser, source io.Writer) {
	b.t.Helper()
	_, err := fmt.Fprintln(source, markup)
	check(b.t, err)
	b.awaitText("#rejected pre", markup)
	if made := b.eval(`document.querySelectorAll("#rejected img, #made").length`); made != "0" || b.eval("document.title") == "ran" {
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
		"#stages tr:first-child td:nth-child(2)": app.Stages[0].In, "#stages tr:first-child td:nth-child(3)": app.Stages[0].Out,
	} {
		if got := b.count(selector); got != want || want == 0 {
			b.t.Errorf("%s shows %d, and the status says %d", selector, got, want)
		}
	}
	for host, records := range app.Stages[0].Hosts {
		shown := b.eval(fmt.Sprintf(`document.querySelector('#stages tr:first-child [title^="%s "]')?.style.getPropertyValue("--share") ?? 0`, host))
		if share, _ := strconv.ParseFloat(shown, 64); share != float64(records)/float64(app.Stages[0].In) {
			b.t.Errorf("%s took %d of %d records, and its share shows as %s", host, records, app.Stages[0].In, shown)
		}
	}
}
