package deployment_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/planner"
)

// chain makes stages follow each other, as the revision after old.
func chain(old *deployment.Deployment, steps ...deployment.Step) *deployment.Deployment {
	d := &deployment.Deployment{Steps: append(slices.Clone(steps), deployment.Step{Sink: &deployment.Sink{}})}
	d.Steps[0].Parent = planner.Ingress
	for i := range steps {
		d.Steps[i+1].Parent = i
	}
	d.Inherit(old)
	d.Revision = 1
	return d
}

func TestARefusalSaysWhatChanged(t *testing.T) {
	stateful := deployment.Step{Service: "sum", Module: "1", Stateful: true, Config: json.RawMessage(`{"a":1,"b":2}`), Files: deployment.Files{"f": {"1"}, "g": {"1"}}}
	byKey := stateful
	byKey.Keyed = &deployment.Keyed{Key: []string{"s"}, Time: "t"}
	for _, c := range []struct {
		was    deployment.Step
		change func(*deployment.Step)
		want   string
	}{
		{stateful, func(s *deployment.Step) { s.Module = "2" }, "and its module changed"},
		{stateful, func(s *deployment.Step) { s.Config = json.RawMessage(`{"a":1,"b":3}`) }, "and its config (b) changed"},
		{stateful, func(s *deployment.Step) { s.Files = deployment.Files{"f": {"1"}, "g": {"2"}} }, "and its file g changed"},
		{stateful, func(s *deployment.Step) { *s = deployment.Step{Service: "other", Module: "2"} }, "and it was removed"},
		{stateful, func(s *deployment.Step) { *s = byKey }, "which the old one was not"},
		{byKey, func(s *deployment.Step) { s.Keyed = nil }, "and its new module is not keyed"},
		{byKey, func(s *deployment.Step) { s.Keyed = &deployment.Keyed{} }, "and its key changed from [s] to none"},
		{byKey, func(s *deployment.Step) { s.Keyed = &deployment.Keyed{Key: []string{"s"}, TTL: time.Hour} }, "may forget every key at once"},
		{byKey, func(s *deployment.Step) {
			*s = deployment.Step{Service: "new", Module: "2", Stateful: true, Keyed: &deployment.Keyed{Key: []string{"s"}}}
		}, ""},
	} {
		old, now := chain(nil, c.was), c.was
		c.change(&now)
		if got := chain(old, now).Discards(old); !strings.HasSuffix(got, c.want) || c.want == "" && got != "" {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestAKeyedStageContinuesTheOneMostLikeIt(t *testing.T) {
	keyed := func(service, module string) deployment.Step {
		return deployment.Step{Service: service, Module: module, Stateful: true, Keyed: &deployment.Keyed{Key: []string{"s"}}}
	}
	old := chain(nil, keyed("a", "1"), keyed("b", "1"))
	d := chain(old, keyed("c", "1"), keyed("b", "2"), keyed("a", "1"))
	if ids, was := d.IDs(), old.IDs(); slices.Contains(was, ids[0]) || ids[1] != was[1] || ids[2] != was[0] {
		t.Errorf("the stages went from %q to %q", was, ids)
	}
	if upgrades := d.Upgrades(old); len(upgrades) != 1 || upgrades[1].Service != "b" {
		t.Errorf("the upgrades are %+v", upgrades)
	}
}
