package flow

import (
	"maps"
	"slices"
	"testing"

	"github.com/weir/weir/planner"
)

func via(host string, share float64) planner.Route {
	return planner.Route{Hosts: []string{host, "a"}, Share: share}
}

func TestRecordsAreDealtByShare(t *testing.T) {
	r := router{setting: testSetting(chain(1)), plan: planner.AppPlan{Routes: []planner.Route{via("a", 0.2), via("b", 0.6), via("c", 0.2)}}}
	usable := [][]string{{"a", "b"}, {"a"}}
	r.choose(usable, usable)
	dealt := map[string]int{}
	for range 100 {
		dealt[r.deal(10)[0]] += 10
	}
	if !maps.Equal(dealt, map[string]int{"a": 250, "b": 750}) {
		t.Errorf("without c the records went to %v", dealt)
	}
}

func TestRoutesStayUntilThoseOfANewPlanArePrepared(t *testing.T) {
	r := router{setting: testSetting(chain(1))}
	all := [][]string{{"a", "b", "c"}, {"a"}}
	for _, c := range []struct {
		planned            string
		usable, candidates [][]string
		want               string
	}{
		{"b", all, all, "b"},
		{"c", [][]string{{"a", "b"}, {"a"}}, all, "b"},
		{"c", all, all, "c"},
		{"c", [][]string{{"a", "b"}, {"a"}}, [][]string{{"a", "b"}, {"a"}}, "a"},
	} {
		r.plan.Routes = []planner.Route{via(c.planned, 1)}
		r.choose(c.usable, c.candidates)
		if got := r.deal(1); !slices.Equal(got, via(c.want, 1).Hosts) {
			t.Errorf("%+v: the route is %v", c, got)
		}
	}
}
