package host_test

import (
	"context"
	"io"
	"log"
	"os"
	"strings"

	"github.com/weir/weir/host"
	"github.com/weir/weir/overlay"
)

// A program embeds a host, and gives it a reader and a writer that applications can name.
func Example() {
	ctx := context.Background()
	readings := strings.NewReader("station,CO\nHarbour,900\nSteelworks,2600\nRing Road,2100\n")
	h, err := host.Start(ctx, host.Config{
		Name:    "embedded",
		Token:   overlay.NewToken(),
		Inputs:  map[string]io.Reader{"readings": readings},
		Outputs: map[string]io.Writer{"alerts": os.Stdout},
	})
	if err != nil {
		log.Panic(err)
	}
	defer h.Close()

	app, err := host.ParseApplication("alerts.yaml", []byte(`
source: {stream: readings, format: csv}
stages:
  - service: filter
    config: {where: CO > 2000}
sink: {stream: alerts}
`))
	if err != nil {
		log.Panic(err)
	}
	if _, err := h.Client().Deploy(ctx, app, host.DeployOptions{}); err != nil {
		log.Panic(err)
	}
	if err := h.Client().Wait(ctx, app.Name()); err != nil {
		log.Panic(err)
	}
	// Output:
	// {"station":"Steelworks","CO":2600}
	// {"station":"Ring Road","CO":2100}
}
