package flow

import (
	"slices"
	"testing"
	"time"
)

// review is a survey's work on the crew. It returns the hosts that are asked to prepare.
func review(c *crew, named ...string) (asked []string) {
	c.follow()
	c.regroup(zero)
	c.engage(zero, named, Prepare{})
	for _, prepare := range emitted[Prepare](c.setting) {
		asked = append(asked, prepare.Host)
	}
	return asked
}

func wantHosts(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestAHostIsPreparedWhenAPlanFirstNamesIt(t *testing.T) {
	c := newCrew(testSetting(chain(1)), []string{"", "a"})
	wantHosts(t, "asked at the start", review(c), "a")
	c.prepared(zero, Prepared{Host: "a", Incarnation: 1}, false)
	wantHosts(t, "asked for a plan", review(c, "a", "c"), "c")
	wantHosts(t, "candidates", c.candidates[0], "a", "b", "c")
	wantHosts(t, "usable", c.usable[0], "a")
	c.warm()
	if warmed := emitted[Warm](c.setting); len(warmed) != 1 || warmed[0].Host != "b" {
		t.Errorf("warmed %v", warmed)
	}
}

func TestAStepTriesEveryHostBeforeItFails(t *testing.T) {
	d := chain(1)
	d.Steps[0].Hosts = []string{"b", "c"}
	c := newCrew(testSetting(d), []string{"", "a"})
	wantHosts(t, "asked at the start", review(c), "a", "b")
	c.prepared(zero, Prepared{Host: "b", Refusal: "no memory"}, false)
	wantHosts(t, "asked after a refusal", review(c), "c")
	if what, final := c.lacking(); what != "" || final {
		t.Errorf("while c prepares the flow lacks %q", what)
	}
	c.prepared(zero, Prepared{Host: "c", Refusal: "no memory"}, false)
	review(c)
	if what, final := c.lacking(); what != "no memory" || !final {
		t.Errorf("after all refused the flow lacks %q, final: %v", what, final)
	}
}

func TestAHomeIsGivenUpOnlyWhenItIsLostAndAnotherWillDo(t *testing.T) {
	for name, test := range map[string]struct {
		hosts            []string
		silence          time.Duration
		draining         bool
		givenUp, leaving bool
	}{
		"briefly silent":   {silence: time.Second},
		"lost":             {silence: 4 * time.Second, givenUp: true},
		"lost, and pinned": {silence: 4 * time.Second, hosts: []string{"b"}},
		"draining":         {draining: true, leaving: true},
	} {
		d := chain(1)
		d.Steps[0].Stateful = true
		d.Steps[0].Hosts = test.hosts
		c := newCrew(testSetting(d), []string{"b", "a"})
		review(c)
		c.seen.Hosts[1].Silence = test.silence
		c.seen.Hosts[1].Draining = test.draining
		if cause, leaving := c.checkHomes(nil, true); (cause != "") != test.givenUp || leaving != test.leaving {
			t.Errorf("%s: the cause is %q, leaving: %v", name, cause, leaving)
		}
	}
}
