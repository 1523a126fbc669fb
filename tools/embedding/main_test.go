package main

import (
	"context"
	"strings"
	"testing"
)

// watcher interrupts the program once it has named the slowest page.
type watcher struct{ interrupt context.CancelFunc }

func (w watcher) Write(p []byte) (int, error) {
	if strings.Contains(string(p), `"page":"/checkout"`) {
		w.interrupt()
	}
	return len(p), nil
}

func TestItNamesTheSlowestPageAndEndsCleanly(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	if err := run(ctx, watcher{interrupt}); err != nil || ctx.Err() == nil {
		t.Fatalf("it ended with %v; interrupted: %v", err, ctx.Err() != nil)
	}
}
