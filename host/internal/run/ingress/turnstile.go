package ingress

import (
	"context"
	"sync"
	"time"
)

// loadingHosts of one machine are asked to load a flow's modules at a time. One that takes over loadingTurn no longer holds up the next.
const loadingHosts, loadingTurn = 4, 3 * time.Second

// turnstile keeps the many hosts of one machine from starving each other until they pass for dead. The zero value is ready.
type turnstile struct {
	mu       sync.Mutex
	machines map[string]chan struct{}
}

func (t *turnstile) turnsOf(machine string) chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.machines == nil {
		t.machines = map[string]chan struct{}{}
	}
	if t.machines[machine] == nil {
		t.machines[machine] = make(chan struct{}, loadingHosts)
	}
	return t.machines[machine]
}

// enter waits for a turn, or for the end of ctx.
func (t *turnstile) enter(ctx context.Context, machine string) (leave func()) {
	turns := t.turnsOf(machine)
	select {
	case turns <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	free := sync.OnceFunc(func() { <-turns })
	overdue := time.AfterFunc(loadingTurn, free)
	return func() {
		overdue.Stop()
		free()
	}
}

func (in *Ingress) machineOf(name string) string {
	for _, host := range in.Hosts() {
		if host.Name == name {
			return host.Machine
		}
	}
	return ""
}
