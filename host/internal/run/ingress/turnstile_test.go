package ingress

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheHostsOfAMachineLoadInTurnsAndAStuckOneGivesUpItsTurn(t *testing.T) {
	t.Parallel()
	for work, want := range map[time.Duration]time.Duration{loadingTurn / 10: 3 * loadingTurn / 10, time.Hour: time.Hour + 2*loadingTurn} {
		synctest.Test(t, func(t *testing.T) {
			turns, began := &turnstile{}, time.Now()
			var hosts sync.WaitGroup
			for i := range 2 * 3 * loadingHosts {
				hosts.Go(func() {
					defer turns.enter(t.Context(), fmt.Sprint("machine ", i%2))()
					time.Sleep(work)
				})
			}
			hosts.Wait()
			if took := time.Since(began); took != want {
				t.Errorf("with %v each, all took %v, not %v", work, took, want)
			}
		})
	}
}
