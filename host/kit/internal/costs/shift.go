package costs

import "time"

// A host sleeps between batches, and wakes to colder caches and perhaps a slower core. Work that never
// sleeps was a quarter cheaper on a virtual machine, so timed work rests for restFor after each restAfter.
const restAfter, restFor = 4 * time.Millisecond, time.Millisecond

// shift is the CPU since the last rest.
type shift time.Duration

func (s *shift) work(cpu time.Duration) {
	*s += shift(cpu)
	if *s >= shift(restAfter) {
		*s = 0
		time.Sleep(restFor)
	}
}
