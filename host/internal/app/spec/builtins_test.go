package spec

import (
	"strings"
	"testing"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/builtin"
)

func TestBuiltinsThatWouldMisleadTogetherAreRefused(t *testing.T) {
	const early, top = `{service: aggregate, config: {emit: 1s}}, `, `{service: top}, `
	for stages, want := range map[string]string{
		early + top: "",
		early + `{service: filter, config: {where: not partial}}, {service: running}`: "",
		early + top + `{service: aggregate}`:                                          "job.yaml:2: aggregate: it would take the early rows",
		`{service: dedupe, ttl: 1h}`:                                                  "",
		`{service: dedupe, ttl: 1h, config: {within: 1s}}`:                            "leave out `ttl`",
		`{service: join, config: {left: {source: air}, right: {where: x}}}`:           "",
		`{service: join, config: {left: {source: air}, right: {source: wnid}}}`:       `no source is named "wnid"; did you mean "wind"?`,
	} {
		app, err := Parse("/lab/job.yaml", []byte("source: [{name: air, file: a}, {name: wind, file: b}]\nstages: ["+stages+"]\nsink: {file: c}"))
		if err != nil {
			t.Fatal(err)
		}
		_, err = Compile(app, func(stage Stage) (steps []deployment.Step, _ error) {
			names, _ := builtin.Stages(stage.Service)
			for _, name := range names {
				steps = append(steps, deployment.Step{Service: name, Offered: stage.Service, Builtin: true})
			}
			return steps, nil
		})
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", stages, err, want)
		}
	}
}
