package planner

import "testing"

func TestEveryOverfullResourceNearTheFullestIsNamed(t *testing.T) {
	p := &Problem{Hosts: oneCoreHosts("a", "b", "c"), Apps: []App{pipeline("one", 1000, 0.005, nil)}}
	routes := []Route{{[]string{"a"}, 0.41}, {[]string{"b"}, 0.40}, {[]string{"c"}, 0.19}}
	space := p.space()
	if got := p.shortage(space, p.routing(space, &Plan{Apps: []AppPlan{{Name: "one", Routes: routes}}}), p.rates()); got != "cpu of a, b" {
		t.Errorf("got %q", got)
	}
}
