package planner

import (
	"slices"
	"strings"
	"testing"
)

// onlyUsed lists just the hosts that its applications can use, as a leader does. "x:ab" is x on the hosts a and b.
func onlyUsed(apps string) *Problem {
	p := &Problem{}
	var used []string
	for app := range strings.FieldsSeq(apps) {
		name, letters, _ := strings.Cut(app, ":")
		hosts := strings.Split(letters, "")
		p.Apps, used = append(p.Apps, pipeline(name, 1, 0.001, hosts)), append(used, hosts...)
	}
	slices.Sort(used)
	p.Hosts = oneCoreHosts(slices.Compact(used)...)
	return p.Tidy()
}

func TestAHostThatComesOrGoesWithAnApplicationIsNotTheCause(t *testing.T) {
	for _, test := range []struct{ before, after, want string }{
		{"", "x:ab", "application x started"},
		{"x:ab", "", "application x stopped"},
		{"x:ab", "x:ab y:bc", "application y started"},
		{"x:ab y:bc", "x:ab", "application y stopped"},
		{"x:ab y:b", "x:a", "host b is no longer usable"},
		{"x:a", "x:ab y:b", "host b became usable"},
	} {
		if got := onlyUsed(test.after).difference(onlyUsed(test.before)); got != test.want {
			t.Errorf("from %q to %q: got %q, want %q", test.before, test.after, got, test.want)
		}
	}
}
