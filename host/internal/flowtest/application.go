package flowtest

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/planner"
)

// Records are numbers. Every operator's output depends on all of its input, and a stateful one's on the order too.
type operator string

const (
	pass     operator = "pass"
	scramble operator = "scramble"
	sieve    operator = "sieve"
	multiply operator = "multiply"
	picky    operator = "picky"
	running  operator = "running"
	grouping operator = "grouping"
	// perKey is keyed. It is an instance, not a case of apply.
	perKey operator = "keyed"
)

// state is all that a stage remembers.
type state [1]uint64

// apply appends a record's outputs, or reports that it is set aside.
func (o operator) apply(s *state, v uint64, out []uint64) (_ []uint64, rejected bool) {
	switch h := mix(v); o {
	case scramble:
		return append(out, h), false
	case sieve:
		if h%3 == 0 {
			return out, false
		}
	case multiply:
		for i := range h % 4 {
			out = append(out, mix(h+i))
		}
		return out, false
	case picky:
		if h%16 == 1 {
			return out, true
		}
	case running:
		s[0] = mix(s[0] ^ v)
		return append(out, s[0]), false
	case grouping:
		s[0] = mix(s[0] ^ v)
		if h%5 != 0 {
			return out, false
		}
		return append(out, s[0]), false
	default:
	}
	return append(out, v), false
}

// flush appends what an operator emits at the end of the input.
func (o operator) flush(s *state, out []uint64) []uint64 {
	if o == grouping {
		return append(out, mix(s[0]))
	}
	return out
}

// node is a stage with what it feeds, or a sink.
type node struct {
	id       string
	operator operator // "" for a sink
	hosts    []string
	children []*node
}

// application is one revision.
type application struct {
	*deployment.Deployment
	roots []*node
}

const tap = "tap"

// drawBranch returns a random tree.
func (w *world) drawBranch(depth int) *node {
	w.nodes++
	n := &node{id: fmt.Sprint("n", w.nodes)}
	if depth >= 4 || w.nodes > 9 || w.IntN(5-depth) == 0 {
		n.hosts = []string{oneOf(w, w.hosts...).name}
		w.files[n.id] = &file[uint64]{}
		return n
	}
	n.operator = oneOf(w, scramble, sieve, multiply, picky, running, grouping, perKey, perKey)
	n.hosts = w.drawHosts()
	for range oneOf(w, 1, 1, 1, 2, 3) {
		n.children = append(n.children, w.drawBranch(depth+1))
	}
	return n
}

// drawHosts returns where a stage may run: anywhere, or on one or two hosts.
func (w *world) drawHosts() (names []string) {
	for range oneOf(w, 0, 0, 1, 2, 2) {
		names = append(names, oneOf(w, w.hosts...).name)
	}
	return names
}

// deploy makes the next revision. It puts stages that change nothing in other places, and may let stages run elsewhere.
func (w *world) deploy(roots []*node) {
	d := &deployment.Deployment{Name: "app", Generation: 1, Revision: 1, Ingresses: []string{"h1"}}
	options := []byte("0")
	if w.app != nil {
		d.Revision = w.app.Revision + 1
		options = oneOf(w, w.app.Sources[0].Options, w.app.Sources[0].Options, fmt.Append(nil, d.Revision))
	}
	for range w.sources {
		d.Sources = append(d.Sources, deployment.Source{Options: options})
	}
	if w.sheds {
		d.Shed = &deployment.Shed{Latency: 100 * time.Millisecond}
		if w.protects {
			d.Shed.Protect = "rare"
		}
	}
	w.app = &application{Deployment: d, roots: roots}
	for _, root := range roots {
		w.addSteps(root, planner.Ingress)
	}
	w.enrol()
}

func (w *world) addSteps(n *node, parent int) {
	d := w.app.Deployment
	add := func(step deployment.Step) {
		step.Parent = parent
		step.Line = len(d.Steps)
		parent = len(d.Steps)
		d.Steps = append(d.Steps, step)
	}
	if w.chance(w.padding) {
		add(deployment.Step{ID: fmt.Sprint(n.id, " before ", d.Revision), Service: string(pass), Hosts: w.drawHosts()})
	}
	if n.operator == "" {
		add(deployment.Step{ID: n.id, Hosts: n.hosts, Sink: &deployment.Sink{Label: n.id}})
		return
	}
	if d.Revision > 1 && w.chance(0.2) {
		n.hosts = w.drawHosts()
	}
	step := deployment.Step{ID: n.id, Service: string(n.operator), Stateful: slices.Contains([]operator{running, grouping, perKey}, n.operator), Hosts: n.hosts}
	if n.operator == perKey {
		step.Keyed = &deployment.Keyed{}
	}
	add(step)
	for _, child := range n.children {
		w.addSteps(child, parent)
	}
}
