package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/weir/weir/sdk/abi"
)

// throughput measures one query in each system.
func (b *bench) throughput(q query) error {
	ours, input, err := b.ready(q, b.records)
	if err != nil {
		return err
	}
	peer, err := b.bentoJob(q, b.records)
	if err != nil {
		return err
	}
	plain := contender{program: native, args: []string{q.plain, input, "native.out"}, output: "native.out", runs: b.repeats}
	used, err := b.race(ours, plain, peer)
	if err != nil {
		return err
	}
	// Bento's arithmetic is in floats, as plain Go's is, where Weir's decimals are exact.
	if err := errors.Join(sameInOrder(b.path(ours.output), b.path(plain.output)), b.checkBento(peer, plain)); err != nil {
		return err
	}
	b.rows = append(b.rows, row{name: q.name, records: b.records, weir: used[0], plain: used[1], bento: used[2]})
	if q.goal > 0 && peer.runs > 0 {
		b.atLeast(q.name+": Bento's CPU over Weir's", ratio(used[2].cpu, used[0].cpu), q.goal)
	}
	if q.name == filterQuery.name {
		b.atMost("filter: peak memory, MB", megabytes(used[0].peak), 100)
	}
	return nil
}

func (b *bench) checkBento(peer, other contender) error {
	if peer.runs == 0 {
		return nil
	}
	if _, err := os.Stat(b.path(peer.output)); errors.Is(err, os.ErrNotExist) {
		peer.output = "empty.out" // Bento makes its file at the first record.
		if err := b.write(peer.output, ""); err != nil {
			return err
		}
	}
	return sameInAnyOrder(b.path(peer.output), b.path(other.output))
}

// hop measures what it adds to have the sink on another host.
func (b *bench) hop() error {
	input, err := b.input(readings, b.records, false)
	if err != nil {
		return err
	}
	info, err := os.Stat(b.path(input))
	if err != nil {
		return err
	}
	var runs []contender
	for _, host := range []string{"h1", "h2"} {
		c, err := b.weirApp("hop-"+host, "host: h1, file: "+input, "", "file: hop-out.jsonl, host: "+host, "--hosts", "2")
		if err != nil {
			return err
		}
		c.output = "hop-out.jsonl"
		runs = append(runs, c)
	}
	// On the wire a record has a header in place of its line feed.
	size := info.Size() + int64(b.records)*(abi.RecordOverhead-1)
	used, err := b.race(append(runs, contender{program: bareQUIC, args: []string{strconv.FormatInt(size, 10)}, runs: b.repeats})...)
	if err != nil {
		return err
	}
	added := used[1].cpu - used[0].cpu
	b.note("hop: CPU added, ns a record", each(added, b.records))
	b.note("hop: a bare quic-go stream, ns a record", each(used[2].cpu, b.records))
	b.atMost("hop: added CPU over the bare stream's", ratio(added, used[2].cpu), 1.2)
	return sameInOrder(b.path("hop-out.jsonl"), b.path(input))
}

// cores runs a CPU-bound stage on one core and on two.
func (b *bench) cores() error {
	q := query{data: readings, stages: `{service: spin, config: {rounds: 100, keep: 0.1}}`}
	records := b.records / 10
	_, input, err := b.ready(q, records)
	if err != nil {
		return err
	}
	var runs []contender
	for _, cores := range []string{"1", "2"} {
		c, err := b.weirJob("cores-"+cores, input, q.stages, "--cpu", cores)
		if err != nil {
			return err
		}
		c.env = []string{"GOMAXPROCS=" + cores}
		runs = append(runs, c)
	}
	used, err := b.race(runs...)
	if err != nil {
		return err
	}
	b.note("cores: records a second on one", float64(records)/used[0].wall.Seconds())
	b.atLeast("cores: throughput on two over one", ratio(used[0].wall, used[1].wall), 1.7)
	return sameInOrder(b.path(runs[1].output), b.path(runs[0].output))
}

// scaling runs the filter on the records, and on ten times as many.
func (b *bench) scaling() error {
	small, input, err := b.ready(filterQuery, b.records)
	if err != nil {
		return err
	}
	large, err := b.weirJob("tenfold", input+", repeat: 10", filterQuery.stages)
	if err != nil {
		return err
	}
	large.runs = min(large.runs, 3)
	used, err := b.race(small, large)
	if err != nil {
		return err
	}
	b.atMost("scaling: CPU for ten times the input", ratio(used[1].cpu, used[0].cpu), 11)
	b.note("scaling: peak memory for the input, MB", megabytes(used[0].peak))
	b.note("scaling: peak memory for ten times the input, MB", megabytes(used[1].peak))
	once, err := os.Stat(b.path(small.output))
	if err != nil {
		return err
	}
	return b.checkSize(large.output, 10*once.Size())
}

func (b *bench) checkSize(name string, want int64) error {
	info, err := os.Stat(b.path(name))
	if err == nil && info.Size() != want {
		err = fmt.Errorf("%s has %d bytes, not %d", name, info.Size(), want)
	}
	return err
}

// start times a whole run of the Go guest on one record.
func (b *bench) start() error {
	q := goQuery
	q.data = passing
	ours, input, err := b.ready(q, 1)
	if err != nil {
		return err
	}
	peer, err := b.bentoJob(q, 1)
	if err != nil {
		return err
	}
	if peer.runs > 0 {
		peer.runs = b.repeats
	}
	used, err := b.race(ours, peer)
	if err != nil {
		return err
	}
	b.note("start: Weir, ms", milliseconds(used[0].wall))
	if peer.runs > 0 {
		b.note("start: Bento, ms", milliseconds(used[1].wall))
		b.atMost("start: Weir's time over Bento's", ratio(used[0].wall, used[1].wall), 0.25)
	}
	return errors.Join(sameInOrder(b.path(ours.output), b.path(input)), b.checkBento(peer, ours))
}

// manyApps measures what a small application adds to a host. A longer run less a shorter gives its steady cost.
func (b *bench) manyApps() error {
	const rate = 10 // records a second
	var used []usage
	for _, run := range []struct{ apps, phases int }{{1, 1}, {b.apps, 1}, {b.apps, 3}} {
		u, err := b.runApps(run.apps, run.phases*int(b.phase*rate/time.Second), rate)
		if err != nil {
			return err
		}
		used = append(used, u)
	}
	steady := used[2].cpu - used[1].cpu
	b.note(fmt.Sprintf("apps: peak memory of %d, MB", b.apps), megabytes(used[2].peak))
	b.note("apps: memory added by each, MB", megabytes(used[2].peak-used[0].peak)/float64(b.apps-1))
	b.note("apps: CPU to start each, ms", milliseconds(used[1].cpu-steady/2-used[0].cpu)/float64(b.apps-1))
	b.note("apps: CPU of each at 10 records a second, % of a core", 100*ratio(steady, 2*b.phase)/float64(b.apps))
	return nil
}

func (b *bench) runApps(apps, records, rate int) (usage, error) {
	q := filterQuery
	q.data = passing
	_, input, err := b.ready(q, records)
	if err != nil {
		return usage{}, err
	}
	all := contender{program: weir, args: []string{"run", "--quiet"}}
	var outputs []string
	for i := range apps {
		name := fmt.Sprint("app-", i)
		c, err := b.weirJob(name, fmt.Sprintf("%s, pace: %d", input, rate), q.stages)
		if err != nil {
			return usage{}, err
		}
		all.args, outputs = append(all.args, name+".yaml"), append(outputs, c.output)
	}
	used, err := b.measure(all)
	for i := 0; i < apps && err == nil; i++ {
		err = sameInOrder(b.path(outputs[i]), b.path(input))
	}
	return used, err
}
