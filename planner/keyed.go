package planner

import (
	"slices"

	"github.com/weir/weir/planner/internal/region"
	"github.com/weir/weir/planner/internal/route"
)

const (
	// Each holder gets a part of every batch, whatever its share. A plan is priced for up to mostParts.
	mostParts = 4
	// Where under one record in 1/folded reaches the stage, and too few to divide a batch, each has many keys and goes to every holder.
	folded = 0.1
	// A byte of state takes about moveCPU to export, send and load. A move must repay that within moveHorizon.
	moveCPU, moveHorizon = 30e-9, 60
)

// Shares gives the fraction of a stage's records that each host gets.
func (a AppPlan) Shares(stage int) map[string]float64 {
	shares := map[string]float64{}
	for _, r := range a.Routes {
		if stage < len(r.Hosts) {
			shares[r.Hosts[stage]] += r.Share
		}
	}
	return shares
}

// Through returns a copy whose routes name a keyed stage's home in place of its holders.
func (a AppPlan) Through(stage int, home string) AppPlan {
	var routes []Route
	for _, r := range a.Routes {
		if stage < len(r.Hosts) {
			r.Hosts = slices.Clone(r.Hosts)
			r.Hosts[stage] = home
		}
		if i := slices.IndexFunc(routes, func(other Route) bool { return slices.Equal(other.Hosts, r.Hosts) }); i >= 0 {
			routes[i].Share += r.Share
		} else {
			routes = append(routes, r)
		}
	}
	a.Routes = routes
	return a
}

func (k *Keyed) validate() error {
	if k == nil {
		return nil
	}
	return inRange(quantity{"the CPU of its home", k.CPU}, quantity{"state", k.State}, quantity{"room", k.Room}, quantity{"hot share", k.Hot})
}

// addKeyed completes a compiled stage, which so many records reach for each of the application's.
func (p *Problem) addKeyed(compiled *route.Stage, app *App, s int, records float64, net *route.Network, lists *hostLists) {
	stage := &app.Stages[s]
	home, known := lists.index[stage.Keyed.Home]
	if !known {
		compiled.Hosts = nil
		return
	}
	parts, sent := float64(min(len(compiled.Hosts), mostParts)), compiled.Bytes
	if records*app.Batch < mostParts && records < folded {
		sent *= parts
	}
	hop := func(bytes float64) route.Hop {
		return route.Hop{Bytes: bytes, CPU: app.hopPerRecord()*parts + p.HopCPU*bytes}
	}
	k := &route.Keyed{
		Home: home, CPU: records * stage.Keyed.CPU, Out: hop(sent), Back: hop(records * stage.Selectivity * stage.Bytes),
		Cores: make([]int, len(p.Hosts)), State: stage.Keyed.State, Room: 1,
	}
	if room := stage.Keyed.Room; room > 0 && room < k.State {
		k.Room = room / k.State
	}
	if p.Hosts[home].CPU > 1 && k.CPU > 0 {
		k.Core = net.Add(route.Core, stage.Name, 1)
	}
	largest := 0.0
	for _, h := range compiled.Hosts {
		host, count := &p.Hosts[h], net.Hosts[h].Count
		largest = max(largest, min(1, host.CPU/count))
		if host.CPU > count {
			k.Cores[h] = net.Add(route.Core, stage.Name+" on "+host.Name, count)
		}
	}
	if hot := min(1, stage.Keyed.Hot); hot > 0 && largest > 0 {
		compiled.Core = net.Add(route.Core, "the hottest key of "+stage.Name, largest/hot)
	}
	compiled.Keyed = k
}

// withKeysSettled returns a routing like fresh that fits the hosts' memory, and moves only the state that is worth moving.
func (b *barre) withKeysSettled(fresh region.Routing, wishes, claims region.Ray) region.Routing {
	if b.inForce == nil {
		return b.space.House(fresh, wishes)
	}
	return b.space.Restrain(b.routing, fresh, wishes, func(staying region.Routing, bytes float64) float64 {
		gain := b.worthwhile(b.space.Reach(staying, wishes))
		if b.space.Reach(staying, claims) < 1 {
			return gain
		}
		return gain + bytes*moveCPU/moveHorizon
	})
}
