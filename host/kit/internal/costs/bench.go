package costs

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/cpuclock"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/host/kit/internal/trial"
	"github.com/weir/weir/sdk/abi"
)

// bench times one stage on the batches that reached it in the first pass.
type bench struct {
	stage    trial.Stage
	tally    *tally
	duration time.Duration
	row      *Service

	records abi.Records // of the whole sample
	count   int
	starts  []time.Duration
	last    sandbox.Result
	// used is all the CPU of starts and batches so far.
	used  time.Duration
	shift shift
}

func (b *bench) measure(ctx context.Context) error {
	for _, in := range b.tally.sample {
		b.records = append(b.records, in.Records...)
	}
	b.count, _ = b.records.Count()
	if err := b.timeEmptyBatches(ctx); err != nil {
		return err
	}
	if b.count == 0 {
		b.row.warn("no usable record reached it, so its cost per record is unknown")
	} else if err := b.timeRecords(ctx); err != nil {
		return err
	}
	b.row.Startup = medianSeconds(b.starts)
	return nil
}

func (b *bench) timeRecords(ctx context.Context) error {
	// A stage may fail on repeated records, or fresh instances, without being wrong for its real input.
	tolerate := func(what string, err error) {
		if err != nil {
			b.row.warn("%s: %s", what, trial.Printable(err.Error()))
		}
	}
	rounds, err := b.cycle(ctx)
	tolerate("it failed when given the sample again", err)
	if !b.row.Stateful {
		tolerate("it is declared stateless, but failed on fresh instances", b.checkStateless(ctx))
	} else if b.restarts() {
		rounds, err = b.restart(ctx)
		tolerate("it failed on a second run", err)
	}
	if b.tally.partial {
		rounds = nil // they would stand for the start of the input only
	}
	if len(rounds) < minRounds {
		rounds = append(rounds, b.tally.timings.warm())
	}
	b.row.CPU, b.row.CPULow, b.row.CPUHigh = estimate(rounds)
	b.row.Spread = spread(rounds)
	if b.row.CPU > 0 {
		b.row.RecordsPerCore = 1 / b.row.CPU
	}
	tolerate("its keys could not be timed", b.timeKeys(ctx))
	sizes, err := b.timeSizes(ctx)
	tolerate("it failed when given the sample in order of size", err)
	b.row.fitLine(sizes)
	return ctx.Err()
}

// timeKeys finds the part of a keyed stage's cost that stays at its home.
func (b *bench) timeKeys(ctx context.Context) error {
	if !b.row.Keyed {
		return nil
	}
	operator, err := b.start(ctx)
	if err != nil {
		return err
	}
	defer operator.Close()
	var stamped abi.Records
	var timings round
	for _, in := range b.tally.sample[:min(len(b.tally.sample), emptyBatches)] {
		began := cpuclock.Thread()
		stamped = operator.Stamper.Stamp(in.Header, in.Records, in.Table, stamped[:0]).Records
		count, _ := in.Records.Count()
		timings = append(timings, timing{cpuclock.Thread() - began, count})
	}
	b.row.CPUHome = min(b.row.CPU, timings.warm().sum().perRecord())
	return nil
}

// restarts reports whether the stage is timed on new instances, rather than by cycle.
func (b *bench) restarts() bool {
	return b.row.Stateful && (b.count >= smallRecords || len(b.records) >= smallBytes)
}

func (b *bench) start(ctx context.Context) (*trial.Instance, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	began := cpuclock.Thread()
	operator, err := b.stage.Start(ctx)
	b.starts = append(b.starts, cpuclock.Thread()-began)
	b.used += b.starts[len(b.starts)-1]
	return operator, err
}

// process runs one batch. The result's records last until the next.
func (b *bench) process(ctx context.Context, operator *trial.Instance, in sandbox.Input) (sandbox.Result, error) {
	result, err := operator.Process(ctx, in, b.last.Recycle())
	b.last = result
	b.used += result.CPU
	b.shift.work(result.CPU)
	b.row.Memory = max(b.row.Memory, operator.Memory())
	return result, err
}

func (b *bench) time(ctx context.Context, operator *trial.Instance, in sandbox.Input) (timing, error) {
	result, err := b.process(ctx, operator, in)
	if i := slices.IndexFunc(result.Rejected, func(r sandbox.Rejected) bool { return r.Fault }); i >= 0 {
		err = errors.New(result.Rejected[i].Reason)
	}
	return timing{result.CPU, int(result.Header.Count)}, err
}

// batch returns records as a batch in the middle of the input.
func (b *bench) batch(records abi.Records) sandbox.Input {
	in := b.tally.sample[0]
	count, _ := records.Count()
	in.Records = records
	in.Header.Sample = uint32(count)
	in.Header.Flags &^= abi.EndOfInput
	return in
}

func (b *bench) timeEmptyBatches(ctx context.Context) error {
	operator, err := b.start(ctx)
	if err != nil {
		return err
	}
	defer operator.Close()
	var times []time.Duration
	for end := b.used + b.duration/warmUpShare; len(times) == 0 || len(times) < emptyBatches && b.used < end; {
		t, err := b.time(ctx, operator, b.batch(nil))
		if err != nil {
			b.row.warn("it failed on an empty batch, which an idle application sends: %s", trial.Printable(err.Error()))
			return ctx.Err()
		}
		times = append(times, t.cpu)
	}
	b.row.CPUPerBatch = medianSeconds(times)
	return nil
}

// fullBatches cuts the sample as a busy ingress would, repeating it if it would not fill one batch.
func (b *bench) fullBatches(cost timing) (batches []sandbox.Input) {
	size := min(fullBatch(cost.cpu, int64(cost.records)), max(1, connector.ChunkBytes*b.count/len(b.records)))
	if size >= b.count {
		return []sandbox.Input{b.batch(slices.Repeat(b.records, size/b.count))}
	}
	for rest := b.records; len(rest) > 0; {
		var head abi.Records
		head, rest = rest.Cut(size)
		batches = append(batches, b.batch(head))
	}
	return batches
}

// warmUp works an instance for a while, and returns the sample in batches sized for its warm cost.
func (b *bench) warmUp(ctx context.Context, operator *trial.Instance) ([]sandbox.Input, error) {
	cost := b.tally.timings.warm().sum()
	// The room that the largest record needs is no leak.
	largest := slices.MaxFunc(b.fullBatches(cost), func(x, y sandbox.Input) int { return cmp.Compare(len(x.Records), len(y.Records)) })
	if _, err := b.time(ctx, operator, largest); err != nil {
		return nil, err
	}
	for range 2 { // the first pass may have timed only a few cold records
		batches := b.fullBatches(cost)
		cost = timing{}
		// One that leaks must be left room to be timed.
		for i := 0; i == 0 || cost.cpu < b.duration/warmUpShare/2 && operator.Memory() < b.memoryLimit()/2; i++ {
			t, err := b.time(ctx, operator, batches[i%len(batches)])
			if err != nil {
				return nil, err
			}
			cost.add(t)
		}
	}
	return b.fullBatches(cost), nil
}

func (b *bench) memoryLimit() int64 { return cmp.Or(b.stage.Options.Memory, sandbox.DefaultMemory) }

// cycle feeds one instance the sample over and over, watches its memory, and returns the whole rounds.
func (b *bench) cycle(ctx context.Context) (rounds []round, err error) {
	operator, err := b.start(ctx)
	if err != nil {
		return nil, err
	}
	defer operator.Close()
	watch := growth{start: operator.Memory()}
	defer func() { watch.warn(b.row) }()
	batches, err := b.warmUp(ctx, operator)
	if err != nil {
		return nil, err
	}
	var current round
	for began := b.used; b.used < began+b.duration; {
		t, err := b.time(ctx, operator, batches[len(current)])
		if err != nil {
			return rounds, err
		}
		current = append(current, t)
		// State may rightly grow with new records, so it is judged on repeats alone.
		if len(rounds) == 0 && b.restarts() && b.used > began+b.duration/firstRoundShare {
			batches = batches[:len(current)]
		}
		if len(current) == len(batches) {
			if len(rounds) == 0 && b.row.Stateful {
				watch.sizes = nil
			}
			rounds = append(rounds, current)
			current = nil
		}
		watch.see(operator.Memory(), operator.Memory() > b.memoryLimit()/4*3)
		if watch.exhausted() {
			break
		}
	}
	return rounds, nil
}

// restart gives new instances the sample as it first came, to its end: a
// stateful stage may treat a repeated record, or a late one, differently.
func (b *bench) restart(ctx context.Context) (rounds []round, err error) {
	once := b.tally.timings.sum().cpu
	for end := b.used + b.duration; !b.tally.partial && b.used+once < end; {
		r, err := b.runOnce(ctx)
		if err != nil {
			return rounds, err
		}
		rounds = append(rounds, r.warm())
	}
	return rounds, nil
}

func (b *bench) runOnce(ctx context.Context) (round, error) {
	operator, err := b.start(ctx)
	if err != nil {
		return nil, err
	}
	defer operator.Close()
	r := make(round, len(b.tally.sample))
	for i, in := range b.tally.sample {
		r[i], err = b.time(ctx, operator, in)
		if err != nil {
			return nil, err
		}
	}
	return r, nil
}
