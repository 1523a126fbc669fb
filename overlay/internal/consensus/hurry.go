package consensus

import (
	"context"
	"time"

	"github.com/weir/weir/overlay/internal/mesh"
)

const (
	methodCanvass = "overlay.canvass"
	methodStand   = "overlay.stand"
	// orphanedAfter is the silence of the leader after which a voter agrees to an early election.
	orphanedAfter = time.Second
	// canvassTimeout is how long voters have to say so.
	canvassTimeout = 300 * time.Millisecond
)

// stance is a voter's answer to a canvass.
type stance struct {
	ID       string `json:"id"`
	Orphaned bool   `json:"orphaned"`
	Index    uint64 `json:"index"`
}

func (l *Log) stance(context.Context, struct{}) (stance, error) {
	r := l.raft.Load()
	return stance{ID: l.self.ID, Orphaned: !l.leading() && time.Since(r.LastContact()) >= orphanedAfter, Index: r.LastIndex()}, nil
}

// stand starts an election, unless a leader or a candidate has come forward meanwhile.
func (l *Log) stand(ctx context.Context, _ struct{}) (struct{}, error) {
	own, _ := l.stance(ctx, struct{}{})
	last := l.stoodAt.Load()
	if !own.Orphaned || last != nil && time.Since(*last) < orphanedAfter || !l.stoodAt.CompareAndSwap(last, new(time.Now())) {
		return struct{}{}, nil
	}
	return struct{}{}, l.transport.campaign(ctx)
}

// Hurry starts an election if most voters have lost the leader. The one of them with the longest log stands.
func (l *Log) Hurry(ctx context.Context) {
	if l.raft.Load() == nil || !l.canvassing.TryLock() {
		return
	}
	defer l.canvassing.Unlock()
	if own, _ := l.stance(ctx, struct{}{}); !own.Orphaned {
		return
	}
	ctx, cancel := l.life.Bind(ctx, canvassTimeout)
	defer cancel()
	voters := l.Voters()
	answers := make(chan stance, len(voters))
	for _, id := range voters {
		go func() {
			answer, _ := mesh.Call[struct{}, stance](ctx, l.endpoint, id, mesh.Control, methodCanvass, struct{}{}) // Silence is no consent.
			answers <- answer
		}()
	}
	var best stance
	orphans := 0
	for range voters {
		answer := <-answers
		if !answer.Orphaned {
			continue
		}
		orphans++
		if answer.Index > best.Index || answer.Index == best.Index && answer.ID > best.ID {
			best = answer
		}
		if orphans > len(voters)/2 {
			_, _ = mesh.Call[struct{}, struct{}](ctx, l.endpoint, best.ID, mesh.Control, methodStand, struct{}{}) // Raft's own timer still runs.
			return
		}
	}
}
