package costs

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/host/kit/internal/trial"
	"github.com/weir/weir/sdk/abi"
)

// checkStateless gives the same batches to one instance, and each to an instance of its own.
func (b *bench) checkStateless(ctx context.Context) error {
	veteran, err := b.start(ctx)
	if err != nil {
		return err
	}
	defer veteran.Close()
	for _, in := range b.unevenBatches() {
		want, err := b.digest(ctx, veteran, in)
		if err != nil {
			return err
		}
		fresh, err := b.start(ctx)
		if err != nil {
			return err
		}
		got, err := b.digest(ctx, fresh, in)
		fresh.Close()
		if err != nil {
			return err
		}
		if got != want {
			b.row.warn("it is declared stateless, but gives other output when its batches are spread over fresh instances; " +
				"if it remembers records, register it as stateful, and otherwise look for chance or the order of a map")
			break
		}
	}
	return nil
}

// unevenBatches cuts as much of the sample as the duration affords into batches
// of differing sizes, so that no operator's period divides them all. The first
// comes again, for operators that look for repeats, and then the input ends.
func (b *bench) unevenBatches() (batches []sandbox.Input) {
	affordable := b.duration.Seconds() / 2 / max(b.tally.timings.warm().sum().perRecord(), 1e-9)
	rest, _ := b.records.Cut(max(freshInstances, int(affordable)))
	count, _ := rest.Count()
	for size := max(1, count/freshInstances); len(rest) > 0; size++ {
		var head abi.Records
		head, rest = rest.Cut(size)
		batches = append(batches, b.batch(head))
	}
	last := b.batch(nil)
	last.Header.Flags |= abi.EndOfInput
	return append(batches, batches[0], last)
}

// digest sums up what an instance emits and rejects for a batch.
func (b *bench) digest(ctx context.Context, operator *trial.Instance, in sandbox.Input) (string, error) {
	result, err := b.process(ctx, operator, in)
	return fmt.Sprint(sha256.Sum256(result.Records), len(result.Rejected)), err
}

// growth follows an instance's memory from batch to batch, after its warm-up.
type growth struct {
	start      int64 // before any record
	sizes      []int64
	nearlyFull bool
}

func (g *growth) see(size int64, nearlyFull bool) {
	g.sizes = append(g.sizes, size)
	g.nearlyFull = nearlyFull
}

// exhausted reports whether records have taken the instance near its limit.
func (g *growth) exhausted() bool { return g.nearlyFull && slices.Max(g.sizes) > 2*g.start }

// warn looks for growth that is large and that went on late. Late is the last two
// thirds, in which an array that doubles when full must double at least once.
func (g *growth) warn(row *Service) {
	if len(g.sizes) == 0 {
		return
	}
	early, last := g.sizes[len(g.sizes)/3], g.sizes[len(g.sizes)-1]
	if g.exhausted() || last > early && last-g.sizes[0] > max(minGrowth, 2*g.start) {
		row.warn("its memory keeps growing as the sample is repeated, from %.1f MiB to %.1f MiB; it will reach its limit unless it frees or forgets",
			float64(g.start)/(1<<20), float64(last)/(1<<20))
	}
}
