package profiler

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/weir/weir/host/internal/cpuclock"
	"github.com/weir/weir/internal/cost"
)

// The causes of CPU that no thread clock sees.
const (
	perByte = iota
	perMessage
	perBatch
	perSecond
	causes
)

// priors are the seconds that each cause is taken to cost until it is measured.
var priors = [causes]float64{perByte: cost.Hop.PerByte, perMessage: cost.Hop.PerBatch, perBatch: 30e-6, perSecond: 0.01}

const (
	hopInterval = 250 * time.Millisecond
	// The filter works in multiples of the priors. These are its first doubt,
	// the doubt added each interval, and the bound on how far a cost may move.
	firstVariance = 0.25
	driftVariance = 1e-3
	maxMultiple   = 5
)

// HopCost is the CPU seconds that each end of a hop spends.
type HopCost struct{ PerByte, PerMessage float64 }

// Of returns the cost of one message.
func (c HopCost) Of(bytes int) time.Duration {
	return time.Duration((c.PerMessage + c.PerByte*float64(bytes)) * float64(time.Second))
}

// Process measures hops for every host in this process. QUIC works on
// goroutines of its own, so its cost is what remains of the process's CPU after
// the metered work, explained by the traffic of each interval.
var Process = &Meter{filter: newFilter()}

// Meter estimates the cost of hops.
type Meter struct {
	metered, bytes, messages, batches atomic.Int64

	mu     sync.Mutex
	hosts  int
	filter filter
	at     time.Time
	cpu    time.Duration
}

// Join counts a host that starts, and returns what to call once it has stopped. What
// was learnt goes with the last host, since the next may have another network.
func (m *Meter) Join() (leave func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hosts++
	return sync.OnceFunc(func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.hosts--
		if m.hosts == 0 {
			m.filter = newFilter()
			m.at = time.Time{}
		}
	})
}

// Metered records CPU that a thread clock has accounted for.
func (m *Meter) Metered(cpu time.Duration) { m.metered.Add(int64(cpu)) }

// Measure runs work on a locked thread and returns the CPU it took.
func (m *Meter) Measure(work func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	start := cpuclock.Thread()
	work()
	cpu := cpuclock.Thread() - start
	m.Metered(cpu)
	return cpu
}

// Cut records that an ingress made a batch.
func (m *Meter) Cut() { m.batches.Add(1) }

// Moved records one end of a hop and returns its cost.
func (m *Meter) Moved(bytes int) time.Duration {
	m.bytes.Add(int64(bytes))
	m.messages.Add(1)
	return m.HopCost().Of(bytes)
}

// HopCost returns the current estimate.
func (m *Meter) HopCost() HopCost {
	m.mu.Lock()
	defer m.mu.Unlock()
	if span := time.Since(m.at); span >= hopInterval {
		cpu := cpuclock.Process()
		unexplained := cpu - m.cpu - time.Duration(m.metered.Swap(0))
		seen := [causes]float64{
			perByte: float64(m.bytes.Swap(0)), perMessage: float64(m.messages.Swap(0)),
			perBatch: float64(m.batches.Swap(0)), perSecond: span.Seconds(),
		}
		if !m.at.IsZero() {
			m.filter.update(seen, unexplained.Seconds())
		}
		m.at = time.Now()
		m.cpu = cpu
	}
	return m.filter.cost()
}

// filter is a Kalman filter over the multiples of the priors.
type filter struct {
	multiple   [causes]float64
	covariance [causes][causes]float64
}

func newFilter() (f filter) {
	for i := range causes {
		f.multiple[i] = 1
		f.covariance[i][i] = firstVariance
	}
	return f
}

func (f *filter) cost() HopCost {
	return HopCost{PerByte: priors[perByte] * f.multiple[perByte], PerMessage: priors[perMessage] * f.multiple[perMessage]}
}

func (f *filter) update(seen [causes]float64, cpu float64) {
	floats.Mul(seen[:], priors[:])
	predicted := floats.Dot(seen[:], f.multiple[:])
	var gain [causes]float64
	for i := range causes {
		f.covariance[i][i] = min(firstVariance, f.covariance[i][i]+driftVariance)
		gain[i] = floats.Dot(f.covariance[i][:], seen[:])
	}
	// A surprise counts as noise too: compiling a module must not pass for traffic.
	surprise, noise := cpu-predicted, 0.3*predicted+0.002
	variance := floats.Dot(gain[:], seen[:]) + noise*noise + surprise*surprise
	for i := range causes {
		f.multiple[i] = min(maxMultiple, max(1.0/maxMultiple, f.multiple[i]+gain[i]*surprise/variance))
		floats.AddScaled(f.covariance[i][:], -gain[i]/variance, gain[:])
	}
}
