package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/builtin"
	"github.com/weir/weir/host/internal/cluster/catalog"
	"github.com/weir/weir/host/internal/run/tap"
	"github.com/weir/weir/host/internal/run/worker"
	"github.com/weir/weir/host/status"
)

// Tail returns the records that have passed since the reader's last call.
const Tail Method[TailRequest, Tailed] = "admin.tail/1"

const hostTap Method[tap.Request, tap.Taken] = worker.MethodTap

// TailRequest asks for what leaves a stage, counted from 1, or with 0 for what reaches the sinks. Steps is left empty.
type TailRequest struct {
	tap.Request
	Stage int `json:"stage"`
}

// Subject returns the application.
func (r TailRequest) Subject() string { return r.App }

// Tailed has batches in their order. One that was sent again may come twice.
type Tailed struct {
	tap.Taken
	State status.State `json:"state"`
}

func (s *Server) tail(ctx context.Context, r TailRequest) (Tailed, error) {
	d, err := s.app(ctx, r.App)
	if err != nil {
		return Tailed{}, err
	}
	stage, steps, err := tappedSteps(d, r.Stage)
	if err != nil {
		return Tailed{}, err
	}
	r.Steps = steps
	// Its state is asked first, so that no record of an application that has ended is left behind.
	app, alive := s.appStatus(ctx, d), catalog.Alive(s.Node)
	hosts := slices.DeleteFunc(tappedHosts(app, stage), func(host string) bool { return !slices.Contains(alive, host) })
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	answers, err := askAll(ctx, s, hosts, hostTap, r.Request)
	if len(answers) == 0 && err != nil && ctx.Err() == nil && app.Health != status.Unknown {
		return Tailed{}, err
	}
	tailed := Tailed{State: app.State}
	for _, taken := range answers {
		tailed.Batches = append(tailed.Batches, taken.Batches...)
		tailed.Skipped += taken.Skipped
	}
	slices.SortFunc(tailed.Batches, func(a, b tap.Batch) int {
		return cmp.Or(cmp.Compare(a.Shard, b.Shard), cmp.Compare(a.Seq, b.Seq), cmp.Compare(a.Step, b.Step))
	})
	return tailed, nil
}

// tappedSteps returns the index of a stage, or -1 for the sinks, and their steps.
// The first half of a built-in stands for the second, since what passes between them is no records.
func tappedSteps(d *deployment.Deployment, number int) (stage int, steps []int, err error) {
	if number == 0 {
		return -1, d.Sinks(), nil
	}
	var stages []int
	for i, step := range d.Steps {
		if step.Sink == nil {
			stages = append(stages, i)
		}
	}
	if number < 0 || number > len(stages) {
		return 0, nil, fmt.Errorf("%s has no stage %d; weir status %s numbers its %d", d.Name, number, d.Name, len(stages))
	}
	stage = number - 1
	if step := d.Steps[stages[stage]]; step.Builtin {
		halves, _ := builtin.Stages(step.Offered)
		if len(halves) > 1 && halves[0] == step.Service {
			stage++
		}
	}
	return stage, stages[stage : stage+1], nil
}

func tappedHosts(app status.App, stage int) []string {
	hosts := slices.Clone(app.Ingress)
	if stage >= 0 && stage < len(app.Stages) {
		s := app.Stages[stage]
		return slices.Concat(hosts, []string{s.Home}, slices.Collect(maps.Keys(s.Shares)), slices.Collect(maps.Keys(s.Hosts)))
	}
	for _, sink := range app.Sinks {
		hosts = append(hosts, sink.Host)
	}
	return hosts
}
