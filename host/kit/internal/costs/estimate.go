package costs

import (
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat/distuv"
)

// timing is the cost of one batch.
type timing struct {
	cpu     time.Duration
	records int
}

// round is the batches of one pass over the sample.
type round []timing

func (r round) sum() (total timing) {
	for _, t := range r {
		total.add(t)
	}
	return total
}

func (t *timing) add(other timing) {
	t.cpu += other.cpu
	t.records += other.records
}

// perRecord is in seconds.
func (t timing) perRecord() float64 { return t.cpu.Seconds() / float64(max(t.records, 1)) }

// warm drops the batches at the start that hold a tenth of the records, unless that is all of them.
func (r round) warm() round {
	total, cold := r.sum().records, 0
	for i, t := range r {
		cold += t.records
		if cold == total {
			return r[i:]
		} else if cold > total/warmUpShare {
			return r[max(i, 1):]
		}
	}
	return r
}

// estimate returns the CPU of a record with a 95% interval.
//
// Every round has the same records, so what differs between rounds is noise, and
// the median sheds it. Within a round, batches differ because their records do,
// so with too few rounds only the mean is right.
func estimate(rounds []round) (cpu, low, high float64) {
	if len(rounds) >= minRounds {
		groups := make([]timing, min(len(rounds), maxGroups))
		for i, r := range rounds {
			groups[i*len(groups)/len(rounds)].add(r.sum())
		}
		return medianOf(groups)
	}
	// Dealing the batches out makes each group a sample of the whole input.
	batches := slices.Concat(rounds...)
	groups := make([]timing, min(len(batches), maxGroups))
	for i, t := range batches {
		groups[i%len(groups)].add(t)
	}
	return meanOf(groups)
}

// medianOf takes its interval from the ranks that a fair coin would rarely pass.
func medianOf(groups []timing) (median, low, high float64) {
	costs := make([]float64, len(groups))
	for i, group := range groups {
		costs[i] = group.perRecord()
	}
	slices.Sort(costs)
	n, rank := len(costs), 0
	for coin := (distuv.Binomial{N: float64(n), P: 0.5}); coin.CDF(float64(rank+1)) <= 0.025; {
		rank++
	}
	return (costs[(n-1)/2] + costs[n/2]) / 2, costs[rank], costs[n-1-rank]
}

// meanOf takes its interval from the standard error of a ratio of sums.
func meanOf(groups round) (mean, low, high float64) {
	total, n := groups.sum(), float64(len(groups))
	mean = total.perRecord()
	if n < 2 || mean == 0 {
		return mean, mean, mean
	}
	var squares float64
	for _, group := range groups {
		residual := group.cpu.Seconds() - mean*float64(group.records)
		squares += residual * residual
	}
	standardError := math.Sqrt(squares*n/(n-1)) / float64(max(total.records, 1))
	margin := standardError * distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(0.975)
	// This is mean-margin while the margin is small, but one disturbed batch cannot take it to 0.
	return mean, mean * mean / (mean + margin), mean + margin
}

// spread is the coefficient of variation of a record's cost among batches, weighted by their records.
func spread(rounds []round) float64 {
	batches := slices.DeleteFunc(slices.Concat(rounds...), func(t timing) bool { return t.records == 0 })
	total := batches.sum()
	if total.cpu == 0 {
		return 0
	}
	var squares float64
	for _, t := range batches {
		deviation := t.perRecord()/total.perRecord() - 1
		squares += deviation * deviation * float64(t.records)
	}
	return math.Sqrt(squares / float64(total.records))
}

func medianSeconds(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds()
}
