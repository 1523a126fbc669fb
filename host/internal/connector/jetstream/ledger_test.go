package jetstream

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

// The stream here is a list, from which messages go at random while a reader takes the next of its own.
func TestTheLedgerCountsNoMoreThanIsLostAndAllOfAWholeStream(t *testing.T) {
	t.Parallel()
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		l := ledger{gaps: gaps(seed % 2)}
		var stream, waiting []uint64
		var last uint64
		var lost int64
		publish := func(mine bool) {
			last++
			stream = append(stream, last)
			if mine {
				waiting = append(waiting, last)
			}
		}
		deliver := func() {
			l.approach(waiting[0], uint64(len(waiting)-1))
			l.receive(waiting[0], uint64(len(waiting)-1))
			waiting = waiting[1:]
		}
		for range 200 {
			switch op := random.IntN(10); {
			case op < 4:
				publish(l.gaps == gapsAreLost || random.IntN(2) == 0)
			case op < 7 && len(stream) > 0:
				i := random.IntN(len(stream)) * (op % 2) // from the front, or from anywhere
				if at := slices.Index(waiting, stream[i]); at >= 0 {
					waiting = slices.Delete(waiting, at, at+1)
					lost++
				}
				stream = slices.Delete(stream, i, i+1)
			case op < 9 && len(waiting) > 0:
				deliver()
			default:
				state := jetstream.StreamState{FirstSeq: slices.Min(append([]uint64{last + 1}, stream...)), LastSeq: last}
				l.auditInOrder(view{state, state, &jetstream.ConsumerInfo{NumPending: uint64(len(waiting))}})
			}
			if l.lost > lost {
				t.Fatalf("seed %d: %d are counted, and %d lost", seed, l.lost, lost)
			}
		}
		for publish(true); len(waiting) > 0; {
			deliver()
		}
		if l.gaps == gapsAreLost && l.lost != lost {
			t.Fatalf("seed %d: %d are counted, and %d lost", seed, l.lost, lost)
		}
	}
}

func TestAFilterThatCoversTheStreamWantsEveryMessage(t *testing.T) {
	t.Parallel()
	stream := jetstream.StreamConfig{Subjects: []string{"air.*", "air.*.co"}}
	for filter, want := range map[string]gaps{"": gapsAreLost, "air.>": gapsAreLost, "air.*": gapsMayBeOthers, "air.north.>": gapsMayBeOthers} {
		if got := gapsOf(stream, jetstream.ConsumerConfig{FilterSubject: filter}); got != want {
			t.Errorf("%q: got %d, want %d", filter, got, want)
		}
	}
}
