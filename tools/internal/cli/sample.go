package cli

import (
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/weir/weir/host/kit"
	"github.com/weir/weir/internal/strict"
	"github.com/weir/weir/internal/text"
)

// sampleFlags are the flags that test and profile share.
func sampleFlags(own ...cli.Flag) []cli.Flag {
	return append([]cli.Flag{
		&cli.StringFlag{Name: "input", Aliases: []string{"i"}, Usage: "read records from `FILE`, which may be a pattern, or - for stdin"},
		&cli.StringFlag{Name: "format", Usage: "the input's `FORMAT`: jsonl, csv, lines, bytes (a record a file) or rejected (records that were set aside)", DefaultText: "guessed"},
		&cli.GenericFlag{Name: "config", Value: new(configList), Usage: "the service's config, as `JSON` or @FILE"},
		&cli.DurationFlag{Name: "timeout", Usage: "the CPU `TIME` allowed for one record", DefaultText: "as in a stage"},
		&cli.StringFlag{Name: "memory", Usage: "the limit on the module's memory, a `SIZE` such as 64MiB", DefaultText: "as in a stage"},
		&cli.TimestampFlag{Name: "clock", Layout: time.RFC3339, Usage: "the `TIME` that the service sees, such as 2030-01-01T00:00:00Z", DefaultText: "now"},
		&cli.Uint64Flag{Name: "seed", Value: 1, Usage: "the `NUMBER` that decides the service's random numbers"},
	}, own...)
}

// configList is a repeatable flag that, unlike a slice flag, does not split at commas.
type configList []string

func (l *configList) Set(config string) error {
	*l = append(*l, config)
	return nil
}

func (l *configList) String() string { return strings.Join(*l, " ") }

func isApp(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

// checkAppFlags refuses the flags that describe a stage.
func checkAppFlags(c *cli.Context) error {
	if slices.ContainsFunc([]string{"config", "timeout", "memory"}, c.IsSet) {
		return usageError("an application's file sets the config, timeout and memory of its stages")
	}
	return nil
}

// namedServices pairs the arguments with their configs: one for all, or one each.
func namedServices(c *cli.Context) ([]kit.Service, error) {
	configs := *c.Generic("config").(*configList)
	if len(configs) == 0 {
		configs = configList{"{}"}
	}
	if len(configs) != 1 && len(configs) != c.NArg() {
		return nil, usageError("give one --config, or one for each service in order, not %d for %d", len(configs), c.NArg())
	}
	var memory strict.Size
	if c.IsSet("memory") {
		if err := memory.UnmarshalText([]byte(c.String("memory"))); err != nil {
			return nil, usageError("--memory: %w", err)
		}
	}
	if c.Duration("timeout") < 0 {
		return nil, usageError("--timeout cannot be negative")
	}
	var services []kit.Service
	for i, name := range c.Args().Slice() {
		config, err := readConfig(configs[i%len(configs)])
		if err != nil {
			return nil, err
		}
		services = append(services, kit.Service{Name: name, Config: config, Timeout: c.Duration("timeout"), Memory: int64(memory)})
	}
	return services, nil
}

func readConfig(flag string) (config json.RawMessage, err error) {
	data := []byte(flag)
	if path, ok := strings.CutPrefix(flag, "@"); ok {
		if data, err = os.ReadFile(path); err != nil {
			return nil, err
		}
	}
	if err := json.Unmarshal(text.Decode(data), &config); err != nil {
		return nil, usageError(`--config is not JSON: %w; write it as in --config '{"name": "value"}'`, err)
	}
	return config, nil
}

func sampleInput(c *cli.Context) (kit.Input, error) {
	input := kit.Input{File: c.String("input"), Stdin: c.App.Reader, Format: c.String("format"), Seed: c.Uint64("seed")}
	if !slices.Contains([]string{"", "jsonl", "csv", "lines", "bytes", "rejected"}, input.Format) {
		return input, usageError("--format is the input's: jsonl, csv, lines, bytes or rejected, not %q", input.Format)
	}
	if clock := c.Timestamp("clock"); clock != nil {
		input.Clock = *clock
	}
	withoutTime := func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return attr
	}
	input.Log = slog.New(slog.NewTextHandler(c.App.ErrWriter, &slog.HandlerOptions{ReplaceAttr: withoutTime}))
	return input, nil
}
