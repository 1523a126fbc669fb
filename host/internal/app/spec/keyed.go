package spec

import (
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/builtin"
	"github.com/weir/weir/host/internal/keying"
	"github.com/weir/weir/internal/strict"
)

// Keyed returns the stage's settings for a keyed service, or nil if it has none.
func (s *Stage) Keyed() *deployment.Keyed {
	if !s.namesFields() && s.TTL == 0 {
		return nil
	}
	return &deployment.Keyed{Key: s.Key, Time: s.Time, TimeLayout: s.TimeLayout, TimeZone: s.TimeZone, TTL: time.Duration(s.TTL)}
}

func (s *Stage) namesFields() bool {
	return s.Key != nil || s.Time != "" || s.TimeLayout != "" || s.TimeZone != ""
}

func (s *Stage) checkKeyed() error {
	_, isBuiltin := builtin.Stages(s.Service)
	switch {
	case s.Keyed() == nil:
		return nil
	case s.Split != nil:
		return errors.New("key, time and ttl belong to the stages in a split, not to the split")
	case isBuiltin && s.namesFields():
		return fmt.Errorf("key and time are for a keyed service of your own; %s has all its settings under config", s.Service)
	case isBuiltin && !builtin.TakesTTL(s.Service):
		return strict.At("ttl", fmt.Errorf("%s takes no ttl", s.Service))
	case s.Key != nil && len(s.Key) == 0:
		return strict.At("key", errors.New("key is empty; leave it out to give all records one key"))
	}
	return keying.Check(s.Keyed())
}
