package cli

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host"
	"github.com/weir/weir/internal/sleep"
	"github.com/weir/weir/tools/internal/console"
)

// A run shows its progress once it has lasted progressAfter, and then at every progressInterval.
const progressAfter, progressInterval = time.Second, 250 * time.Millisecond

// progress is the line under the output of weir run. A nil one shows nothing.
type progress struct{ line *console.Line }

// newProgress makes the command's output go round the line. There is none unless stderr is a terminal that nobody types into.
func newProgress(c *cli.Context, apps []*host.Application) *progress {
	terminal := console.TerminalOf(c.App.ErrWriter)
	typedInto := console.IsTerminal(c.App.Reader) && slices.ContainsFunc(apps, (*host.Application).ReadsStdin)
	if terminal == nil || typedInto || c.Bool("quiet") {
		return nil
	}
	line := console.NewLine(terminal)
	c.App.ErrWriter = line.Above(c.App.ErrWriter)
	if console.TerminalOf(c.App.Writer) != nil {
		c.App.Writer = line.Above(c.App.Writer)
	}
	return &progress{line}
}

// follow keeps the line up to date until hide is called.
func (p *progress) follow(ctx context.Context, client runner) (hide func()) {
	if p == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var following sync.WaitGroup
	following.Go(func() {
		var meter console.Progress
		for wait := progressAfter; sleep.For(ctx, wait) == nil; wait = progressInterval {
			if report, err := client.Status(ctx); err == nil {
				p.line.Set(meter.Describe(report.Apps, time.Now()))
			}
		}
	})
	return func() {
		cancel()
		following.Wait()
		p.line.Set("")
	}
}
