package link

import (
	"context"
	"math"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFullLinkKeepsToItsRateAndServesHigherRanksFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const perSecond, seconds = 100_000, 60
		ctx, cancel := context.WithTimeout(t.Context(), seconds*time.Second)
		defer cancel()
		b, began := newBandwidth(perSecond), time.Now()
		offered := [ranks]float64{lossless: 0.3 * perSecond, ordinary: 0.6 * perSecond, rationed: 10 * perSecond}
		var sent [ranks]float64
		var writers sync.WaitGroup
		for r := range ranks {
			writers.Go(func() {
				for c := b.quota(r); ; {
					time.Sleep(time.Until(began.Add(time.Duration(sent[r] / offered[r] * float64(time.Second)))))
					n, err := c.take(ctx, writeBytes)
					if err != nil {
						return
					}
					sent[r] += float64(n)
				}
			})
		}
		writers.Wait()
		for r, want := range [ranks]float64{0.3, 0.6, 0.1} {
			if got := sent[r] / (perSecond * seconds); math.Abs(got-want) > 0.005 {
				t.Errorf("rank %d got %.3f of the link, want %v", r, got, want)
			}
		}
	})
}
