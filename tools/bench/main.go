// Command bench measures whole Weir processes beside DuckDB, Flink, Bento and plain Go programs, on the
// same generated input, and checks that their outputs agree. docs/performance.md explains it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

type options struct {
	workloads             []string
	records, events       int
	repeats, bentoRepeats int
	// phase is the length of each part of a timed workload, and rate the records a second round the burst.
	phase      time.Duration
	rate, apps int
	// dir keeps programs and inputs between runs.
	dir              string
	buildOnly, reuse bool
	// flink is the folder that holds Flink's lib, or "".
	flink string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	o, err := parse(os.Args[1:])
	if err == nil {
		err = run(ctx, o, os.Stdout, os.Stderr)
	}
	if stop(); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parse(args []string) (o options, err error) {
	var known []string
	for _, w := range workloads() {
		known = append(known, w.name)
	}
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	chosen := flags.String("workloads", strings.Join(known, ","), "the workloads to run; sql and nexmark stand for all that start so")
	flags.IntVar(&o.records, "records", 5_000_000, "records in each input")
	flags.IntVar(&o.events, "events", 1_000_000, "events for Nexmark")
	flags.IntVar(&o.repeats, "repeats", 5, "runs of each case, of which the median is reported")
	flags.IntVar(&o.bentoRepeats, "bento-repeats", 3, "the same for Bento's long runs; 0 leaves Bento out")
	flags.StringVar(&o.flink, "flink", os.Getenv("FLINK_HOME"), "the folder that holds Flink's lib; without it Flink is left out")
	flags.DurationVar(&o.phase, "phase", 2*time.Second, "the length of each part of a timed workload")
	flags.IntVar(&o.rate, "rate", 40_000, "records a second before and after the burst")
	flags.IntVar(&o.apps, "apps", 200, "applications on one host")
	flags.StringVar(&o.dir, "dir", filepath.Join("bin", "bench"), "the folder for programs, inputs and outputs")
	flags.BoolVar(&o.buildOnly, "build-only", false, "build the programs and measure nothing")
	flags.BoolVar(&o.reuse, "reuse", false, "build only the programs, and run only the Flink jobs, that -dir lacks")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	for name := range strings.SplitSeq(*chosen, ",") {
		before := len(o.workloads)
		for _, w := range known {
			if w == name || strings.HasPrefix(w, name+"-") {
				o.workloads = append(o.workloads, w)
			}
		}
		if len(o.workloads) == before {
			return o, fmt.Errorf("no workload is named %q; there are %s", name, strings.Join(known, ", "))
		}
	}
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("%q is not a flag; choose workloads with -workloads", flags.Arg(0))
	case o.records < 100 || o.events < 100 || o.rate < 100:
		return o, errors.New("-records, -events and -rate are at least 100")
	case o.repeats < 1 || o.bentoRepeats < 0 || o.apps < 2 || o.phase < 100*time.Millisecond:
		return o, errors.New("-repeats is at least 1, -bento-repeats 0, -apps 2 and -phase 100ms")
	}
	if o.flink != "" {
		if o.flink, err = filepath.Abs(o.flink); err != nil {
			return o, err
		}
	}
	o.dir, err = filepath.Abs(o.dir)
	return o, err
}

// bench is one run of the benchmark. Programs run in dir, so their files go by bare names.
type bench struct {
	options
	ctx      context.Context
	progress io.Writer
	// root is the repository, and made the files built or generated so far.
	root string
	made map[string]bool
	// flinkUsed is the CPU of each query that Flink has run.
	flinkUsed map[string]time.Duration
	report
}

func run(ctx context.Context, o options, out, progress io.Writer) error {
	b := &bench{options: o, ctx: ctx, progress: progress, made: map[string]bool{}}
	if err := b.prepare(); err != nil {
		return err
	}
	chosen := slices.DeleteFunc(workloads(), func(w workload) bool { return !slices.Contains(o.workloads, w.name) })
	for _, w := range chosen {
		if err := b.build(w.needs...); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	if o.buildOnly {
		return nil
	}
	fmt.Fprintf(out, "%d records, %d events, %d runs (Bento: %d), %d cores, %s/%s, %s\n",
		o.records, o.events, o.repeats, o.bentoRepeats, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
	defer b.print(out)
	inSQL := slices.Concat(airQueries, nexmarkQueries())
	var err error
	b.flinkUsed, err = b.runFlink(slices.DeleteFunc(inSQL, func(q sqlQuery) bool { return !slices.Contains(o.workloads, q.name) }))
	if err != nil {
		return err
	}
	for _, w := range chosen {
		fmt.Fprintln(progress, "running", w.name)
		if err := w.run(b); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	b.compareWindow()
	b.compareNexmark()
	return nil
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) withBento() bool { return b.bentoRepeats > 0 }
