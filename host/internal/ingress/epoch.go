package ingress

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/weir/weir/host/internal/deployment"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/host/internal/run/worker"
	"github.com/weir/weir/host/status"
	"github.com/weir/weir/planner"
	"github.com/weir/weir/sdk/abi"
)

// warmTimeout bounds how long a change waits for hosts to compile its modules.
const warmTimeout = 30 * time.Second

// epoch is a stretch in which the deployment and its homes stay the same. Every epoch starts from a checkpoint.
type epoch struct {
	number uint64
	d      *deployment.Deployment
	// keys, roots, sinks and stateful are worked out from d.
	keys         []string
	roots, sinks []int
	stateful     bool

	// homes has the host of each ordered step. It is nil between epochs.
	homes   []string
	members map[string]*member
	// usable lists the hosts that can take each step now.
	usable [][]string

	flowing bool
	// handover asks for the epoch to end at the next checkpoint, and closing says that its last batch is cut.
	handover, closing bool
	// sampling says that a sample is being cut.
	sampling   bool
	recoveries int64
}

// adopt makes d the deployment of the next epoch.
func (in *Ingress) adopt(d *deployment.Deployment) {
	old := in.d
	in.d, in.keys, in.stateful = d, d.IDs(), d.Stateful()
	in.roots, in.sinks = d.Children(planner.Ingress), d.Sinks()
	in.usable = make([][]string, len(d.Steps))
	in.ledger.bind(in.keys)
	in.ledger.rejects.name(d.RejectedFile(in.Env.Shard))
	in.ledger.costs = newCosts(len(d.Steps))
	switch {
	case d.Shed == nil || !in.sources.live():
		in.shedder = nil
	case in.shedder == nil || old.Shed.Latency != d.Shed.Latency:
		in.shedder = &shedder{controller: planner.NewLatencyController(d.Shed.Latency)}
	}
	in.reroute()
}

// Revise changes to a later revision of the deployment between two batches.
// Hosts compile its modules first, so the pause is short.
func (in *Ingress) Revise(d *deployment.Deployment) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.exit {
		return
	}
	hosts := in.Hosts()
	in.background(func() func() {
		ctx, cancel := context.WithTimeout(in.ctx, warmTimeout)
		defer cancel()
		var warming sync.WaitGroup
		for _, host := range hosts {
			var modules []string
			for _, step := range d.Steps {
				if step.Sink == nil && host.Alive && host.mayRun(step) {
					modules = append(modules, step.Module)
				}
			}
			if len(modules) > 0 {
				// A host that fails here is prepared like any other, only more slowly.
				warming.Go(func() { _ = worker.Warm(ctx, in.Node, host.Name, modules) })
			}
		}
		warming.Wait()
		return func() {
			if d.Revision > in.d.Revision && (in.revision == nil || d.Revision > in.revision.Revision) {
				in.revision, in.revisedAt, in.handover = d, time.Now(), true
			}
		}
	})
}

// revisionStuck reports whether a change waits for a checkpoint that does not come. The change may well be the mend.
func (in *Ingress) revisionStuck(now time.Time) bool {
	patience := lostAfter
	if in.waiting == "" {
		patience = max(2*lostAfter, 4*in.window.latency)
	}
	return in.revision != nil && in.Checkpoint != "" && min(now.Sub(in.revisedAt), now.Sub(in.window.deliveredAt)) >= patience
}

// beginEpoch chooses the homes. It reports false if some step has none yet.
func (in *Ingress) beginEpoch(hosts []Host) bool {
	if in.revision != nil {
		for _, f := range in.window.flights {
			f.keep = nil
		}
		in.adopt(in.revision)
		in.Log.Printf(slog.LevelInfo, "changed to revision %d", in.revision.Revision)
		in.revision, in.waiting = nil, ""
	}
	homes := make([]string, len(in.d.Steps))
	for i, step := range in.d.Steps {
		if !step.Ordered() {
			continue
		}
		if homes[i] = in.chooseHome(hosts, homes, i); homes[i] == "" {
			in.wait("a host that can run " + in.d.Describe(i))
			return false
		}
	}
	in.number++
	in.homes, in.members = homes, map[string]*member{}
	in.handover = false
	return true
}

// beginFlow starts sending once every step has a host. The sinks' first marks are stored before anything is written.
func (in *Ingress) beginFlow() {
	if in.saver.writing {
		return
	}
	if in.saver.unsaved {
		in.save(in.saver.last, func() {})
		return
	}
	in.flowing, in.window.movedAt = true, time.Now()
	in.startReading()
}

// endEpoch releases the hosts.
func (in *Ingress) endEpoch() {
	if in.saver.abandon != nil {
		in.saver.abandon()
	}
	for host := range in.members {
		in.Links.Tell(host, &message.Notice{ID: message.ID{Flow: in.flow, Epoch: in.number}, Topic: message.Ended})
	}
	in.homes, in.members, in.flowing = nil, nil, false
	clear(in.usable)
	if in.state == status.Running {
		in.reroute()
	}
}

// recover returns to the last checkpoint, because a home has lost its state or the epoch cannot end otherwise.
func (in *Ingress) recover(cause string) {
	if in.flowing {
		if in.Checkpoint == "" {
			in.fail(errors.New(cause + ", and a host with no data folder keeps no checkpoint to recover from"))
			return
		}
		in.recoveries++
		in.Log.Printf(slog.LevelWarn, "%s; returning to the last checkpoint", cause)
		in.window.rewind()
		in.saver.busy, in.closing = false, false
		for _, f := range in.window.flights {
			if f.header.Flags&abi.EndOfInput != 0 {
				in.saver.busy, in.closing = true, true
			} else {
				f.positions, f.marks, f.last = nil, 0, false
			}
		}
		in.saver.changed = true
		if err := in.ledger.rewind(in.saver.last, in.keys); err != nil {
			in.fail(fmt.Errorf("setting records aside: %w", err))
		}
	}
	in.endEpoch()
}
