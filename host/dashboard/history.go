package dashboard

import (
	"slices"
	"time"

	"github.com/weir/weir/host/status"
)

// point is what an application did between two samples.
type point struct {
	// Time is in seconds since 1970.
	Time float64 `json:"time"`
	// Rate is the records a second that were read, and arrivals those that came, read or not.
	Rate     float64 `json:"rate"`
	arrivals float64
	Lag      float64 `json:"lag"`
	// Shed is the fraction dropped of those read.
	Shed float64 `json:"shed"`
	// Latency is the mean of the records delivered, or 0 if there were none.
	Latency float64 `json:"latency"`
	Target  float64 `json:"target"`
}

// history is the latest report and what led up to it. It is never changed, so readers need no lock.
type history struct {
	at     time.Time
	report status.Report
	points map[string][]point
	// replans are kept here because a new leader forgets the old one's.
	replans []status.Replan
	// failure is why the report could not be renewed.
	failure error
}

func unixSeconds(t time.Time) float64 { return float64(t.UnixMilli()) / 1e3 }

// extend returns the history after one more report.
func (h *history) extend(at time.Time, report status.Report) *history {
	next := &history{at: at, report: report, points: map[string][]point{}, replans: h.replans}
	before := map[string]status.App{}
	for _, app := range h.report.Apps {
		before[app.Name] = app
	}
	oldest := unixSeconds(at.Add(-historySpan))
	for _, app := range report.Apps {
		points := h.points[app.Name]
		// A finished application keeps its charts.
		if old, known := before[app.Name]; known && (old.State == status.Running || app.State == status.Running) {
			if p, ok := difference(old, app, at.Sub(h.at).Seconds()); ok {
				p.Time = unixSeconds(at)
				points = append(points, p)
				points = points[slices.IndexFunc(points, func(p point) bool { return p.Time >= oldest }):]
			}
		}
		next.points[app.Name] = points
	}
	if report.Plan != nil {
		for _, replan := range report.Plan.Replans {
			if n := len(next.replans); n == 0 || replan.Time.After(next.replans[n-1].Time) {
				next.replans = append(next.replans, replan)
			}
		}
		next.replans = next.replans[max(0, len(next.replans)-keptReplans):]
	}
	return next
}

// difference is not ok where counts are not known, restart, or jump to those of a checkpoint.
func difference(before, after status.App, seconds float64) (p point, ok bool) {
	if before.Health == status.Unknown || after.Health == status.Unknown {
		return p, false
	}
	read, shed := after.Read-before.Read, after.Shed-before.Shed
	delivered := after.Latency.Count - before.Latency.Count
	if seconds <= 0 || min(read, shed, delivered) < 0 || before.Starting && before.Read == 0 && after.Checkpointed > 0 {
		return p, false
	}
	p = point{Rate: float64(read) / seconds, arrivals: float64(read+after.Backlog-before.Backlog) / seconds, Lag: after.Lag, Target: after.Target}
	if read > 0 {
		p.Shed = min(1, float64(shed)/float64(read))
	}
	if delivered > 0 {
		p.Latency = max(0, totalLatency(after.Latency)-totalLatency(before.Latency)) / float64(delivered)
	}
	return p, true
}

func totalLatency(l status.Latency) float64 { return l.Mean * float64(l.Count) }

// recent returns an application's last n points.
func (h *history) recent(app string, n int) []point {
	points := h.points[app]
	return points[max(0, len(points)-n):]
}

// idleInterval is the time between samples while no page is open.
func (h *history) idleInterval() time.Duration {
	size := len(h.report.Hosts) + len(h.report.Apps)
	return min(slowestInterval, sampleInterval*time.Duration(1+size/sizePerInterval))
}
