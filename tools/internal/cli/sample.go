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
		&cli.GenericFlag{Name: "config", Value: new(repeated), Usage: "the service's config, as `JSON` or @FILE"},
		&cli.GenericFlag{Name: "file", Value: new(repeated), Usage: "let the service read a file at /NAME, given as `NAME=PATH`; repeatable"},
		&cli.GenericFlag{Name: "arg", Value: new(repeated), Usage: "give a WASI command the argument `X`; repeatable"},
		&cli.StringFlag{Name: "per", Usage: "run a WASI command for each `UNIT`: record or batch", DefaultText: "record"},
		&cli.StringFlag{Name: "stdout", Usage: "a WASI command's output is in this `FORM`: lines, or bytes for one record", DefaultText: "lines"},
		&cli.GenericFlag{Name: "key", Value: new(repeated), Usage: "the `FIELD` that says whose state a record of a keyed service gets; repeatable"},
		&cli.StringFlag{Name: "time", Usage: "the `FIELD` that a keyed service's timers follow", DefaultText: "the clock"},
		&cli.GenericFlag{Name: "ttl", Value: new(duration), Usage: "forget a key that has had no record for this `TIME`"},
		&cli.DurationFlag{Name: "timeout", Usage: "the CPU `TIME` allowed for one record", DefaultText: "as in a stage"},
		&cli.StringFlag{Name: "memory", Usage: "the limit on the module's memory, a `SIZE` such as 64MiB", DefaultText: "as in a stage"},
		&cli.TimestampFlag{Name: "clock", Layout: time.RFC3339, Usage: "the `TIME` that the service sees, such as 2030-01-01T00:00:00Z", DefaultText: "now"},
		&cli.Uint64Flag{Name: "seed", Value: 1, Usage: "the `NUMBER` that decides the service's random numbers"},
	}, own...)
}

// repeated is a repeatable flag that, unlike a slice flag, does not split at commas.
type repeated []string

func (l *repeated) Set(value string) error {
	*l = append(*l, value)
	return nil
}

func (l *repeated) String() string { return strings.Join(*l, " ") }

// duration is a flag that is written as in an application's file, so also in days.
type duration struct{ strict.Duration }

func (d *duration) Set(value string) error { return d.UnmarshalText([]byte(value)) }

func (d *duration) String() string {
	if d.Duration == 0 {
		return ""
	}
	return d.Duration.String()
}

func durationOf(c *cli.Context, flag string) time.Duration {
	return time.Duration(c.Generic(flag).(*duration).Duration)
}

func isApp(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

// checkAppFlags refuses the flags that describe a stage.
func checkAppFlags(c *cli.Context) error {
	if slices.ContainsFunc([]string{"config", "timeout", "memory", "file", "arg", "per", "stdout", "key", "time", "ttl"}, c.IsSet) {
		return usageError("an application's file sets the config, files, arguments, keys and limits of its stages")
	}
	return nil
}

// namedServices pairs the arguments with their configs: one for all, or one each.
func namedServices(c *cli.Context) ([]kit.Service, error) {
	configs := *c.Generic("config").(*repeated)
	if len(configs) == 0 {
		configs = repeated{"{}"}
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
	service, err := sharedSettings(c)
	if err != nil {
		return nil, err
	}
	service.Memory = int64(memory)
	var services []kit.Service
	for i, name := range c.Args().Slice() {
		config, err := readConfig(configs[i%len(configs)])
		if err != nil {
			return nil, err
		}
		service.Name = name
		service.Config = config
		services = append(services, service)
	}
	return services, nil
}

// sampleReads reports whether the command line names the file at path as an input, a service or a side file.
func sampleReads(c *cli.Context, path string) bool {
	named := append(c.Args().Slice(), c.String("input"))
	for _, file := range *c.Generic("file").(*repeated) {
		_, side, _ := strings.Cut(file, "=")
		named = append(named, side)
	}
	return slices.ContainsFunc(named, func(name string) bool { return sameFile(path, name) || appReads(name, path) })
}

// sharedSettings reads the flags that apply to every service named.
func sharedSettings(c *cli.Context) (kit.Service, error) {
	service := kit.Service{
		Timeout: c.Duration("timeout"), Files: map[string]string{},
		Args: *c.Generic("arg").(*repeated), Per: c.String("per"), Output: c.String("stdout"),
		Key: *c.Generic("key").(*repeated), Time: c.String("time"), TTL: durationOf(c, "ttl"),
	}
	if !slices.Contains([]string{"", "record", "batch"}, service.Per) {
		return service, usageError("--per is record or batch, not %q", service.Per)
	}
	if !slices.Contains([]string{"", "lines", "bytes"}, service.Output) {
		return service, usageError("--stdout is lines or bytes, not %q", service.Output)
	}
	for _, file := range *c.Generic("file").(*repeated) {
		name, path, _ := strings.Cut(file, "=")
		if path == "" || service.Files[name] != "" {
			return service, usageError("--file takes NAME=PATH, once for each name, as in --file table=stations.csv; not %q", file)
		}
		service.Files[name] = path
	}
	return service, nil
}

func readConfig(flag string) (config json.RawMessage, err error) {
	data := []byte(flag)
	if path, ok := strings.CutPrefix(flag, "@"); ok {
		data, err = os.ReadFile(path)
		if err != nil {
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
