package dashboard

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weir/weir/host"
	"github.com/weir/weir/host/status"
)

var (
	errNoLeader = errors.New("the cluster has no leader")
	errDraining = errors.New("the host is draining")
)

// cluster is what a server watches.
type cluster struct {
	client *host.Client
	local  []*host.Host

	history atomic.Pointer[history]
	moments moments
	// viewed is when a page last asked, in nanoseconds since 1970.
	viewed atomic.Int64
	// solving admits one request for a feasible region at a time.
	solving chan struct{}
}

func newCluster(client *host.Client, local []*host.Host) *cluster {
	c := &cluster{client: client, local: local, solving: make(chan struct{}, 1)}
	c.history.Store(&history{failure: errStarting})
	return c
}

// follow samples the cluster until ctx ends.
func (c *cluster) follow(ctx context.Context) {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for {
		h := c.history.Load()
		watched := time.Since(time.Unix(0, c.viewed.Load())) < watchedFor
		if watched || time.Since(h.at) > h.idleInterval()-sampleInterval/2 {
			c.history.Store(c.sample(ctx, h))
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (c *cluster) sample(ctx context.Context, h *history) *history {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	// Hosts count when they are asked, however long a silent one then holds up the answer.
	asked := time.Now()
	report, err := c.client.Status(ctx)
	if err != nil {
		stale := *h
		stale.failure = err
		return &stale
	}
	return h.extend(asked, report)
}

// ready says why the local hosts, or else the cluster, cannot take new work.
func (c *cluster) ready() error {
	for _, h := range c.local {
		if h.Leader() == "" {
			return errNoLeader
		}
		if h.OwnStatus().Hosts[0].Draining {
			return errDraining
		}
	}
	if len(c.local) > 0 {
		return nil
	}
	h := c.history.Load()
	if h.failure != nil {
		return errors.New("the cluster does not answer")
	}
	if !slices.ContainsFunc(h.report.Hosts, func(h status.Host) bool { return h.Leader }) {
		return errNoLeader
	}
	return nil
}
