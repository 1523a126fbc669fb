// Package tasks has the concurrency tools that the parts of the overlay share.
package tasks

import (
	"context"
	"sync"
	"time"
)

// Group owns goroutines. Unlike a WaitGroup, it may be given work while it is being stopped.
type Group struct {
	ctx     context.Context
	cancel  context.CancelFunc
	mu      sync.Mutex
	running sync.WaitGroup
}

// NewGroup returns a running group.
func NewGroup() *Group {
	ctx, cancel := context.WithCancel(context.Background())
	return &Group{ctx: ctx, cancel: cancel}
}

// Context ends when the group is stopped.
func (g *Group) Context() context.Context { return g.ctx }

// Go runs f in a goroutine, and reports false instead if the group is stopped.
func (g *Group) Go(f func()) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return false
	}
	g.running.Go(f)
	return true
}

// Stop ends the context and refuses new work.
func (g *Group) Stop() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.cancel()
}

// Wait stops the group and waits for its goroutines.
func (g *Group) Wait() {
	g.Stop()
	g.running.Wait()
}

// Bind returns a context that ends with ctx, with the group, or after the timeout.
func (g *Group) Bind(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	unbind := context.AfterFunc(g.ctx, cancel)
	return ctx, func() { unbind(); cancel() }
}

// Signal wakes everyone who waits for a change. The zero value is ready.
type Signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next Notify closes. Take it before looking at the state.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Notify announces a change.
func (s *Signal) Notify() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// Until waits for a condition that only changes with a Notify.
func (s *Signal) Until(ctx context.Context, holds func() bool) error {
	for {
		next := s.Next()
		if holds() {
			return nil
		}
		select {
		case <-next:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Pause waits for d, or until wake (which may be nil) is ready. It reports whether ctx is still alive.
func Pause(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
