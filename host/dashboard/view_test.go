package dashboard

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/weir/weir/host/status"
)

func TestTheViewShowsWhatIsLinkedOrShownOrWorstAsOfItsPause(t *testing.T) {
	t.Parallel()
	c := newCluster(nil, nil)
	sample := func(second int64) {
		apps := []status.App{{Name: "calm", Health: status.Healthy}, {Name: "ill", Health: status.Stalled}, {Name: "slow", Health: status.Behind}}
		for i := range apps {
			apps[i].Read = second
		}
		c.history.Store(c.history.Load().extend(time.Unix(second, 0), status.Report{Apps: apps}))
	}
	ask := func(query string) string {
		values, _ := url.ParseQuery(query)
		switch v, err := c.view(t.Context(), question{Values: values}); {
		case err != nil:
			return "gone"
		case v.App == nil:
			return "no " + v.Missing
		default:
			return fmt.Sprint(v.App.Name, " ", v.App.Read)
		}
	}
	sample(1)
	ask("")
	ask("at=1")
	for second := range int64(3 * keptMoments) {
		sample(2 + second)
		ask("")
	}
	sample(100)
	for query, want := range map[string]string{
		"": "ill 100", "shown=calm": "calm 100", "shown=removed": "ill 100", "app=slow&shown=calm": "slow 100", "app=removed&shown=calm": "no removed",
		"app=slow&at=1": "slow 1", "app=slow&at=2": "gone",
	} {
		if got := ask(query); got != want {
			t.Errorf("%q shows %q, want %q", query, got, want)
		}
	}
}

func TestTheRegionCountsRecordsThatArriveAndAreNotRead(t *testing.T) {
	t.Parallel()
	h := &history{}
	for second := range int64(5) {
		hog := status.App{Name: "hog", State: status.Running, Read: 10 * second, Backlog: 990 * second}
		h = h.extend(time.Unix(second, 0), status.Report{Apps: []status.App{hog}})
	}
	if rate := h.presentRates("hog")["hog"]; rate < 999 || rate > 1001 {
		t.Errorf("records arrive at %v a second", rate)
	}
}
