package admin

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/cluster/supervisor"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/status"
)

const announceTimeout, successorTimeout = 200 * time.Millisecond, 10 * time.Second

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
	// A caller that gives up must not leave a flow between two hosts.
	stay := s.Leave(context.WithoutCancel(ctx))
	pinned, err := s.AwaitVacated(ctx)
	return slices.Sorted(slices.Values(append(stay, pinned...))), err
}

// Leave starts to drain this host, and hands its ingresses over. It says why each that is not done stays.
func (s *Server) Leave(ctx context.Context) (stay []string) {
	s.Links.SetDraining(true)
	flows := s.Flows("")
	if len(flows) > 0 {
		s.announceDraining(ctx) // Else a successor might give this host work.
	}
	reasons := make([]string, len(flows))
	var leaving sync.WaitGroup
	for i, flow := range flows {
		leaving.Go(func() {
			if err := s.HandOver(ctx, flow); err == nil {
				s.awaitSuccessor(ctx, flow)
			} else if flow.Report().App.State != status.Done {
				reasons[i] = flow.Name + ": " + err.Error()
			}
		})
	}
	leaving.Wait()
	return slices.DeleteFunc(reasons, func(reason string) bool { return reason == "" })
}

// announceDraining does not wait long: a host that is up hears of it with its next ping anyway.
func (s *Server) announceDraining(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, announceTimeout)
	defer cancel()
	askAlive(ctx, s, hostHolds, draining{Host: s.Node.Name(), Incarnation: s.Links.Incarnation()})
}

// awaitSuccessor lets the next ingress start, so that it can say what it still has on this host.
func (s *Server) awaitSuccessor(ctx context.Context, flow *supervisor.Flow) {
	ctx, cancel := context.WithTimeout(ctx, successorTimeout)
	defer cancel()
	state := s.Catalog.State()
	if d := state.Apps[flow.App]; d != nil && flow.Shard < len(d.Ingresses) {
		_, _ = hostAwait.Call(ctx, s.Node, d.Ingresses[flow.Shard], awaited{App: d.Name, Revision: d.Revision, Index: state.Index})
	}
}

// AwaitVacated has every ingress move its work off this host, and returns what can go nowhere else. It needs no quorum.
func (s *Server) AwaitVacated(ctx context.Context) (pinned []string, err error) {
	err = poll(ctx, func() bool {
		answers := askAlive(ctx, s, hostHolds, draining{Host: s.Node.Name(), Incarnation: s.Links.Incarnation()})
		moving := slices.ContainsFunc(s.liveIngresses(), func(host string) bool {
			_, answered := answers[host]
			return !answered
		})
		pinned = nil
		for _, h := range answers {
			moving = moving || h.Moving
			pinned = append(pinned, h.Pinned...)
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
			h.Pinned = append(h.Pinned, flow.Name+": "+what+" can run on no other host")
		}
	}
	return h, nil
}
