package main

import (
	"runtime"
	"runtime/debug"

	"github.com/weir/weir/sdk"
)

const (
	// checkEvery is the input, in bytes, between two looks at the heap.
	checkEvery = 256 << 10
	// minGrowth is the least that the heap grows by between collections.
	minGrowth = 12 << 20
)

// collector collects garbage between batches, all at once. A module has one thread and a clock that stands still, so a
// collection that Go starts by itself lasts for many batches, and all that time each store of a pointer is slow.
type collector struct {
	input int
	// due is the size of the heap at which to collect.
	due uint64
}

// collecting returns an operator that does so.
func collecting(operator sdk.Operator) sdk.Operator {
	c, run, endBatch := new(collector), operator.Run, operator.EndBatch
	c.plan()
	operator.Run = func(records []byte, out *sdk.Output) {
		c.input += len(records)
		run(records, out)
	}
	operator.EndBatch = func(out *sdk.Output) error {
		err := endBatch(out)
		if c.input >= checkEvery {
			c.check()
		}
		return err
	}
	return operator
}

func (c *collector) check() {
	c.input = 0
	if heapSize() >= c.due {
		runtime.GC()
		c.plan()
	}
}

// plan leaves Go's own collections for a call that makes too much garbage by itself.
func (c *collector) plan() {
	live := max(heapSize(), 1<<20)
	growth := max(minGrowth, live*2/3)
	c.due = live + growth
	debug.SetGCPercent(int(150 * growth / live))
}

func heapSize() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}
