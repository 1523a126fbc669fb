package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// stations are made up, each with its usual carbon monoxide in µg/m³.
var stations = []struct {
	name string
	co   float64
}{
	{"Harbour", 900}, {"Ring Road", 2100}, {"Old Town", 1500}, {"Airport", 1200}, {"Steelworks", 2600}, {"University", 800},
	{"Market", 1700}, {"Riverside", 700}, {"Bus Depot", 2300}, {"Hill Park", 400}, {"Stadium", 1100}, {"North Gate", 1400},
}

const sensorsPerStation = 50

// sensors write readings to a pipe, at a rate that can change.
type sensors struct {
	perSecond atomic.Int64
	sent      atomic.Int64
}

// run closes w when ctx ends.
func (s *sensors) run(ctx context.Context, w io.WriteCloser) {
	defer w.Close()
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	var lines []byte
	for due, last := 0.0, time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now := time.Now()
		due += now.Sub(last).Seconds() * float64(s.perSecond.Load())
		last = now
		lines = lines[:0]
		for ; due >= 1; due-- {
			sensor := rand.IntN(sensorsPerStation * len(stations))
			station := stations[sensor%len(stations)]
			co := station.co * math.Exp(0.25*rand.NormFloat64())
			lines = fmt.Appendf(lines, `{"id":%d,"sensor":%d,"station":%q,"CO":%.0f}`+"\n", s.sent.Add(1), sensor, station.name, co)
		}
		if _, err := w.Write(lines); err != nil {
			return
		}
	}
}

// row is one line of the ranking.
type row struct {
	Station string  `json:"station"`
	CO      float64 `json:"co"`
	Margin  float64 `json:"co_margin"`
	Kept    float64 `json:"kept"`
	Window  string  `json:"window_start"`
}

// board shows the latest window of the ranking.
type board struct {
	mu   sync.Mutex
	rows []row
}

func (b *board) Write(lines []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for line := range bytes.Lines(lines) {
		var r row
		if err := json.Unmarshal(line, &r); err != nil {
			return 0, err
		}
		if len(b.rows) > 0 && b.rows[0].Window != r.Window {
			b.rows = nil
		}
		b.rows = append(b.rows, r)
	}
	return len(lines), nil
}

func (b *board) latest() []row {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.rows
}
