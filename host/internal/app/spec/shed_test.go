package spec

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/host/internal/app/deployment"
)

func TestWhatCannotBeShedByValueIsRefused(t *testing.T) {
	const join = "{service: join, config: {left: {where: a, key: id}, right: {where: b, key: id}}}"
	builtins := func(s Stage) ([]deployment.Step, error) {
		step := deployment.Step{Service: s.Service, Offered: s.Service, Builtin: true}
		if s.Service == "join" {
			return []deployment.Step{step, step}, nil
		}
		return []deployment.Step{step}, nil
	}
	for _, c := range []struct{ stages, shed, want string }{
		{"", "protect: 'level ='", "app.yaml:4"},
		{"", "protect: alarm, by: [station, kind]", ""},
		{"{service: filter}, " + join + ", {service: select}", "protect: alarm", ""},
		{join, "by: id", "cannot also have `by`"},
		{"{service: select}, " + join, "weight: 1", "select cannot come before it"},
		{join + ", " + join, "weight: 1", "only one join"},
		{join + ", {service: filter}, " + join, "weight: 1", "only one join"},
	} {
		app, err := Parse("app.yaml", fmt.Appendf(nil, "source: {file: \"-\"}\nstages: [%s]\nsink: {file: \"-\"}\nshed: {latency: 1s, %s}", c.stages, c.shed))
		if err == nil {
			_, err = Compile(app, builtins)
		}
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s with %s: got %v, want %q", c.stages, c.shed, err, c.want)
		}
	}
}
