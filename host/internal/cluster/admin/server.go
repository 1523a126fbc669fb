package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/cluster/access"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/cluster/runfolder"
	"github.com/weir/weir/host/internal/cluster/supervisor"
	"github.com/weir/weir/host/internal/control"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/run/tether"
	"github.com/weir/weir/internal/sleep"
	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/planner"
)

// askTimeout is how long a host may take to give its part of an answer.
const askTimeout = 1500 * time.Millisecond

// Server is one host's end of the methods.
type Server struct {
	*supervisor.Supervisor
	leader   *control.Leader
	door     door
	readings readings

	mu sync.Mutex
	// lastHeard has each host's latest report, to show while it is down.
	lastHeard map[string]hostReport
	// runFolders has those that this host holds, by application.
	runFolders map[string]*runfolder.Folder
}

// Serve must be called before the node starts.
func Serve(supervisor *supervisor.Supervisor, leader *control.Leader, costs *profiler.Table) *Server {
	s := &Server{Supervisor: supervisor, leader: leader, lastHeard: map[string]hostReport{}, runFolders: map[string]*runfolder.Folder{}}
	s.door.inside = map[string]bool{}
	s.readings.open = map[string]*reading{}
	s.Node.AdmitUsers(s.admit)
	s.Node.ServeStream(tether.Protocol, s.serveRun)
	n := s
	Register.handle(n, s.register)
	Services.handle(n, s.services)
	Deploy.handle(n, s.takeDeployment)
	Status.handle(n, s.numberedStatus)
	Logs.handle(n, s.logs)
	Tail.handle(n, s.tail)
	State.handle(n, s.state)
	Stop.handle(n, s.stop)
	Wait.handle(n, s.wait)
	Remove.handle(n, s.remove)
	Leaves.handle(n, s.leaves)
	Drain.handle(n, s.drain)
	Forget.handle(n, s.forget)
	Problem.handle(n, s.problem)
	AddUser.handle(n, s.addUser)
	RemoveUser.handle(n, s.removeUser)
	Users.handle(n, s.users)
	Identify.handle(n, s.identify)
	Owner.handle(n, s.owner)
	Versions.handle(n, s.versions)
	Unregister.handle(n, s.unregister)
	History.handle(n, s.history)
	Get.handle(n, s.get)
	Pause.handle(n, s.pause)
	hostExpel.handle(n, s.expelOwn)
	hostPause.handle(n, s.pauseOwn)

	hostStatus.handle(n, s.ownStatus)
	hostCosts.handle(n, func(context.Context, None) ([]profiler.Entry, error) { return costs.Entries(), nil })
	appStatus.handle(n, s.ownAppStatus)
	hostLogs.handle(n, s.ownLogs)
	hostInputs.handle(n, s.ownInputs)
	hostState.handle(n, s.ownState)
	hostTrial.handle(n, s.ownTrial)
	hostStop.handle(n, s.stopOwn)
	hostAwait.handle(n, s.awaitOwn)
	hostDrain.handle(n, s.drainSelf)
	hostHolds.handle(n, s.ownHoldings)
	hostProblem.handle(n, func(context.Context, None) (*planner.Problem, error) { return leader.Problem() })
	return s
}

// askAll calls a method on several hosts at once. It returns the answers that came, and why the others did not.
func askAll[Req, Resp any](ctx context.Context, s *Server, hosts []string, m Method[Req, Resp], req Req) (map[string]Resp, error) {
	var (
		asking   sync.WaitGroup
		mu       sync.Mutex
		failures []error
	)
	answers := map[string]Resp{}
	for _, host := range slices.Compact(slices.Sorted(slices.Values(hosts))) {
		asking.Go(func() {
			answer, err := m.Call(ctx, s.Node, host, req)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", host, err))
			} else {
				answers[host] = answer
			}
		})
	}
	asking.Wait()
	return answers, errors.Join(failures...)
}

// askAlive asks every live host, and passes over those that do not answer in time.
func askAlive[Req, Resp any](ctx context.Context, s *Server, m Method[Req, Resp], req Req) map[string]Resp {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	answers, _ := askAll(ctx, s, catalog.Alive(s.Node), m, req)
	return answers
}

// catchUp waits until this host's catalog has every change made so far.
func (s *Server) catchUp(ctx context.Context) error {
	_, err := catalog.Propose(ctx, s.Node, catalog.Command{})
	return err
}

// tryCatchUp is for answers that are worth giving without a quorum.
func (s *Server) tryCatchUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	_ = s.catchUp(ctx)
}

func (s *Server) app(ctx context.Context, name string) (*deployment.Deployment, error) {
	if s.Catalog.State().Apps[name] == nil {
		s.tryCatchUp(ctx)
	}
	return appIn(ctx, s.Catalog.State(), name)
}

// appIn checks the owner again, since the name may have passed to another after the request was let in.
func appIn(ctx context.Context, state *catalog.State, name string) (*deployment.Deployment, error) {
	if d := state.Apps[name]; d != nil {
		return d, state.MayTouch(access.From(ctx), access.App, name)
	}
	return nil, unknown("application", name, slices.Sorted(maps.Keys(state.Apps)))
}

func (s *Server) checkHost(name string) error {
	var names []string
	for _, m := range s.Node.Members() {
		names = append(names, m.Name)
	}
	if !slices.Contains(names, name) {
		return unknown("host", name, names)
	}
	return nil
}

func unknown(kind, name string, known []string) error {
	return fmt.Errorf("there is no %s %q%s", kind, name, spelling.HintOrList(name, kind+"s", known))
}

func (s *Server) problem(ctx context.Context, _ None) (*planner.Problem, error) {
	leader := s.Node.Leader()
	if leader == "" {
		return nil, errors.New("the cluster has no leader")
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	return hostProblem.Call(ctx, s.Node, leader, None{})
}

// poll calls done at growing intervals until it is true.
func poll(ctx context.Context, done func() bool) error {
	const shortest, longest = time.Millisecond, 50 * time.Millisecond
	for pause := shortest; !done(); pause = min(longest, pause+pause/8) {
		if err := sleep.For(ctx, pause); err != nil {
			return err
		}
	}
	return nil
}
