package cpuclock

import (
	"runtime"
	"testing"
	"time"
)

func TestThreadCountsOnlyItsOwnWork(t *testing.T) {
	const work = 100 * time.Millisecond
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	thread, process := Thread(), Process()

	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		for start := Thread(); Thread()-start < work; {
			continue
		}
	}()
	<-done

	if used := Thread() - thread; used >= work/2 {
		t.Errorf("a waiting thread was charged %v", used)
	}
	if used := Process() - process; used < work {
		t.Errorf("the process was charged %v, less than one of its threads", used)
	}
}
