package live

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"
)

// Probe is an output that times the records of a Feed. The zero value is ready for use.
type Probe struct {
	mu       sync.Mutex
	arrivals []arrival
	partial  []byte
}

// arrival is a run of records that were due together and came out together. Times are since origin.
type arrival struct {
	at, latency time.Duration
	count       int64
}

// Write takes lines, whole or not.
func (p *Probe) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Since(origin)
	p.partial = append(p.partial, data...)
	whole := bytes.LastIndexByte(p.partial, '\n') + 1
	for line := range bytes.Lines(p.partial[:whole]) {
		rest, stamped := bytes.CutPrefix(line, []byte(stampKey))
		digits, _, _ := bytes.Cut(rest, []byte(","))
		micros, err := strconv.ParseInt(string(digits), 10, 64)
		if !stamped || err != nil {
			return 0, fmt.Errorf("%.80q is not a record of a feed", line)
		}
		latency := now - time.Duration(micros)*time.Microsecond
		if last := len(p.arrivals) - 1; last >= 0 && p.arrivals[last].at == now && p.arrivals[last].latency == latency {
			p.arrivals[last].count++
		} else {
			p.arrivals = append(p.arrivals, arrival{now, latency, 1})
		}
	}
	p.partial = p.partial[:copy(p.partial, p.partial[whole:])]
	return len(data), nil
}

// Timing describes the records that came out in a span. Times are seconds, and NaN if none did.
type Timing struct {
	Count     int64
	Rate      float64
	Mean, P99 float64
}

// Between returns the timing of the records that came out of any of the probes from one moment until another.
func Between(from, to time.Time, probes ...*Probe) Timing {
	var all []arrival
	for _, p := range probes {
		all = append(all, p.between(from.Sub(origin), to.Sub(origin))...)
	}
	if len(all) == 0 {
		return Timing{Mean: math.NaN(), P99: math.NaN()}
	}
	slices.SortFunc(all, func(a, b arrival) int { return cmp.Compare(a.latency, b.latency) })
	var t Timing
	for _, a := range all {
		t.Count += a.count
		t.Mean += a.latency.Seconds() * float64(a.count)
	}
	t.Mean /= float64(t.Count)
	t.Rate = float64(t.Count) / to.Sub(from).Seconds()
	var below int64
	for _, a := range all {
		below += a.count
		if 100*below >= 99*t.Count {
			t.P99 = a.latency.Seconds()
			break
		}
	}
	return t
}

func (p *Probe) between(from, to time.Duration) []arrival {
	p.mu.Lock()
	defer p.mu.Unlock()
	find := func(at time.Duration) int {
		i, _ := slices.BinarySearchFunc(p.arrivals, at, func(a arrival, at time.Duration) int { return cmp.Compare(a.at, at) })
		return i
	}
	return slices.Clone(p.arrivals[find(from):find(max(from, to))])
}
