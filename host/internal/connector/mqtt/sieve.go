package mqtt

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/paho"
)

// sieve keeps out what the application did not ask for, which comes by a subscription that
// was widened or by one that the session had before. One goroutine calls passes.
type sieve struct {
	wanted, cover filters
	widened       bool
	// mayBeReused says that the session's name does not change with the topics.
	mayBeReused bool
	// found gets the old subscriptions that are to be ended.
	found chan string

	// last is the latest message, unless it came twice.
	last sifted
	// hadID says that a message has come by a present subscription. One that has no id is then no leftover of the queue.
	hadID bool

	mu    sync.Mutex
	ended map[string]time.Time // each old subscription that was found; zero while it is in force
}

type sifted struct {
	*paho.Publish
	id int
	// old is the filter that it came by, if that is known to be an old one.
	old string
	// live says, of one with no id, that a subscription without one is still in force.
	live bool
}

func (m sifted) isPresent() bool { return m.id != 0 && m.old == "" }

func newSieve(o *SourceOptions) *sieve {
	s := &sieve{mayBeReused: o.ClientID != "", found: make(chan string, maxOld), ended: map[string]time.Time{}}
	for _, topic := range o.Topics {
		s.wanted = append(s.wanted, parseFilter(topic))
	}
	s.cover = s.wanted.disjoint()
	s.widened = slices.ContainsFunc(s.cover, func(f filter) bool { return !s.wanted.has(f) })
	return s
}

func (s *sieve) passes(p *paho.Publish, arrived time.Time) bool {
	if !s.widened && !s.mayBeReused {
		return true
	}
	topic := parseFilter(p.Topic)
	m := sifted{Publish: p, live: s.hadID}
	if p.Properties != nil && p.Properties.SubscriptionIdentifier != nil {
		m.id = *p.Properties.SubscriptionIdentifier
	}
	if by := filterOf(m.id, topic); by != nil && !s.cover.has(by) {
		m.old = by.String()
		s.note(m.old)
	}
	s.hadID = s.hadID || m.isPresent()
	if !s.wanted.match(topic) {
		return m.isPresent() && !s.cover.match(topic) // the broker has rewritten its topic
	}
	if s.isTwin(m, arrived) {
		s.last = sifted{}
		return false
	}
	s.last = m
	return true
}

// isTwin reports whether a message and the last are copies of one, by a present subscription and an old one.
// What an old one alone has queued comes before anything by a present one.
func (s *sieve) isTwin(m sifted, arrived time.Time) bool {
	switch last := s.last; {
	case last.Publish == nil || last.isPresent() == m.isPresent() || last.Topic != m.Topic || !bytes.Equal(last.Payload, m.Payload):
		return false
	case last.isPresent():
		return true
	case last.old == "":
		return last.live
	default:
		s.mu.Lock()
		defer s.mu.Unlock()
		ended := s.ended[last.old]
		return ended.IsZero() || arrived.Before(ended) // It may have waited for the disk since.
	}
}

func (s *sieve) note(old string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.ended[old]; !known && len(s.ended) < maxOld {
		s.ended[old] = time.Time{}
		s.found <- old
	}
}

func (s *sieve) end(old string, at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended[old] = at
}
