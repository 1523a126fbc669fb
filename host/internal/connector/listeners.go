package connector

import (
	"maps"
	"slices"
	"sync"
)

// Listeners passes a request from a host to its open connectors. Its zero value is ready to use.
type Listeners struct {
	mu  sync.Mutex
	all map[*func()]bool
}

// Add has Call call listener until remove is called. A nil Listeners never calls it.
func (l *Listeners) Add(listener func()) (remove func()) {
	if l == nil {
		return func() {}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.all == nil {
		l.all = map[*func()]bool{}
	}
	l.all[&listener] = true
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.all, &listener)
	}
}

// Call calls every listener.
func (l *Listeners) Call() {
	l.mu.Lock()
	listeners := slices.Collect(maps.Keys(l.all))
	l.mu.Unlock()
	for _, listener := range listeners {
		(*listener)()
	}
}
