package live

import (
	"context"
	"io"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/weir/weir/tools/internal/experiment"
)

// DefaultCores is what clusters that run side by side may lend together. The rest is for feeds, probes and QUIC.
func DefaultCores() float64 { return 0.625 * float64(runtime.NumCPU()) }

// Each measures every case and returns the results in order. Cases that lend
// so many cores each run side by side, as far as the cores allow.
func Each[Case, Result any](
	ctx context.Context, log io.Writer, title string, cores, lent float64, cases []Case, measure func(context.Context, Case) (Result, error),
) ([]Result, error) {
	results, progress := make([]Result, len(cases)), experiment.NewProgress(log, title, len(cases))
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(max(1, int(cores/lent+1e-9)))
	for i, c := range cases {
		running.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				results[i], err = measure(ctx, c)
			}
			if err == nil {
				progress.Done()
			}
			return err
		})
	}
	return results, running.Wait()
}
