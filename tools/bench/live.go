package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/weir/weir/sdk/field"
)

const (
	// tick is how often the feed writes. Each tick's records are due together.
	tick = time.Millisecond
	// burstFactor multiplies the rate for the middle phase.
	burstFactor = 15
)

// feed is a schedule of records for a process's stdin. Record 0 only shows that the process is up.
type feed struct {
	// rates has the records a second of each phase.
	rates []int
	phase time.Duration
	// Every passEvery-th record passes the filter.
	passEvery int
	// inBlocks ends each write with an empty line, for Bento.
	inBlocks bool
}

// ends returns the first record after each tick.
func (f feed) ends() (ends []int) {
	sent := 0.0
	for _, rate := range f.rates {
		for range f.phase / tick {
			sent += float64(rate) * tick.Seconds()
			ends = append(ends, 1+int(sent+0.5))
		}
	}
	return ends
}

func (f feed) write(w io.Writer, buffer []byte, from, to int) ([]byte, error) {
	if buffer = buffer[:0]; from == to {
		return buffer, nil
	}
	for i := from; i < to; i++ {
		tenths := i % 9000
		if i%f.passEvery == 0 {
			tenths = 9500
		}
		buffer = appendReading(buffer, i, i%100, tenths)
	}
	if f.inBlocks {
		buffer = append(buffer, '\n')
	}
	_, err := w.Write(buffer)
	return buffer, err
}

// play keeps to the schedule. If the pipe holds it up, the records stay due when they were.
func (f feed) play(w io.WriteCloser, began time.Time) (err error) {
	var buffer []byte
	from := 1
	for i, to := range f.ends() {
		time.Sleep(time.Until(began.Add(time.Duration(i) * tick)))
		if buffer, err = f.write(w, buffer, from, to); err != nil {
			break
		}
		from = to
	}
	return errors.Join(err, w.Close())
}

// collect returns, for each phase, the sorted times from when records were due until they came out.
func (f feed) collect(lines *bufio.Scanner, began time.Time) ([][]time.Duration, error) {
	ends, latencies := f.ends(), make([][]time.Duration, len(f.rates))
	seen := make([]bool, (ends[len(ends)-1]-1)/f.passEvery)
	reader := field.NewReader(field.Path{"id"})
	for lines.Scan() {
		err := reader.Read(lines.Bytes())
		id, _ := reader.Value(0).Int()
		nth := int(id)/f.passEvery - 1
		if err != nil || int(id)%f.passEvery != 0 || nth < 0 || nth >= len(seen) || seen[nth] {
			return nil, fmt.Errorf("the output %q is wrong or doubled", lines.Bytes())
		}
		seen[nth] = true
		ticks, _ := slices.BinarySearch(ends, int(id)+1)
		phase := ticks / int(f.phase/tick)
		latencies[phase] = append(latencies[phase], time.Since(began)-time.Duration(ticks)*tick)
	}
	if missing := slices.Index(seen, false); missing >= 0 {
		return nil, errors.Join(fmt.Errorf("record %d never came out", (missing+1)*f.passEvery), lines.Err())
	}
	for _, phase := range latencies {
		slices.Sort(phase)
	}
	return latencies, nil
}

// drive feeds a process and times its outputs from outside.
func (b *bench) drive(c contender, f feed) (latencies [][]time.Duration, err error) {
	cmd, explain := b.command(c)
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(out)
	if _, err := f.write(in, nil, 0, 1); err != nil || !lines.Scan() {
		return nil, explain(errors.Join(errors.New("the first record never came out"), in.Close(), cmd.Wait()))
	}
	began, played := time.Now(), make(chan error)
	go func() { played <- f.play(in, began) }()
	if latencies, err = f.collect(lines, began); err != nil {
		_ = cmd.Process.Kill() // It may have exited.
	}
	return latencies, explain(errors.Join(err, <-played, cmd.Wait()))
}

func percentile(sorted []time.Duration, p int) float64 {
	return milliseconds(sorted[(len(sorted)-1)*p/100])
}

// latency sends 1,000 records a second from one host, through a filter on a second, to a third.
func (b *bench) latency() error {
	if err := b.warm(readings, filterQuery.stages); err != nil {
		return err
	}
	c, err := b.weirApp("latency", `file: "-", host: h1`, `{service: filter, hosts: h2, config: {where: value > 900}}`,
		`file: "-", host: h3`, "--hosts", "3")
	if err != nil {
		return err
	}
	latencies, err := b.drive(c, feed{rates: []int{1000}, phase: 3 * b.phase, passEvery: 1})
	if err != nil {
		return err
	}
	b.note("latency: p50 through three hosts, ms", percentile(latencies[0], 50))
	b.atMost("latency: p99 through three hosts, ms", percentile(latencies[0], 99), 10)
	return nil
}

// burst multiplies the rate into the filter for a while.
func (b *bench) burst() error {
	if err := b.warm(readings, filterQuery.stages); err != nil {
		return err
	}
	ours, err := b.weirApp("burst", `file: "-"`, filterQuery.stages, `file: "-"`)
	if err != nil {
		return err
	}
	if err := b.burstInto("Weir", ours); err != nil || !b.withBento() {
		return err
	}
	peer, err := b.bentoApp("stdin: {"+blockScanner+"}", filterQuery.processors, "stdout: {codec: lines}")
	if err != nil {
		return err
	}
	return b.burstInto("Bento", peer)
}

func (b *bench) burstInto(name string, c contender) error {
	f := feed{rates: []int{b.rate, burstFactor * b.rate, b.rate}, phase: b.phase, passEvery: 10, inBlocks: c.program == bento}
	latencies, err := b.drive(c, f)
	if err != nil {
		return err
	}
	for i, when := range []string{"before", "during", "after"} {
		b.note(fmt.Sprintf("burst: %s's p99 %s, ms", name, when), percentile(latencies[i], 99))
	}
	return nil
}
