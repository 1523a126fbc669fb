package aggregate

import (
	"errors"
	"strconv"

	"github.com/weir/weir/sdk"
)

const (
	// groupBudget is how many groups a finite input may have in windows other than the latest.
	groupBudget = 2_000_000
	// maxEmpty is the most windows in a row that get rows for being empty. A longer gap is a wrong date.
	maxEmpty = 1_000_000
)

// closer is how far the merge has come in closing windows.
type closer struct {
	budget int
	// latest is a time in the latest pane so far.
	latest int64
	// firstOpen is the earliest window that earlier batches left open.
	firstOpen int64
	// following is the window after the last that was emitted.
	following int64
}

func newCloser() closer {
	return closer{budget: groupBudget, latest: never, firstOpen: never, following: never}
}

// closeDue closes what a batch has completed.
func (m *merge) closeDue(out *sdk.Output) {
	switch {
	case m.time == "":
		if m.empty {
			m.open.get(m.pane.first)
		}
		m.closeBefore(m.pane.first, out)
	case m.mayBeLate(out):
		m.closeBefore(m.judge.endBatch(out.Finite() && m.excess() > 0, out), out)
	default:
		for excess := m.excess(); excess > 0; {
			before := m.groups.live
			m.closeBefore(m.open.heap[0]+1, out)
			excess -= before - m.groups.live
		}
	}
}

// excess returns the number of groups that are over the budget, if that is positive.
func (m *merge) excess() int {
	excess := m.groups.live - m.budget
	if excess <= 0 {
		return 0
	}
	latest := m.windows.paneOf(m.latest)
	for number := latest.first; number <= latest.last; number++ {
		if w := m.open.byNumber[number]; w != nil {
			excess -= w.groups
		}
	}
	return excess
}

func (m *merge) errOverBudget(number int64) error {
	return errors.New("a record belongs in the window from " + formatTime(m.windows.start(number)) +
		", which was closed because earlier windows held over " + strconv.Itoa(m.budget) + " groups; put the input in order of time, " +
		"as `order` does for several files, or set `lateness` to the longest that a record may lag, and raise `memory` to match")
}

func (m *merge) closeBefore(number int64, out *sdk.Output) {
	m.firstOpen = max(m.firstOpen, number)
	for len(m.open.heap) > 0 && m.open.heap[0] < number {
		w := m.open.takeOldest()
		m.emitEmpty(w.number, false, out)
		m.emit(w, false, out)
		m.release(w)
	}
	m.emitEmpty(number, false, out)
}

// emitEmpty gives rows, if the query asks for them, to the windows between the last that was emitted and another.
func (m *merge) emitEmpty(before int64, partial bool, out *sdk.Output) {
	if !m.empty || m.following == never {
		return
	}
	if before > m.following+maxEmpty {
		out.Log(sdk.Warn, "there are no records from "+formatTime(m.windows.start(m.following))+" to "+formatTime(m.windows.start(before))+
			", which is over "+strconv.Itoa(maxEmpty)+" windows, so those get no rows")
		m.following = before
	}
	for m.following < before {
		w := m.open.blank()
		w.number = m.following
		m.emit(w, partial, out)
		m.release(w)
	}
}

func (m *merge) release(w *window) {
	for _, e := range w.index {
		if e != 0 {
			m.groups.remove(e.group())
			m.sample.forget(e.group())
		}
	}
	m.open.recycle(w)
}

func (m *merge) endInput(out *sdk.Output) error {
	if m.windows.size == 0 {
		m.open.get(0)
	}
	partial := out.Stopped() && (m.windows.size > 0 || out.Finite())
	for len(m.open.heap) > 0 {
		w := m.open.takeOldest()
		m.emitEmpty(w.number, partial, out)
		m.emit(w, partial, out)
	}
	m.judge.tell(out)
	return nil
}
