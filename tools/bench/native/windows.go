package main

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// Times are in milliseconds. These queries rely on the input being in order of time.
const (
	windowLength = 10_000
	slide        = 2_000
)

// panes cuts the input by its first field, and calls finish at the end of each pane that had a record.
func (j *job) panes(length int64, fields []string, add func(), finish func(start int64)) query {
	var start, end int64
	flush := func() {
		if end > 0 {
			finish(start)
		}
	}
	return query{fields: append([]string{"ts"}, fields...), end: flush, record: func([]byte) {
		if at := j.integer(0); at >= end {
			flush()
			start = at - at%length
			end = start + length
		}
		add()
	}}
}

func bounds(start int64) string {
	format := func(at int64) string { return time.UnixMilli(at).UTC().Format(time.RFC3339) }
	return fmt.Sprintf(`"window_start":%q,"window_end":%q`, format(start), format(start+windowLength))
}

func (j *job) means() query {
	type mean struct{ sum, n float64 }
	means := map[string]*mean{}
	return j.panes(windowLength, []string{"sensor", "value"}, func() {
		m := means[string(j.reader.Value(1))]
		if m == nil {
			m = &mean{}
			means[string(j.reader.Value(1))] = m
		}
		m.sum, m.n = m.sum+j.float(2), m.n+1
	}, func(start int64) {
		window := bounds(start)
		for _, key := range slices.Sorted(maps.Keys(means)) {
			fmt.Fprintf(j.out, `{"sensor":%s,"mean":%v,%s}`+"\n", key, means[key].sum/means[key].n, window)
		}
		clear(means)
	})
}

func (j *job) highestBids() query {
	var highest int64
	return j.panes(windowLength, []string{"price"}, func() { highest = max(highest, j.integer(1)) }, func(start int64) {
		fmt.Fprintf(j.out, `{"price":%d,%s}`+"\n", highest, bounds(start))
		highest = 0
	})
}

// hotItems finds the auction with the most bids in each sliding window, and the lowest of those that tie.
func (j *job) hotItems() query {
	pane, total, past := map[int64]int{}, map[int64]int{}, map[int64]map[int64]int{}
	var next int64 // the start of the next window
	emitThrough := func(last int64) {
		for ; next <= last && len(total) > 0; next += slide {
			hottest, most := int64(0), 0
			for auction, bids := range total {
				if bids > most || bids == most && auction < hottest {
					hottest, most = auction, bids
				}
			}
			fmt.Fprintf(j.out, `{"auction":%d,"bids":%d,%s}`+"\n", hottest, most, bounds(next))
			for auction, bids := range past[next] {
				if total[auction] -= bids; total[auction] == 0 {
					delete(total, auction)
				}
			}
			delete(past, next)
		}
	}
	q := j.panes(slide, []string{"auction"}, func() { pane[j.integer(1)]++ }, func(start int64) {
		emitThrough(start - windowLength)
		next = start - windowLength + slide
		for auction, bids := range pane {
			total[auction] += bids
		}
		past[start], pane = pane, make(map[int64]int, len(pane))
	})
	flush := q.end
	q.end = func() {
		flush()
		emitThrough(next + windowLength)
	}
	return q
}
