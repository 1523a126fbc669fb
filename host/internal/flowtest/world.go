// Package flowtest runs the real [flow.Flow] and the real [gate.Gate] in a simulated cluster,
// with a seeded clock, network and disks. The seed also draws the application, the hosts and the faults.
package flowtest

import (
	"container/heap"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/weir/weir/host/internal/flow/saved"
)

// world is one simulation. Everything in it happens on one goroutine, in the order of the agenda.
type world struct {
	*rand.Rand
	scenario
	now    time.Duration
	agenda agenda
	added  uint64

	hosts []*host
	net   network
	catalog
	// ingress and disk are those of the host that has the seat. ingress is nil while that runs none.
	ingress *ingress
	disk    *ingressDisk
	// app is the latest revision.
	app *application
	// carried has the rejected records that each checkpoint takes along.
	carried map[saved.Stamp][]string
	// told is the first batch after the furthest checkpoint that the outside was told of.
	told    uint64
	outputs map[string]*output
	// files has each sink's output, by its ID.
	files map[string]*file[uint64]

	// trace sums up all that the core did. story, unless it is nil, is told of it.
	trace   uint64
	story   io.Writer
	tally   map[string]int
	failure error
}

// maxEvents is several times what any simulation needs.
const maxEvents = 500_000

var origin = time.Unix(1_700_000_000, 0)

func newWorld(seed uint64, story io.Writer) *world {
	return &world{
		Rand: rand.New(rand.NewPCG(seed, 0)), story: story, tally: map[string]int{}, catalog: catalog{seats: map[uint64]*host{}},
		files: map[string]*file[uint64]{}, outputs: map[string]*output{}, carried: map[saved.Stamp][]string{},
	}
}

func (w *world) clock() time.Time { return origin.Add(w.now) }

func (w *world) after(wait time.Duration, do func()) {
	w.added++
	if w.added == maxEvents {
		w.failf("the flow is in a storm of %d events", w.added)
	}
	heap.Push(&w.agenda, &entry{at: w.now + wait, order: w.added, do: do})
}

// runUntil goes on until a condition holds, a promise is broken or the time is up.
func (w *world) runUntil(limit time.Duration, met func() bool) {
	defer func() {
		if cause := recover(); cause != nil {
			w.failf("%v\n%s", cause, debug.Stack())
		}
	}()
	for end := w.now + limit; w.failure == nil && !met(); {
		if len(w.agenda) == 0 || w.agenda[0].at > end {
			w.now = end
			return
		}
		next := heap.Pop(&w.agenda).(*entry)
		w.now = next.at
		next.do()
	}
}

func (w *world) failf(format string, args ...any) {
	if w.failure == nil {
		w.failure = fmt.Errorf("at %v: %s", w.now, fmt.Sprintf(format, args...))
	}
}

// note counts something that the simulations are meant to reach.
func (w *world) note(what string, details ...any) {
	w.tally[what]++
	if w.story != nil {
		fmt.Fprintln(w.story, w.now, "***", what, details)
	}
}

func (w *world) record(values ...uint64) {
	for _, v := range values {
		w.trace = mix(w.trace ^ v)
	}
}

func (w *world) chance(p float64) bool { return p > 0 && w.Float64() < p }

func (w *world) upTo(longest time.Duration) time.Duration {
	return time.Duration(w.Int64N(int64(longest) + 1))
}

func oneOf[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

// mix is the finaliser of SplitMix64.
func mix(v uint64) uint64 {
	v += 0x9e3779b97f4a7c15
	v = (v ^ v>>30) * 0xbf58476d1ce4e5b9
	v = (v ^ v>>27) * 0x94d049bb133111eb
	return v ^ v>>31
}

type entry struct {
	at    time.Duration
	order uint64
	do    func()
}

type agenda []*entry

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a agenda) Less(i, j int) bool {
	return a[i].at < a[j].at || a[i].at == a[j].at && a[i].order < a[j].order
}
func (a *agenda) Push(e any) { *a = append(*a, e.(*entry)) }
func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
