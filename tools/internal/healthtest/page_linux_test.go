package healthtest

import (
	"flag"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/chromedp/chromedp"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/internal/browsertest"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of each state: wide and narrow, light and dark")

type page struct {
	browsertest.Tab
	*lab
}

func row(app string) string { return fmt.Sprintf(`#apps a[href="#%s"]`, app) }

func (p page) click(selector string) {
	p.Eval(fmt.Sprintf("document.querySelector(%q).click()", selector))
}

func (p page) choose(app string) {
	p.t.Helper()
	p.AwaitText(row(app), app)
	p.click(row(app))
	p.AwaitText("#summary h2", app)
}

func (p page) wide()  { p.Do(chromedp.EmulateViewport(1440, 900)) }
func (p page) phone() { p.Do(chromedp.EmulateViewport(360, 740)) }

// cutOff lists the elements that reach past the screen, or hide some of their text to the side.
const cutOff = `[...document.querySelectorAll("body *:not(.unseen, .frame *, option, select, svg *)")].filter((e) => e.checkVisibility() &&
	(e.getBoundingClientRect().right > innerWidth || getComputedStyle(e).overflowX !== "visible" && e.textContent && e.scrollWidth > e.clientWidth + 1))
	.map((e) => e.tagName + "#" + e.id + "." + e.className + " " + e.textContent.slice(0, 30)).join("\n") || "nothing"`

// look checks the page as it is on both screens.
func (p page) look(state string) {
	p.t.Helper()
	for screen, resize := range map[string]func(){"narrow": p.phone, "wide": p.wide} {
		resize()
		p.Tab.Await(cutOff, "nothing")
		for _, theme := range []string{"dark", "light"} {
			if *screenshots != "" {
				p.Eval(fmt.Sprintf(`(theme.value = %q, theme.dispatchEvent(new Event("change")))`, theme))
				p.Screenshot(filepath.Join(*screenshots, state+"-"+screen+"-"+theme+".png"))
			}
		}
	}
	p.wide()
	if faults := p.Eval("faults"); faults != "" {
		p.t.Errorf("the page had faults: %s", faults)
	}
}

func (p page) checkTreeAndSample() {
	p.choose("branches")
	p.AwaitText("#tree .fork", "counts.jsonl")
	p.AwaitText("#tree .bottleneck", "/s")
	p.AwaitText("#keyed", "4 aggregate.merge")
	p.AwaitText("#summary", "owned by ops")
	p.AwaitText(row("branches"), "ops")
	p.AwaitText("#sample", `{"n":2,"twice":4}`)
	p.Eval(`(sampled.value = "1", sampled.dispatchEvent(new Event("change")))`)
	p.AwaitText("#sample", `"twice":1`)
	p.look("ok")
}

func (p page) checkTroubles(troubles []trouble) {
	for _, c := range troubles {
		if c.health == status.Healthy {
			p.Tab.Await(fmt.Sprintf("/^(ok|done)/.test(document.querySelector(%q)?.textContent)", row(c.name)+" .state"), "true")
			continue
		}
		p.AwaitText(row(c.name)+" .state", string(c.health))
		finding := fmt.Sprintf(`[...document.querySelectorAll(".finding")].filter((f) => f.firstChild.textContent.split(/,? /).includes(%q))
			.map((f) => f.textContent.toLowerCase())`, c.name)
		for _, word := range c.cause {
			p.Tab.Await(finding, strings.ToLower(word))
		}
		if *screenshots != "" {
			p.choose(c.name)
			p.Screenshot(filepath.Join(*screenshots, c.name+".png"))
		}
	}
	p.AwaitText("#findings", "refused and refused-may-shed are stalled")
	p.AwaitText("#apps li:nth-child(2)", "failed")
	if replans := p.Text("#replans"); strings.Contains(replans, "dead-ingress stopped") || strings.Contains(replans, "dead-worker stopped") {
		p.t.Errorf("an application that lost a host is said to have stopped: %s", replans)
	}
	p.choose("hog")
	p.AwaitText("#tree .bottleneck.warn", "spin")
	p.AwaitText("#region", "hog ")
	if inside := p.Text("#region .state.good"); inside != "" {
		p.t.Errorf("beside an application that is behind, the region says %q", inside)
	}
	p.choose("rejected")
	p.AwaitText("#rejected pre", markup+"xxx")
	p.AwaitText("#rejected .tag", "cut, of 2\u00a0KiB")
	p.AwaitText("#rejected pre", "caf\uFFFD")
	if made := p.Eval(`document.querySelectorAll("#rejected img").length`); made != "0" {
		p.t.Errorf("a record became %s elements", made)
	}
	p.look("troubles")
}

func (p page) checkChoosing() {
	p.Eval(`location.hash = "gone"`)
	p.AwaitText("#summary", "none named gone")
	if figures := p.Text("#summary dd, #tree *"); figures != "" {
		p.t.Errorf("a missing application has the figures %q", figures)
	}
	p.look("missing")

	p.phone()
	p.Eval("scrollTo(0, 0)")
	p.choose(longName)
	p.Tab.Await(`Math.abs(chosen.getBoundingClientRect().top) < 20`, "true")
	p.wide()

	p.click("#pause")
	p.choose("branches")
	read := p.Text(`[data-count="read"]`)
	paused, _ := p.report().App("branches")
	p.lab.Await("h1", "branches", "time to pass", func(app status.App) bool { return app.Read > paused.Read+40 })
	p.choose("idle")
	p.choose("branches")
	if again := p.Text(`[data-count="read"]`); again != read {
		p.t.Errorf("while paused the count went from %s to %s", read, again)
	}
	p.click("#pause")
}

func (p page) checkOneAmongMany(name string) {
	p.Visit(p.link("h1"))
	p.AwaitText("#totals", "200 applications")
	p.AwaitText("#findings", name+" is stalled")
	for _, resize := range []func(){p.phone, p.wide} {
		resize()
		p.Tab.Await(fmt.Sprintf("document.querySelector(%q).getBoundingClientRect().bottom < innerHeight", row(name)), "true")
	}
	p.look("one-of-200")
}
