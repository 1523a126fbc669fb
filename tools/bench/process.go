package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"
)

// contender is a process to measure.
type contender struct {
	program string
	args    []string
	env     []string
	// output is the file or folder that it writes, if any.
	output string
	runs   int
}

// usage is what a process took. CPU is user and system time, and peak its resident bytes.
type usage struct {
	cpu, wall time.Duration
	peak      int64
}

func (b *bench) command(c contender) (cmd *exec.Cmd, explain func(error) error) {
	var said bytes.Buffer
	cmd = exec.CommandContext(b.ctx, b.program(c.program), c.args...)
	cmd.Dir, cmd.Env, cmd.Stderr = b.dir, append(os.Environ(), c.env...), &said
	return cmd, func(err error) error {
		if err == nil {
			return nil
		}
		return fmt.Errorf("%s: %w\n%s", c.program, err, &said)
	}
}

func (b *bench) measure(c contender) (usage, error) {
	if c.output != "" {
		if err := os.RemoveAll(b.path(c.output)); err != nil {
			return usage{}, err
		}
	}
	cmd, explain := b.command(c)
	cmd.Stdout = cmd.Stderr // Bento logs there.
	began := time.Now()
	if err := cmd.Run(); err != nil {
		return usage{}, explain(err)
	}
	state := cmd.ProcessState
	return usage{cpu: state.UserTime() + state.SystemTime(), wall: time.Since(began), peak: peakMemory(state)}, nil
}

// race runs the contenders in turn, so that a change in the machine's speed
// falls on all alike, and returns the medians of each.
func (b *bench) race(contenders ...contender) ([]usage, error) {
	samples := make([][]usage, len(contenders))
	for round := range slices.MaxFunc(contenders, func(a, b contender) int { return a.runs - b.runs }).runs {
		for i, c := range contenders {
			if round >= c.runs {
				continue
			}
			used, err := b.measure(c)
			if err != nil {
				return nil, err
			}
			samples[i] = append(samples[i], used)
		}
	}
	medians := make([]usage, len(contenders))
	for i, s := range samples {
		medians[i] = usage{
			cpu:  median(s, func(u usage) time.Duration { return u.cpu }),
			wall: median(s, func(u usage) time.Duration { return u.wall }),
			peak: median(s, func(u usage) int64 { return u.peak }),
		}
	}
	return medians, nil
}

// median is 0 if there are no samples.
func median[T ~int64](samples []usage, of func(usage) T) T {
	n := len(samples)
	if n == 0 {
		return 0
	}
	slices.SortFunc(samples, func(a, b usage) int { return cmp.Compare(of(a), of(b)) })
	return (of(samples[(n-1)/2]) + of(samples[n/2])) / 2
}
