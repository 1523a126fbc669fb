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
	switch named := d.Sources[0].Host; {
	case named != "":
		if err := s.checkHost(named); err != nil {
			return fmt.Errorf("%s: source: %w", d.File, err)
		}
		d.Ingresses[0] = named
	case old != nil && len(old.Ingresses) == len(d.Ingresses) && s.checkHost(old.Ingresses[0]) == nil:
		d.Ingresses = slices.Clone(old.Ingresses)
	case len(d.Ingresses) == 1:
		d.Ingresses[0] = s.Node.Name()
	default:
		for shard := range d.Ingresses {
			d.Ingresses[shard] = cmp.Or(s.PlaceShard(d.Ingresses[:shard]), s.Node.Name())
		}
	}
	members := catalog.Members(s.Node)
	for _, host := range d.Ingresses {
		if len(d.Ingresses) == 1 && !slices.ContainsFunc(members, func(m catalog.Member) bool { return m.Name == host && m.Alive }) {
			return fmt.Errorf("%s: its source is on %s, which is down", d.Name, host)
		}
	}
	for i := range d.Steps {
		if step := &d.Steps[i]; step.Sink != nil && len(step.Hosts) == 0 && len(d.Ingresses) == 1 {
			step.Hosts = []string{s.defaultSinkHost(*step, d, old)}
		}
		if err := s.checkPlace(d.Steps[i], members); err != nil {
			return fmt.Errorf("%s: %w", d.Describe(i), err)
		}
	}
	return nil
}

func (s *Server) defaultSinkHost(sink deployment.Step, d, old *deployment.Deployment) string {
	if old == nil {
		return s.Node.Name()
	}
	for _, was := range old.Steps {
		if was.Sink != nil && was.Sink.Host == "" && was.Sink.Place == sink.Sink.Place && len(was.Hosts) == 1 && s.checkHost(was.Hosts[0]) == nil {
			return was.Hosts[0]
		}
	}
	if d.Sources[0].Host == "" {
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
