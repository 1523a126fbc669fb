package fit

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/internal/feasible"
	"github.com/weir/weir/planner"
)

// runner runs an ingress's rounds, from one goroutine.
type runner struct {
	agent *Agent
	// failing says since when each host has failed to answer a survey.
	failing map[string]time.Time
	// outcome was found for these revisions of the overloaded hosts.
	outcome   *feasible.Outcome
	revisions map[string]uint64
	// failed is when rounds began to fail, and reported whether that has been logged.
	failed   time.Time
	reported bool
}

func newRunner(a *Agent) *runner {
	return &runner{agent: a, failing: map[string]time.Time{}}
}

// neighbourhood is a set of overloaded hosts that share no application with any other.
type neighbourhood struct {
	surveys   []feasible.Survey
	revisions map[string]uint64
	riders    map[string]rider
}

func (r *runner) step(ctx context.Context) {
	hosts := r.agent.undecided()
	if hosts == nil {
		clear(r.failing)
		r.outcome = nil
		r.failed = time.Time{}
		r.reported = false
		return
	}
	// A round fails now and then while routes change. Only a lasting failure is news.
	switch err := r.round(ctx, hosts); {
	case err == nil || ctx.Err() != nil:
		r.failed = time.Time{}
		r.reported = false
	case r.failed.IsZero():
		r.failed = time.Now()
	case !r.reported && time.Since(r.failed) > r.agent.timing.expiry:
		r.reported = true
		r.agent.log.Warn("FIT cannot find shares", "error", err)
	}
}

// round renews the shares. Tables travel only if a host's loads have changed.
func (r *runner) round(ctx context.Context, hosts []string) error {
	id := rand.Uint64()
	n, err := r.explore(ctx, id, hosts)
	if err != nil {
		return err
	}
	if r.outcome == nil || !maps.Equal(n.revisions, r.revisions) {
		options := planner.FITOptions{Error: ErrorBound, Size: tableSize, Passes: pricePasses}
		if r.outcome != nil {
			options.Previous = r.outcome.Keep
		}
		outcome, err := planner.RunFIT(n.surveys, r.asker(ctx, id, n), options)
		if err != nil {
			return err
		}
		r.outcome = outcome
		r.revisions = n.revisions
	}
	r.publish(ctx, n)
	return nil
}

// asker sends queries down a chain. During a long round it renews the previous
// shares, so that other ingresses do not start rounds of their own.
func (r *runner) asker(ctx context.Context, id uint64, n *neighbourhood) feasible.Ask {
	a, renewed := r.agent, time.Now()
	return func(chain []string, q *feasible.Query) (*feasible.Reply, error) {
		if r.outcome != nil && time.Since(renewed) > a.timing.lease/3 {
			r.publish(ctx, n)
			renewed = time.Now()
		}
		ctx, cancel := context.WithTimeout(ctx, a.timing.pass)
		defer cancel()
		return forward(ctx, a.node, passRequest{a.header(), id, chain, q})
	}
}

// explore surveys hosts, then the hosts of every application on those that are
// overloaded, and so on.
func (r *runner) explore(ctx context.Context, id uint64, hosts []string) (*neighbourhood, error) {
	n := &neighbourhood{revisions: map[string]uint64{}, riders: map[string]rider{}}
	seen := map[string]bool{}
	for _, member := range r.agent.node.Members() {
		seen[member.Name] = !member.Alive
	}
	for len(hosts) > 0 {
		slices.Sort(hosts)
		hosts = slices.DeleteFunc(slices.Compact(hosts), func(host string) bool { return seen[host] })
		replies, err := r.survey(ctx, id, hosts)
		if err != nil {
			return nil, err
		}
		var next []string
		for i, reply := range replies {
			seen[hosts[i]] = true
			if reply.Survey == nil {
				continue
			}
			n.surveys = append(n.surveys, *reply.Survey)
			n.revisions[hosts[i]] = reply.Revision
			for _, rider := range reply.Riders {
				n.riders[rider.App] = rider
				next = append(next, rider.Hosts...)
			}
		}
		hosts = next
	}
	return n, nil
}

// survey asks hosts at once. One that does not answer fails the round, as it may
// only be busy, until it has been silent long enough to count as having no limits.
func (r *runner) survey(ctx context.Context, id uint64, hosts []string) (_ []surveyReply, err error) {
	a := r.agent
	replies, errs := make([]surveyReply, len(hosts)), make([]error, len(hosts))
	var calls sync.WaitGroup
	for i, host := range hosts {
		calls.Go(func() {
			replies[i], errs[i] = call[surveyReply](ctx, a, host, methodSurvey, surveyRequest{a.header(), id})
		})
	}
	began := time.Now()
	calls.Wait()
	for i, host := range hosts {
		if errs[i] == nil {
			delete(r.failing, host)
			continue
		}
		if r.failing[host].IsZero() {
			r.failing[host] = began
		}
		if time.Since(r.failing[host]) < a.timing.silence {
			err = fmt.Errorf("%s: %w", host, errs[i])
		}
	}
	return replies, err
}

// publish gives each ingress its shares. One that misses them soon runs a round itself.
func (r *runner) publish(ctx context.Context, n *neighbourhood) {
	a := r.agent
	var calls sync.WaitGroup
	for ingress, apps := range r.shares(n) {
		calls.Go(func() {
			if _, err := call[none](ctx, a, ingress, methodShares, sharesRequest{a.header(), apps}); err != nil {
				a.log.Debug("FIT shares were not delivered", "peer", ingress, "error", err)
			}
		})
	}
	calls.Wait()
}

// shares sorts the outcome by ingress and application.
func (r *runner) shares(n *neighbourhood) map[string]map[string]share {
	errorOf, competes := map[string]float64{}, map[string]bool{}
	for _, group := range r.outcome.Groups {
		for _, app := range group.Inputs {
			errorOf[app] = group.Error
		}
	}
	for _, survey := range n.surveys {
		for _, input := range survey.Inputs {
			competes[input.Name] = true
		}
	}
	shares := map[string]map[string]share{}
	for app, rider := range n.riders {
		keep := r.outcome.Keep[app]
		if !competes[app] {
			keep = slices.Repeat([]float64{1}, max(rider.Outputs, 0))
		}
		if len(keep) == 0 || len(keep) != rider.Outputs {
			continue
		}
		if shares[rider.Ingress] == nil {
			shares[rider.Ingress] = map[string]share{}
		}
		shares[rider.Ingress][app] = share{keep, errorOf[app]}
	}
	return shares
}
