// Package browsertest drives headless Chromium in tests.
package browsertest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// patience is generous, since the machine may be busy.
const patience = 2 * time.Minute

// Tab is the one of a browser with a new profile.
type Tab struct {
	tb  testing.TB
	ctx context.Context
}

// Find returns the path of Chromium. Without one it skips the test, or fails it when CI=true.
func Find(tb testing.TB) string {
	tb.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		tb.Fatal("Chromium is not on the PATH")
	}
	tb.Skip("Chromium is not on the PATH")
	return ""
}

// Open starts the browser at a path, with its sandbox unless it runs as root.
func Open(tb testing.TB, path string) Tab {
	tb.Helper()
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1440, 900), chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	allocator, stop := chromedp.NewExecAllocator(tb.Context(), options...)
	tb.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(allocator)
	tb.Cleanup(closeTab)
	return Tab{tb, ctx}
}

func (t Tab) check(err error) {
	t.tb.Helper()
	if err != nil {
		t.tb.Fatal(err)
	}
}

// Do takes steps.
func (t Tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	t.tb.Helper()
	t.check(chromedp.Do(t.ctx, steps...))
}

// Visit loads a page. From then on its variable "faults" gathers script errors and whatever the content policy refuses.
func (t Tab) Visit(url string) {
	t.tb.Helper()
	t.Do(chromedp.Navigate(url))
	t.Eval(`(window.faults = [], ["error", "unhandledrejection", "securitypolicyviolation"].forEach(
		(type) => addEventListener(type, (e) => faults.push(e.message ?? e.reason ?? e.violatedDirective))))`)
}

// Eval returns the value of an expression, as text.
func (t Tab) Eval(expression string) string {
	t.tb.Helper()
	result, err := chromedp.Run(t.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	t.check(err)
	return result
}

// Await waits until the text of an expression has want in it.
func (t Tab) Await(expression, want string) {
	t.tb.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		got := t.Eval(expression)
		if strings.Contains(got, want) {
			return
		}
		if time.Now().After(deadline) {
			t.tb.Fatalf("gave up waiting for %q in %s, which is %q", want, expression, got)
		}
	}
}

func textOf(selector string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].map((e) => e.textContent).join(' ')", selector)
}

// Text returns that of all elements that match.
func (t Tab) Text(selector string) string {
	t.tb.Helper()
	return t.Eval(textOf(selector))
}

// AwaitText waits until [Tab.Text] has want in it.
func (t Tab) AwaitText(selector, want string) {
	t.tb.Helper()
	t.Await(textOf(selector), want)
}

// Screenshot writes a PNG of the whole page.
func (t Tab) Screenshot(path string) {
	t.tb.Helper()
	picture, err := chromedp.Run(t.ctx, chromedp.FullScreenshot(100))
	t.check(err)
	t.check(os.WriteFile(path, picture, 0o600))
}
