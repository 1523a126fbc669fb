// Embedding shows a Go program with a Weir host and its dashboard inside. It makes
// up web requests, and prints each second's slowest page until Ctrl-C.
//
//	go run ./tools/embedding
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"time"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/dashboard"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/overlay"
)

const application = `
name: slowest
source: {stream: requests, format: jsonl}
stages:
  - service: aggregate
    config: {by: page, window: 1s, values: {ms: avg(ms), requests: count()}}
  - service: top
    config: {k: 1, by: ms}
sink: {stream: results}
`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, results io.Writer) error {
	requests, feed := io.Pipe()
	defer requests.Close()
	// With Join and the cluster's token, this host would be one of many.
	h, err := host.Start(ctx, host.Config{
		Name: "shop", Token: overlay.NewToken(), CPU: 0.5,
		Inputs:  map[string]io.Reader{"requests": requests},
		Outputs: map[string]io.Writer{"results": results},
	})
	if err != nil {
		return err
	}
	defer h.Close()

	page, err := dashboard.Listen(dashboard.Config{})
	if err != nil {
		return err
	}
	defer page.Close()
	page.Watch(h.Client(), h)
	log.Print("the dashboard is at ", page.Link())

	app, err := host.ParseApplication("slowest.yaml", []byte(application))
	if err != nil {
		return err
	}
	if _, err := h.Client().Deploy(ctx, app, host.DeployOptions{}); err != nil {
		return err
	}
	go makeUpRequests(ctx, feed)
	// Ctrl-C ends the input, not the wait, so the last window is still written.
	return finish(context.WithoutCancel(ctx), h.Client(), app.Name())
}

func finish(ctx context.Context, client *host.Client, name string) error {
	if err := client.Wait(ctx, name); err != nil {
		return err
	}
	report, err := client.Status(ctx)
	if app, _ := report.App(name); app.State == status.Failed {
		return errors.New(app.Error)
	}
	return err
}

func makeUpRequests(ctx context.Context, feed io.WriteCloser) {
	defer feed.Close()
	pages := []string{"/", "/search", "/checkout"}
	for tick := time.Tick(5 * time.Millisecond); ctx.Err() == nil; <-tick {
		i := rand.IntN(len(pages))
		if _, err := fmt.Fprintf(feed, `{"page":%q,"ms":%d}`+"\n", pages[i], 100*i+rand.IntN(100)); err != nil {
			return
		}
	}
}
