package host_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
)

// Each schedule all but stops after its first step, so the count shows which one is in force, and from where.
func TestAPaceIsAddedChangedAndRemovedWithNothingLostOrDoubled(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, nil)
	var all strings.Builder
	feed := func(records int) {
		var more strings.Builder
		for i := range records {
			fmt.Fprintf(&more, "{\"n\":%d}\n", all.Len()+i)
		}
		all.WriteString(more.String())
		c.append("in.jsonl", more.String())
	}
	deploy := func(pace string, want host.Outcome, read int64) {
		t.Helper()
		if got := c.deploy("h1", fmt.Sprintf("{source: {file: in.jsonl, follow: true%s}, sink: {file: out}}", pace)); got != want {
			t.Fatalf("%q: the application was %s", pace, got)
		}
		feed(100)
		app := c.await("h1", "app", fmt.Sprint(read, " records"), func(a status.App) bool { return a.Checkpointed >= read })
		if app.Read != read {
			t.Fatalf("%q: %d records were read, want %d", pace, app.Read, read)
		}
	}
	c.append("in.jsonl", "")
	deploy("", host.Started, 100)
	deploy(", pace: {steps: [{rate: 300, for: 100ms}, {rate: 0, for: 1h}]}", host.Changed, 130)
	deploy(", pace: {steps: [{rate: 100, for: 100ms}, {rate: 0, for: 1h}]}", host.Changed, 140)
	deploy("", host.Changed, 400)
	wantSame(t, "out", c.read("out"), all.String())
	if log := c.log.String(); strings.Contains(log, "level=WARN") {
		t.Error("there is a warning")
	}
}
