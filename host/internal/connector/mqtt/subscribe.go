package mqtt

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/eclipse/paho.golang/paho"

	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/internal/sleep"
	"github.com/weir/weir/internal/strict"
)

// subscribe holds one connection until it fails.
func (s *source) subscribe(ctx context.Context, l *link) error {
	s.checkSession(l.connack)
	if err := s.request(ctx, l); err != nil {
		return err
	}
	s.peer.Up()
	session := "new"
	if l.connack.SessionPresent {
		session = "resumed"
	}
	s.peer.Log().Info("subscribed", "client_id", s.options.Session(s.env.App), "session", session)
	for {
		select {
		case old := <-s.sieve.found:
			// Its copy of a message may come first, and the other must find it still in force.
			if err := sleep.For(ctx, twinWait); err != nil {
				return err
			}
			s.sieve.end(old, time.Now())
			if err := unsubscribe(ctx, l, old); err != nil {
				return err
			}
			s.peer.Log().Info("ended an earlier subscription of the session", "topic", old)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *source) checkSession(connack *paho.Connack) {
	keeps := s.options.expiry()
	if p := connack.Properties; p != nil && p.SessionExpiryInterval != nil {
		keeps = min(keeps, time.Duration(*p.SessionExpiryInterval)*time.Second)
	}
	if keeps < s.options.expiry() && keeps != s.keeps {
		s.peer.Log().Warn("the broker has shortened the session's expiry; messages are lost if the source is away for longer",
			"session_expiry", strict.Duration(s.options.expiry()), "granted", strict.Duration(keeps))
	}
	if s.hadSession && !connack.SessionPresent {
		s.peer.Log().Warn("the broker has forgotten the session, so whatever it held for this source is lost; "+
			"it has no persistence, or the source was away for too long", "session_expiry", strict.Duration(keeps))
	}
	s.keeps = keeps
	s.hadSession = true
}

// request subscribes, and then ends what a session may hold of the filters that wider ones stand for.
func (s *source) request(ctx context.Context, l *link) error {
	const retainedIfNew, retainedNever = 1, 2
	var handling byte = retainedNever
	if s.options.Retained {
		handling = retainedIfNew
	}
	withIDs := l.connack.Properties == nil || l.connack.Properties.SubIDAvailable
	size := len(s.sieve.cover)
	if withIDs {
		size = 1
	}
	for group := range slices.Chunk(s.sieve.cover, size) {
		var request paho.Subscribe
		for _, f := range group {
			request.Subscriptions = append(request.Subscriptions, paho.SubscribeOptions{Topic: f.String(), QoS: 1, RetainHandling: handling})
		}
		if id := group[0].id(); withIDs && id != 0 {
			request.Properties = &paho.SubscribeProperties{SubscriptionIdentifier: &id}
		}
		if err := subscribeTo(ctx, l, &request); err != nil {
			return err
		}
	}
	for _, f := range s.sieve.wanted {
		if l.connack.SessionPresent && !s.sieve.cover.has(f) {
			if err := unsubscribe(ctx, l, f.String()); err != nil {
				return err
			}
		}
	}
	return nil
}

func subscribeTo(ctx context.Context, l *link, request *paho.Subscribe) error {
	granted, err := l.client.Subscribe(ctx, request)
	if errors.Is(err, paho.ErrInvalidArguments) {
		return remote.Final(err)
	} else if granted == nil {
		return err
	}
	for i, code := range granted.Reasons[:min(len(granted.Reasons), len(request.Subscriptions))] {
		if code == 0 {
			return errNoQoS
		} else if code >= firstFailureCode {
			return refusal("the subscription to "+request.Subscriptions[i].Topic, code)
		}
	}
	return nil
}

// unsubscribe takes any answer for a success: the sieve keeps out what a subscription that stays brings.
func unsubscribe(ctx context.Context, l *link, topic string) error {
	answer, err := l.client.Unsubscribe(ctx, &paho.Unsubscribe{Topics: []string{topic}})
	if answer != nil {
		return nil
	}
	return err
}
