package stage

import (
	"errors"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/keying"
	"github.com/weir/weir/host/internal/sandbox"
)

// Learn sets a stage's Needs and Keyed by what an instance of its module has asked for as it started.
func Learn(s *deployment.Step, module *sandbox.Module, operator *sandbox.Operator) error {
	s.Needs = operator.Needs(s.Builtin)
	if !module.Keyed() {
		if s.Keyed != nil && !s.Builtin {
			return errors.New("key, time and ttl are for a keyed service, and this module is not one; `weir new --keyed` writes an example")
		}
		s.Keyed = nil
		return nil
	}
	var k deployment.Keyed
	if s.Keyed != nil {
		k = *s.Keyed
	}
	k.Rules = (*deployment.TimeRules)(operator.TimeRules())
	k.Enveloped = s.Builtin
	s.Keyed = &k
	// A CSV row's fields are found in any letter case, and its input tells it from other records.
	s.Needs.Inputs = s.Needs.Inputs || len(k.Key) > 0 || k.EventTime()
	s.Needs.AllInputs = s.Needs.AllInputs || k.EventTime()
	return keying.Check(&k)
}
