package aggregate

import (
	"errors"
	"strconv"

	"github.com/weir/weir/operators/internal/envelope"
	"github.com/weir/weir/operators/internal/kept"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/keyed"
)

// maxEmpty is the most windows in a row that get rows for being empty. A longer gap is a wrong date.
const maxEmpty = 1_000_000

// closer is how far the merge has come in closing windows.
type closer struct {
	// budget is how many groups a finite input may have in windows other than the latest.
	budget int
	// latest is a time in the latest pane so far.
	latest int64
	// firstOpen is the earliest window that earlier batches left open.
	firstOpen int64
	// following is, if empty windows get rows, the one after the last that was emitted.
	following int64
}

func newCloser() closer {
	return closer{budget: kept.Budget, latest: never, firstOpen: never, following: never}
}

// closeDue closes what a batch has completed.
func (m *merge) closeDue(out *sdk.Output) {
	if m.timing.Time == "" && m.empty && m.holdsNull(out) {
		m.open.get(m.pane.first)
		if m.following == never {
			m.follow(m.open.heap[0])
		}
	}
	m.pass(out.Keyed().Now)
	for len(m.open.heap) > 0 && m.open.heap[0] < m.firstOpen {
		m.close(false, out)
	}
	m.emitEmpty(m.firstOpen, false, out)
	// About once a second, for the host to say what the oldest window waits for.
	if m.timing.Time != "" && !out.Finite() && len(m.open.heap) > 0 && out.Clock()/1e6%1000 < int64(out.Keyed().Elapsed) {
		out.Log(sdk.Debug, "window due: "+strconv.FormatInt(m.windows.end(m.open.heap[0]), 10))
	}
	if excess := m.excess(); excess > 0 && out.Finite() {
		// The host has every instance close them at once, which keeps the rows in order.
		for w := range m.open.ahead {
			if excess -= w.groups; excess <= 0 {
				kept.Hurry(&m.timing, m.windows.end(w.number), out)
				break
			}
		}
	}
}

// pass notes how far the stage's time has come.
func (m *merge) pass(now int64) {
	if now != never && m.windows.size > 0 {
		m.firstOpen = max(m.firstOpen, m.windows.first(now))
	}
}

// holdsNull reports whether this instance has the one group of a query with no "by".
func (m *merge) holdsNull(out *sdk.Output) bool { return out.Keyed().Slots.Has(keyed.Slot(nullKey)) }

func (m *merge) follow(number int64) {
	if m.empty {
		m.following = number
		m.ledger.Touch(&m.progress)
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
	return errors.New("a record belongs in the window from " + envelope.FormatTime(m.windows.start(number)) +
		", which was closed because earlier windows held over " + strconv.Itoa(m.budget) + " groups; " + kept.OrderAdvice)
}

// close emits the oldest window, and forgets it.
func (m *merge) close(partial bool, out *sdk.Output) {
	w := m.open.takeOldest()
	m.emitEmpty(w.number, partial, out)
	m.emit(w, partial, out)
	m.follow(w.number + 1)
	m.release(w)
}

// emitEmpty gives rows, if the query asks for them, to the windows between the last that was emitted and another.
func (m *merge) emitEmpty(before int64, partial bool, out *sdk.Output) {
	if m.following == never {
		return
	}
	if before > m.following+maxEmpty {
		out.Log(sdk.Warn, "there are no records from "+envelope.FormatTime(m.windows.start(m.following))+" to "+envelope.FormatTime(m.windows.start(before))+
			", which is over "+strconv.Itoa(maxEmpty)+" windows, so those get no rows")
		m.follow(before)
	}
	for m.following < before {
		w := m.open.blank()
		w.number = m.following
		m.emit(w, partial, out)
		m.follow(w.number + 1)
		m.release(w)
	}
}

func (m *merge) release(w *window) {
	for _, e := range w.index {
		if e != 0 {
			m.forget(e.group())
		}
	}
	m.open.recycle(w)
}

func (m *merge) forget(id group) {
	if m.ledger.Tracking() {
		m.untrack(id)
	}
	m.groups.remove(id)
	m.sample.forget(id)
}

// openWhole gives a query with neither "by" nor a window its one row, even of nothing.
func (m *merge) openWhole(out *sdk.Output) {
	if m.windows.size == 0 && m.holdsNull(out) {
		m.open.get(0)
	}
}

// emitEarly gives the rows of the open windows, as they stand.
func (m *merge) emitEarly(out *sdk.Output) {
	m.openWhole(out)
	for w := range m.open.ahead {
		m.emit(w, true, out)
	}
	out.MarkWholeWindows()
}

func (m *merge) endInput(out *sdk.Output) error {
	m.openWhole(out)
	m.printer.turn = 1
	partial := out.Stopped() && (m.windows.size > 0 || out.Finite())
	for len(m.open.heap) > 0 {
		if m.ledger.Tracking() || m.empty {
			m.close(partial, out)
		} else { // no one will ask what is left
			m.emit(m.open.takeOldest(), partial, out)
		}
	}
	m.late.Tell(true, out)
	return nil
}
