package experiment

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// progressEvery is the least time between lines.
const progressEvery = 2 * time.Second

// Progress writes a line now and then while runs finish. It is safe for concurrent use.
type Progress struct {
	out         io.Writer
	title       string
	total       int
	start       time.Time
	mu          sync.Mutex
	done        int
	lastPrinted time.Time
}

// NewProgress announces a number of runs.
func NewProgress(out io.Writer, title string, total int) *Progress {
	fmt.Fprintf(out, "%s: %d runs\n", title, total)
	now := time.Now()
	return &Progress{out: out, title: title, total: total, start: now, lastPrinted: now}
}

// Done counts a finished run.
func (p *Progress) Done() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done++
	if p.done >= p.total || time.Since(p.lastPrinted) < progressEvery {
		return
	}
	p.lastPrinted = time.Now()
	left := time.Since(p.start) / time.Duration(p.done) * time.Duration(p.total-p.done)
	fmt.Fprintf(p.out, "%s: %d of %d, about %v left\n", p.title, p.done, p.total, left.Round(time.Second))
}
