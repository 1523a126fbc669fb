package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/flow/message"
)

func (s *Server) drain(ctx context.Context, req DrainRequest) ([]string, error) {
	if err := s.checkHost(req.Host); err != nil {
		return nil, err
	}
	return hostDrain.Call(ctx, s.Node, req.Host, req)
}

func (s *Server) drainSelf(ctx context.Context, req DrainRequest) ([]string, error) {
	if req.Undo {
		s.Links.SetDraining(false)
		return nil, nil
	}
	return s.DrainSelf(ctx)
}

// DrainSelf has every ingress move its work off this host, and returns what can go nowhere else. It needs no quorum.
func (s *Server) DrainSelf(ctx context.Context) (pinned []string, err error) {
	s.Links.SetDraining(true)
	err = poll(ctx, func() bool {
		answers := askAlive(ctx, s, hostHolds, draining{Host: s.Node.Name(), Incarnation: s.Links.Incarnation()})
		moving := slices.ContainsFunc(s.liveIngresses(), func(host string) bool {
			_, answered := answers[host]
			return !answered
		})
		pinned = nil
		for _, h := range answers {
			moving, pinned = moving || h.Moving, append(pinned, h.Pinned...)
		}
		return !moving
	})
	if err != nil {
		return nil, fmt.Errorf("work is still moving off %s: %w", s.Node.Name(), err)
	}
	slices.Sort(pinned)
	return pinned, nil
}

func (s *Server) liveIngresses() (hosts []string) {
	alive := catalog.Alive(s.Node)
	for _, d := range s.Catalog.State().Apps {
		hosts = append(hosts, d.Ingresses...)
	}
	return slices.DeleteFunc(hosts, func(host string) bool { return !slices.Contains(alive, host) })
}

func (s *Server) ownHoldings(_ context.Context, d draining) (h holdings, _ error) {
	s.Links.Heard(d.Host, message.Pong{Incarnation: d.Incarnation, Draining: true})
	for _, flow := range s.Flows("") {
		moving, pinned := flow.Holds(d.Host)
		h.Moving = h.Moving || moving
		for _, what := range pinned {
			h.Pinned = append(h.Pinned, flow.Name+": "+what)
		}
	}
	return h, nil
}
