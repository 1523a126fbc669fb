// Package host is the Weir runtime. [Start] runs one host of a cluster,
// [StartLocal] a whole cluster in this process, and a [Client] manages either.
package host

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"

	"github.com/weir/weir/host/internal/app/spec"
	"github.com/weir/weir/host/internal/cluster/admin"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/cluster/supervisor"
	"github.com/weir/weir/host/internal/control"
	"github.com/weir/weir/host/internal/control/fit"
	"github.com/weir/weir/host/internal/control/profiler"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/run/cpushare"
	"github.com/weir/weir/host/internal/run/link"
	"github.com/weir/weir/host/internal/run/worker"
	"github.com/weir/weir/host/internal/scratch"
	"github.com/weir/weir/overlay"
)

// classWeights divide a busy host. Live input that may not be dropped comes
// first. Files, which can wait, and flows that may shed share what is left.
var classWeights = [message.Classes]float64{message.Lossless: 100, message.Bulk: 2, message.Sheddable: 1}

// Host is a running member of a cluster.
type Host struct {
	config     Config
	node       *overlay.Node
	catalog    *catalog.Catalog
	costs      *profiler.Table
	links      *link.Links
	worker     *worker.Worker
	scratch    *scratch.Space
	supervisor *supervisor.Supervisor
	leader     *control.Leader
	agent      *fit.Agent
	admin      *admin.Server

	cancel context.CancelFunc
	loops  sync.WaitGroup
	close  func() error
}

// Start founds, joins or resumes a cluster. ctx bounds only the start.
func Start(ctx context.Context, config Config) (*Host, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	h := &Host{config: config, catalog: catalog.New(spec.Complete), costs: &profiler.Table{}}
	folders, err := config.folders()
	if err != nil {
		return nil, err
	}
	folders.Allowed, err = config.allowed(folders)
	if err != nil {
		return nil, err
	}
	h.node, err = config.newNode(h.catalog)
	if err != nil {
		return nil, err
	}
	reporter := h.assemble(folders)
	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	h.cancel = cancel
	h.close = sync.OnceValue(h.release)
	h.loadCosts()
	if err := h.node.Start(ctx); err != nil {
		_ = h.Close()
		return nil, err
	}
	h.loops.Go(func() { reporter.Run(running) })
	h.loops.Go(func() { h.followCatalog(running) })
	h.loops.Go(func() { h.keepHouse(running) })
	h.loops.Go(func() { h.supervisor.Tend(running) })
	stored := h.catalog.State()
	h.loops.Go(func() { h.admin.RenewBuiltins(running, stored) })
	return h, nil
}

func (c Config) newNode(state overlay.StateMachine) (*overlay.Node, error) {
	meta, err := c.offer().Meta()
	if err != nil {
		return nil, err
	}
	if c.Conn == nil {
		c.Conn, err = net.ListenPacket("udp", c.Listen)
		if err != nil {
			return nil, err
		}
	}
	return overlay.New(overlay.Config{
		Name: c.Name, Conn: c.Conn, Advertise: c.Advertise, Token: c.Token, Dir: c.DataDir, Join: c.Join, Meta: meta, State: state, Log: c.Log,
	})
}

func (h *Host) assemble(folders supervisor.Folders) *control.Reporter {
	c := h.config
	pool := cpushare.NewPool(c.CPU, classWeights[:])
	h.scratch = &scratch.Space{Dir: c.DataDir}
	h.links = link.New(h.node, pool, h.scratch, c.Net, (*receiver)(h))
	h.supervisor = supervisor.New(supervisor.Config{
		Node: h.node, Catalog: h.catalog, Links: h.links, Pool: pool, Scratch: h.scratch, Log: c.Log,
		Folders: folders, Inputs: c.Inputs, Outputs: c.Outputs, MaxBatch: c.MaxBatch, Linger: c.Linger, Timers: c.timers,
	})
	h.worker = worker.New(worker.Config{
		Node: h.node, Links: h.links, Pool: pool, Costs: h.costs, Module: h.node.Blob, Env: h.supervisor.Env, Tether: h.supervisor.Tether,
		Scratch: h.scratch, Store: h.supervisor.Store,
		Outdated: h.supervisor.Outdated,
	})
	h.leader = control.NewLeader(h.node, c.Policy)
	h.agent = fit.New(h.node, c.Log)
	h.admin = admin.Serve(h.supervisor, h.leader, h.costs)
	overlay.Handle(h.node, methodProfile, h.profile)
	return &control.Reporter{Node: h.node, Supervisor: h.supervisor, Pool: pool, Net: c.Net, Agent: h.agent, UseFIT: c.Shedding == FIT}
}

// Name returns the host's name.
func (h *Host) Name() string { return h.node.Name() }

// Addr returns the address by which other hosts join and clients dial.
func (h *Host) Addr() string { return h.node.Addr() }

// Client manages the cluster through this host, without the network.
func (h *Host) Client() *Client {
	return &Client{caller: h.node, host: h.Name(), token: &h.config.Token}
}

// Reopen has the host's file sinks let go of files that were rotated, as they also do before each write.
func (h *Host) Reopen() { h.supervisor.Reopen.Call() }

// Failed delivers an error if the host can no longer be a member. It should then be closed.
func (h *Host) Failed() <-chan error { return h.node.Failed() }

// Shutdown hands work over to other hosts, brings the applications that cannot
// leave to a checkpoint, and closes the host. If ctx ends first it closes at once.
func (h *Host) Shutdown(ctx context.Context) error {
	h.admin.Leave(ctx)
	suspended := h.supervisor.Suspend(ctx)
	pinned, drained := h.admin.AwaitVacated(ctx)
	for _, what := range pinned {
		h.config.Log.Warn("this can run nowhere else, and waits for the host to return", slog.String("what", what))
	}
	if err := h.node.Leave(ctx); err != nil {
		h.config.Log.Warn("the host could not pass on its vote", slog.String("error", err.Error()))
	}
	return errors.Join(suspended, drained, h.Close())
}

// Close stops the host at once. To the others it looks like a crash.
func (h *Host) Close() error { return h.close() }

func (h *Host) release() error {
	h.cancel()
	h.links.Close()
	h.supervisor.Close()
	h.worker.Close()
	h.loops.Wait()
	h.agent.Close()
	h.leader.Close()
	err := errors.Join(h.admin.CloseRunFolders(), h.saveCosts(), h.node.Close())
	h.scratch.Wait() // Calls such as a deploy's trial keep blobs until the node has closed.
	if folders := h.supervisor.Folders; !folders.Durable {
		err = errors.Join(err, os.RemoveAll(folders.Flows))
	}
	if err != nil {
		return fmt.Errorf("closing %s: %w", h.Name(), err)
	}
	return nil
}
