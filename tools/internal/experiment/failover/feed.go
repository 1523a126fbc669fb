package failover

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/weir/weir/host/status"
	"github.com/weir/weir/tools/internal/experiment/live"
)

const (
	// Each beat's records fill one window of event time, so the output grows with every beat.
	beat    = 10 * time.Millisecond
	minRate = int(time.Second / beat)
	// steadyFor is how long the output must have grown without a pause of stutter for a fault to be over.
	steadyFor, stutter = 700 * time.Millisecond, 150 * time.Millisecond
)

// feed appends records to a file at a steady rate. Their values are 0, 1, 2 and so on.
type feed struct {
	// records is valid once stop has returned.
	records int64
	stop    func() error
}

func startFeed(path string, rate, keys int) (*feed, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	f, stopping, stopped := &feed{}, make(chan struct{}), make(chan error, 1)
	f.stop = sync.OnceValue(func() error {
		close(stopping)
		return <-stopped
	})
	go func() { stopped <- errors.Join(f.run(file, rate/minRate, keys, stopping), file.Close()) }()
	return f, nil
}

func (f *feed) run(file *os.File, each, keys int, stopping <-chan struct{}) error {
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	var lines []byte
	for second := 1_700_000_000; ; second++ {
		lines = lines[:0]
		for range each {
			lines = fmt.Appendf(lines, `{"k":"s%d","v":%d,"t":%d}`+"\n", f.records%int64(keys), f.records, second)
			f.records++
		}
		if _, err := file.Write(lines); err != nil {
			return err
		}
		select {
		case <-stopping:
			return nil
		case <-ticker.C:
		}
	}
}

// longestPause watches the output until a fault is over. What is written again after a return to a checkpoint is no progress.
func (l *lab) longestPause(struck <-chan error) (longest time.Duration, err error) {
	var furthest int64
	grew, steady := time.Now(), time.Now()
	for struck != nil || grew.Sub(steady) < steadyFor {
		select {
		case err := <-struck:
			if err != nil {
				return 0, err
			}
			struck = nil
			steady = time.Now()
		case <-time.After(2 * time.Millisecond):
		}
		pause := time.Since(grew)
		if err := l.ctx.Err(); err != nil {
			return 0, err
		}
		if pause > live.Patience {
			return 0, errors.New("the output did not go on")
		}
		if info, err := os.Stat(filepath.Join(l.fleet.Dir, "out.jsonl")); err == nil && info.Size() > furthest {
			furthest = info.Size()
			longest = max(longest, pause)
			grew = time.Now()
			if pause > stutter && !l.overloaded {
				steady = grew
			}
		}
	}
	return longest, nil
}

// verify ends the application, and requires that its sums have each record once, as far as it has read.
func (l *lab) verify() error {
	if err := l.feed.stop(); err != nil {
		return err
	}
	if _, err := l.await(func(app status.App) bool { return app.Read == l.feed.records || l.overloaded }); err != nil {
		return err
	}
	if err := l.weir("remove", "app"); err != nil {
		return err
	}
	file, err := os.Open(filepath.Join(l.fleet.Dir, "out.jsonl"))
	if err != nil {
		return err
	}
	defer file.Close()
	var sum, count int64
	for rows := json.NewDecoder(bufio.NewReader(file)); rows.More(); {
		var row struct{ V, N int64 }
		if err := rows.Decode(&row); err != nil {
			return err
		}
		sum += row.V
		count += row.N
	}
	if want := count * (count - 1) / 2; sum != want || count == 0 || count != l.feed.records && !l.overloaded {
		return fmt.Errorf("of %d records the output counts %d, which add up to %d and not %d", l.feed.records, count, sum, want)
	}
	return nil
}
