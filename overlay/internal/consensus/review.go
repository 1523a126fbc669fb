package consensus

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weir/weir/overlay/internal/fault"
	"github.com/weir/weir/overlay/internal/tasks"
)

// progress is how far each follower has got in the current term.
type progress struct {
	advanced tasks.Signal

	mu        sync.Mutex
	term      uint64
	since     time.Time
	followers map[string]follower
}

// position is a follower's last entry, and the last that it was told is committed.
type position struct{ index, committed uint64 }

type follower struct {
	position
	contact time.Time
}

// enter needs the mutex. It reports whether term is the latest.
func (p *progress) enter(term uint64) bool {
	if term > p.term {
		p.term = term
		p.since = time.Now()
		p.followers = map[string]follower{}
	}
	return term == p.term
}

func (p *progress) note(id string, term uint64, at position) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.enter(term) {
		p.followers[id] = follower{position: at, contact: time.Now()}
		p.advanced.Notify()
	}
}

// of returns a follower's position, or none, and how long it has been quiet.
func (p *progress) of(id string, term uint64) (at position, quiet time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.enter(term)
	if f, ok := p.followers[id]; ok {
		return f.position, time.Since(f.contact)
	}
	return position{}, time.Since(p.since)
}

func (l *Log) seatOf(id string) seat {
	s := seat{id: id, leader: id == l.self.ID}
	if !s.leader {
		r := l.raft.Load()
		at, quiet := l.progress.of(id, r.CurrentTerm())
		if !l.Voter(id) {
			quiet -= rest(len(l.servers()))
		}
		s.silent = quiet > silentAfter
		s.dead = quiet > replaceAfter
		s.behind = at.index == 0 || at.index+maxLag < r.LastIndex()
	}
	return s
}

func (l *Log) awaitCaughtUp(ctx context.Context, id string) bool {
	ctx, cancel := l.life.Bind(ctx, stepTimeout)
	defer cancel()
	return l.progress.advanced.Until(ctx, func() bool {
		s := l.seatOf(id)
		return !s.behind && !s.silent
	}) == nil
}

// seats describes everyone in raft's configuration or in the roster. answers overrides what appends suggest.
func (l *Log) seats(answers map[string]bool) []seat {
	var seats []seat
	at := map[string]int{}
	find := func(id string) *seat {
		if _, ok := at[id]; !ok {
			s := l.seatOf(id)
			if answered, asked := answers[id]; asked && !answered {
				s.silent = true
			}
			at[id] = len(seats)
			seats = append(seats, s)
		}
		return &seats[at[id]]
	}
	for _, server := range l.servers() {
		s := find(string(server.ID))
		s.server = true
		s.voter = server.Suffrage == raft.Voter
	}
	for _, m := range l.Roster() {
		s := find(m.ID)
		s.member = true
		s.left = m.Left
	}
	return seats
}

func (l *Log) reviewRegularly() {
	ctx := l.life.Context()
	for l.changed.Until(ctx, l.leading) == nil && tasks.Pause(ctx, reviewInterval, nil) {
		if err := l.review(ctx); err != nil {
			l.logger.Debug("the voters were not reviewed", "error", err)
		}
	}
}

// review brings raft's configuration in line with the roster, and with who answers.
func (l *Log) review(ctx context.Context) error {
	select {
	case l.reviewing <- struct{}{}:
		defer func() { <-l.reviewing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	answers := map[string]bool{}
	for {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := l.settle(ctx); err != nil {
			return err
		}
		seats := l.seats(answers)
		next := nextStep(seats)
		if next.action == nothing {
			return nil
		}
		if next.action != add && l.rollCall(ctx, seats, next.id, answers) {
			continue
		}
		if err := l.take(ctx, next); err != nil {
			return err
		}
	}
}

// rollCall pings the voters and the subject of a step, unless that was done or they are known to be
// silent: counting on one that has just crashed could cost the quorum. It reports whether it asked anyone.
func (l *Log) rollCall(ctx context.Context, seats []seat, subject string, answers map[string]bool) bool {
	doubtful := slices.DeleteFunc(seats, func(s seat) bool {
		_, asked := answers[s.id]
		return asked || s.leader || s.silent || !s.voter && s.id != subject
	})
	answered := make([]bool, len(doubtful))
	var asking sync.WaitGroup
	for i, s := range doubtful {
		asking.Go(func() { answered[i] = l.ping(ctx, s.id) })
	}
	asking.Wait()
	for i, s := range doubtful {
		answers[s.id] = answered[i]
	}
	return len(doubtful) > 0
}

// take carries out a step and waits until it is committed.
func (l *Log) take(ctx context.Context, next step) error {
	r, id, addr := l.raft.Load(), raft.ServerID(next.id), raft.ServerAddress(next.id)
	before := l.machine.configurations.Load()
	peer, _ := l.endpoint.Lookup(next.id)
	switch next.action {
	case add:
		r.AddNonvoter(id, addr, 0, stepTimeout)
	case promote:
		l.logger.Debug("giving a host a vote", "peer", peer.Name)
		r.AddVoter(id, addr, 0, stepTimeout)
	case demote:
		l.logger.Debug("taking a host's vote", "peer", peer.Name)
		r.DemoteVoter(id, 0, stepTimeout)
	case remove:
		r.RemoveServer(id, 0, stepTimeout)
	case handOver:
		l.logger.Debug("handing over the leadership", "peer", peer.Name)
		r.LeadershipTransferToServer(id, addr)
	case nothing:
	}
	ctx, cancel := l.life.Bind(ctx, stepTimeout)
	defer cancel()
	err := l.changed.Until(ctx, func() bool { return !l.leading() || l.machine.configurations.Load() != before })
	if err != nil || !l.leading() {
		return fault.ErrNotLeader
	}
	return nil
}
