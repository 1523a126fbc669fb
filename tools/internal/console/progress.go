package console

import (
	"fmt"
	"strings"
	"time"

	"github.com/weir/weir/host/status"
)

const barWidth = 20

// Progress describes a run in one line. The zero value is ready for use.
type Progress struct {
	// since is when the fraction read was first known, and from what it was then.
	since time.Time
	from  float64
}

// Describe has a bar and the time left if every input has a known length. The slowest application decides both.
func (p *Progress) Describe(apps []status.App, now time.Time) string {
	var sum status.App
	fraction, starting := 1.0, true
	for _, app := range apps {
		sum.Read += app.Read
		sum.Shed += app.Shed
		sum.Rejected += app.Rejected
		sum.Rate += app.Rate
		starting = starting && app.Starting
		if app.State == status.Running {
			fraction = min(fraction, app.Progress)
		}
	}
	if starting {
		return "starting"
	}
	text := fmt.Sprintf("read %s at %s", Count(sum.Read), Rate(sum.Rate))
	if fraction > 0 {
		filled := int(fraction * barWidth)
		text = fmt.Sprintf("[%s%s] %2d%% %s%s", strings.Repeat("=", filled), strings.Repeat(" ", barWidth-filled), int(100*fraction), text, p.left(fraction, now))
	}
	if sum.Shed > 0 {
		text += ", shed " + Count(sum.Shed)
	}
	if sum.Rejected > 0 {
		text += ", rejected " + Count(sum.Rejected)
	}
	return text
}

func (p *Progress) left(fraction float64, now time.Time) string {
	if p.since.IsZero() || fraction < p.from {
		p.since = now
		p.from = fraction
	}
	if fraction == p.from {
		return ""
	}
	left := time.Duration(float64(now.Sub(p.since)) * (1 - fraction) / (fraction - p.from))
	return fmt.Sprintf(", %v left", left.Round(time.Second))
}
