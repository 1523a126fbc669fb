// Package testwait lets tests wait for a condition rather than sleep.
package testwait

import (
	"testing"
	"time"
)

// Patience bounds every wait, so that a hang fails with its cause. It suits a starved machine.
const Patience = 3 * time.Minute

// Until waits for a condition, and fails the test if it does not come to hold.
func Until(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting for %s", what)
		}
	}
}
