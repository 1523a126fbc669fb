package costtable

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/weir/weir/host/kit"
	"github.com/weir/weir/internal/cost"
	"github.com/weir/weir/tools/internal/console"
)

// ErrRegression is wrapped in the error of a comparison that finds a service slower.
var ErrRegression = errors.New("regression")

// Compare writes how each service has changed since an earlier table. It returns
// an error if any is slower: by more than the tolerance, a fraction, and beyond
// both intervals. Services are matched by name, unless each table has only one.
func (t Table) Compare(w io.Writer, earlier Table, tolerance float64) error {
	out := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(out, "service\tCPU before\tCPU now\tchange\tselectivity\tmemory\tverdict")
	var slower []string
	compared := 0
	for _, now := range t.Services {
		at := slices.IndexFunc(earlier.Services, func(c kit.Cost) bool { return label(c) == label(now) })
		if len(t.Services) == 1 && len(earlier.Services) == 1 {
			at = 0
		}
		if at < 0 || earlier.Services[at].CPU <= 0 || now.CPU <= 0 {
			fmt.Fprintf(out, "%s\t-\t%s\t-\t-\t-\tnot compared\n", label(now), console.Seconds(now.CPU))
			continue
		}
		compared++
		before, verdict := judge(earlier.Services[at], now, tolerance)
		if verdict == "slower" {
			slower = append(slower, label(now))
		}
		fmt.Fprintf(out, "%s\t%s\t%s\t%+.0f%%\t%.4g to %.4g\t%s to %s\t%s\n", label(now), console.Seconds(before.CPU), console.Seconds(now.CPU),
			100*(now.CPU/before.CPU-1), before.Selectivity, now.Selectivity, console.Size(before.Memory), console.Size(now.Memory), verdict)
	}
	switch err := out.Flush(); {
	case err != nil:
		return err
	case compared == 0:
		return errors.New("the earlier table has a cost for none of these services")
	case len(slower) > 0:
		return fmt.Errorf("%w: over %.3g%% more CPU per record in %s", ErrRegression, 100*tolerance, strings.Join(slower, ", "))
	}
	return nil
}

// judge returns the verdict, and the earlier cost at the present size of records where a line gives that.
func judge(before, now kit.Cost, tolerance float64) (kit.Cost, string) {
	growth := 1.0
	if before.BytesIn > 0 && now.BytesIn > 0 {
		growth = now.BytesIn / before.BytesIn
	}
	for _, c := range []kit.Cost{before, now} {
		if growth != 1 && c.FollowsSize() {
			line := cost.Model{PerRecord: c.CPUBase, PerByte: c.CPUPerByte}
			before = scaled(before, line.Record(now.BytesIn, 1)/line.Record(before.BytesIn, 1))
			growth = 1
		}
	}
	switch {
	case exceeds(before, now, tolerance):
		return before, "faster"
	case !exceeds(now, before, tolerance):
		return before, "same"
	case growth > 1 && !exceeds(now, scaled(before, growth*growth), tolerance):
		// With no line to go by, cost may grow as the square of size.
		return before, "larger input"
	}
	return before, "slower"
}

func scaled(c kit.Cost, factor float64) kit.Cost {
	c.CPU *= factor
	c.CPULow *= factor
	c.CPUHigh *= factor
	return c
}

func exceeds(a, b kit.Cost, tolerance float64) bool {
	low := a.CPULow
	if a.CPUHigh == 0 { // a table written by hand may have no intervals
		low = a.CPU
	}
	return a.CPU > b.CPU*(1+tolerance) && low > max(b.CPU, b.CPUHigh)
}
