package admin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/cluster/catalog"
)

// place chooses the ingresses and checks that every step has a host. An
// application stays where it is, whichever host it is changed through.
func (s *Server) place(d, old *deployment.Deployment) error {
	for _, named := range d.SourceHosts() {
		if err := s.checkHost(named); err != nil {
			return fmt.Errorf("%s: source: %w", d.File, err)
		}
	}
	switch {
	case old != nil && s.staysPut(d, old):
		d.Ingresses = slices.Clone(old.Ingresses)
	case len(d.Ingresses) == 1:
		d.Ingresses[0] = s.firstIngress(d)
	default:
		for shard := range d.Ingresses {
			d.Ingresses[shard] = cmp.Or(s.PlaceShard(d.Ingresses[:shard]), s.Node.Name())
		}
	}
	if len(d.Ingresses) == 1 && !slices.Contains(catalog.Alive(s.Node), d.Ingresses[0]) {
		return fmt.Errorf("%s: its source is on %s, which is down", d.Name, d.Ingresses[0])
	}
	members := catalog.Members(s.Node)
	for i := range d.Steps {
		if step := &d.Steps[i]; step.Sink != nil && (!step.Sink.Portable || d.Attached != nil) && len(step.Hosts) == 0 && len(d.Ingresses) == 1 {
			step.Hosts = []string{s.defaultSinkHost(*step, d, old)}
		}
		if err := s.checkPlace(d.Steps[i], members); err != nil {
			return fmt.Errorf("%s: %w", d.Describe(i), err)
		}
	}
	return nil
}

// staysPut reports whether d goes on at the ingresses of old. One that d no longer allows then hands over by itself.
func (s *Server) staysPut(d, old *deployment.Deployment) bool {
	named := d.SourceHosts()
	switch {
	case len(old.Ingresses) != len(d.Ingresses) || s.checkHost(old.Ingresses[0]) != nil:
		return false
	case len(named) == 0 || slices.Contains(named, old.Ingresses[0]):
		return true
	case len(named) == 1:
		return s.Durable && d.SameSources(old) && old.MayEnter(named[0])
	}
	return s.Durable && d.SameSources(old) && d.Moves()
}

// firstIngress returns the best host for an application to start at: the first of its own that can work, or else this one.
func (s *Server) firstIngress(d *deployment.Deployment) string {
	alive := catalog.Alive(s.Node)
	up := slices.DeleteFunc(slices.Clone(d.SourceHosts()), func(host string) bool { return !slices.Contains(alive, host) })
	working := slices.DeleteFunc(slices.Clone(up), func(host string) bool { return s.Links.Watch(host, false).Draining })
	return slices.Concat(working, up, d.SourceHosts(), []string{s.Node.Name()})[0]
}

func (s *Server) defaultSinkHost(sink deployment.Step, d, old *deployment.Deployment) string {
	if old == nil {
		return s.Node.Name()
	}
	for _, was := range old.Steps {
		if was.Sink != nil && len(was.Sink.Hosts) == 0 && was.Sink.Place == sink.Sink.Place && len(was.Hosts) == 1 && s.checkHost(was.Hosts[0]) == nil {
			return was.Hosts[0]
		}
	}
	if len(d.SourceHosts()) == 0 {
		return d.Ingresses[0]
	}
	return s.Node.Name()
}

func (s *Server) checkPlace(step deployment.Step, members []catalog.Member) error {
	for _, host := range step.Hosts {
		if err := s.checkHost(host); err != nil {
			return err
		}
	}
	if step.Sink != nil || slices.ContainsFunc(members, func(m catalog.Member) bool {
		return (len(step.Hosts) == 0 || slices.Contains(step.Hosts, m.Name)) && step.OfferedBy(m.Services)
	}) {
		return nil
	}
	if len(step.Hosts) > 0 {
		return fmt.Errorf("none of its hosts (%s) offers %s", strings.Join(step.Hosts, ", "), step.Offered)
	}
	return fmt.Errorf("no host offers %s; see weir host --services", step.Offered)
}
