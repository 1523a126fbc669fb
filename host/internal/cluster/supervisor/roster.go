package supervisor

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/overlay"
)

// rosterAge is how long all ingresses share one view of the hosts.
const rosterAge = 100 * time.Millisecond

type roster struct {
	node    *overlay.Node
	catalog *catalog.Catalog

	mu    sync.Mutex
	list  []flow.Host
	at    time.Time
	index uint64
}

func (r *roster) hosts() []flow.Host {
	r.mu.Lock()
	defer r.mu.Unlock()
	state := r.catalog.State()
	if time.Since(r.at) < rosterAge && state.Index == r.index {
		return r.list
	}
	ingresses := map[string]int{}
	for _, d := range state.Apps {
		for _, host := range d.Ingresses {
			ingresses[host]++
		}
	}
	r.list = nil
	r.at = time.Now()
	r.index = state.Index
	for _, m := range catalog.Members(r.node) {
		if m.CPU > 0 {
			r.list = append(r.list, flow.Host{Name: m.Name, Machine: m.Machine, Alive: m.Alive, Services: m.Services, CPU: m.CPU, Net: m.Net, Ingresses: ingresses[m.Name]})
		}
	}
	slices.SortFunc(r.list, func(a, b flow.Host) int { return cmp.Compare(a.Name, b.Name) })
	return r.list
}

// PlaceShard returns the live host best placed to take one more shard beside those in taken, or "".
func (s *Supervisor) PlaceShard(taken []string) string {
	hosts := slices.DeleteFunc(slices.Clone(s.roster.hosts()), func(h flow.Host) bool {
		return !h.Alive || s.Links.Watch(h.Name, false).Draining
	})
	if len(hosts) == 0 {
		return ""
	}
	shards := map[string]int{}
	for _, host := range taken {
		shards[host]++
	}
	return slices.MinFunc(hosts, func(a, b flow.Host) int {
		return cmp.Or(cmp.Compare(shards[a.Name], shards[b.Name]), cmp.Compare(float64(a.Ingresses+1)/a.CPU, float64(b.Ingresses+1)/b.CPU))
	}).Name
}

// MoveShards gives the shards of dead hosts to others. Only the leader calls it.
func (s *Supervisor) MoveShards(ctx context.Context) {
	for _, d := range s.Catalog.State().Apps {
		if len(d.Ingresses) == 1 {
			continue
		}
		taken := slices.Clone(d.Ingresses)
		for shard, from := range d.Ingresses {
			alive := slices.ContainsFunc(s.roster.hosts(), func(h flow.Host) bool { return h.Name == from && h.Alive })
			if alive {
				continue
			}
			to := s.PlaceShard(taken)
			if to == "" {
				return
			}
			if s.pass(ctx, d, shard, to) != nil {
				return
			}
			taken[shard] = to
		}
	}
}
