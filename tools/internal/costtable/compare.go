package costtable

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/weir/weir/host/kit"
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
		at := slices.IndexFunc(earlier.Services, func(c kit.Cost) bool { return c.Name == now.Name })
		if len(t.Services) == 1 && len(earlier.Services) == 1 {
			at = 0
		}
		if at < 0 || earlier.Services[at].CPU <= 0 || now.CPU <= 0 {
			fmt.Fprintf(out, "%s\t-\t%s\t-\t-\t-\tnot compared\n", now.Name, console.Seconds(now.CPU))
			continue
		}
		compared++
		before, verdict := earlier.Services[at], "same"
		if exceeds(now, before, tolerance) {
			verdict, slower = "slower", append(slower, now.Name)
		} else if exceeds(before, now, tolerance) {
			verdict = "faster"
		}
		fmt.Fprintf(out, "%s\t%s\t%s\t%+.0f%%\t%.4g to %.4g\t%s to %s\t%s\n", now.Name, console.Seconds(before.CPU), console.Seconds(now.CPU),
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

func exceeds(a, b kit.Cost, tolerance float64) bool {
	low := a.CPULow
	if a.CPUHigh == 0 { // a table written by hand may have no intervals
		low = a.CPU
	}
	return a.CPU > b.CPU*(1+tolerance) && low > max(b.CPU, b.CPUHigh)
}
