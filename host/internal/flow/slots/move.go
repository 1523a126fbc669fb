package slots

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// move takes slots from one holder to another. Until its switch it can be given up at no loss.
type move struct {
	id       uint64
	from, to *holder
	slots    keyed.SlotSet
	phase    phase
	began    time.Time
	// after is the first order of the source that keeps these slots' changes apart.
	after uint64

	// copied is what the log has given and the target lacks. reading says that more is asked for, and whole that there is no more.
	copied         abi.Records
	reading, whole bool
	// changed is what the source has handed over since the move began, and the target lacks.
	changes *chase
	changed abi.Records
	// loads counts the target's unanswered orders, and loading their bytes. bytes is all that it was given.
	loads, loading int
	// answered says that the target has answered some order of the move.
	answered bool
	bytes    int64
}

type phase int

const (
	// opening waits for the log to be given the changes that were asked for earlier.
	opening phase = iota
	// copying gives the target what the log has, and then the changes meanwhile. Those are fetched as fast as it takes them.
	copying
	// following passes on the changes at once, until a step has taken all.
	following
	// switching holds up batches until the target is given the last changes.
	switching
)

// in allows a nil move.
func (m *move) in(p phase) bool { return m != nil && m.phase == p }

func (m *move) read(entries abi.Records) {
	m.reading = false
	m.whole = len(entries) == 0
	m.copied = append(slices.Clip(m.copied), entries...)
}

func (h *Home) moveTo(host string) *move {
	if i := slices.IndexFunc(h.moves, func(m *move) bool { return m.to.host == host }); i >= 0 {
		return h.moves[i]
	}
	return nil
}

// holdsUp reports whether batches must wait for a move: for its switch, or because they change state faster than it can be passed on.
func (h *Home) holdsUp(m *move) bool {
	return m.phase == switching || m.phase == following && h.lags(m) || h.swamped(m)
}

func (h *Home) lags(m *move) bool { return m.loading+len(m.changed) > loadsBehind*h.loadStep }

// backedUp reports whether a move has all the changes that its target should be behind with. After the copy
// that includes those being loaded, so that a slow target comes to catch up.
func (h *Home) backedUp(m *move) bool {
	if m.whole && len(m.copied) == 0 {
		return h.lags(m)
	}
	return len(m.changed) > loadsBehind*h.loadStep
}

func (h *Home) swamped(m *move) bool { return len(m.changed) > queuedSteps*h.StepBytes }

// rebalance begins the moves that bring slots nearer to their goal.
func (h *Home) rebalance(shares []message.Share) {
	if len(shares) == 0 {
		shares = []message.Share{{Host: h.Self, Fraction: 1}}
	}
	if h.balance.due(h.now, shares) {
		h.balance.review(h.now, shares, h.owners(), &h.Sizes)
		for _, m := range slices.Clone(h.moves) {
			if _, listed := shareOf(shares, m.to.host); !listed {
				h.abandon(m)
			}
		}
	}
	for slot := 0; h.balance.unmet && slot < keyed.Slots && len(h.moves) < maxMoves; slot++ {
		to := h.balance.goal[slot]
		if h.movable(uint8(slot)) && h.moveTo(to) == nil && !h.sendsMuch(h.owner[slot]) && !h.now.Before(h.shunned[to]) {
			h.begin(h.owner[slot], to)
		}
	}
}

// sendsMuch reports whether a holder's moves are so large that another would only put off the relief that they bring.
func (h *Home) sendsMuch(from *holder) bool {
	var bytes int64
	for _, m := range h.moves {
		if m.from == from {
			for slot := range m.slots.All() {
				bytes += h.Sizes[slot].Bytes
			}
		}
	}
	return bytes >= mostSteps*int64(h.StepBytes)
}

// movable reports whether a slot is neither at its goal nor moving.
func (h *Home) movable(slot uint8) bool {
	return h.owner[slot].host != h.balance.goal[slot] && !slices.ContainsFunc(h.moves, func(m *move) bool { return m.slots.Has(slot) })
}

// begin moves first the slots that bring the most load for their bytes.
func (h *Home) begin(from *holder, host string) {
	var wanted []uint8
	for slot := range from.owned.All() {
		if h.balance.goal[slot] == host && h.movable(slot) {
			wanted = append(wanted, slot)
		}
	}
	slices.SortStableFunc(wanted, func(a, b uint8) int { return cmp.Compare(h.balance.worth(b, &h.Sizes), h.balance.worth(a, &h.Sizes)) })
	h.started++
	m := &move{id: h.started, from: from, to: h.holderAt(host), began: h.now, after: from.exported, loads: 1}
	m.changes = newChase(m)
	// The target may have older state of these slots. With none, this order still shows that it is ready.
	forget := &order{move: m, Order: message.Order{Task: message.Drop}}
	room := min(mostSteps*int64(h.StepBytes), max(leastSteps*int64(h.StepBytes), h.Sizes.total().Bytes/moveShare))
	for _, slot := range wanted {
		if room <= 0 {
			break
		}
		room -= h.Sizes[slot].Bytes
		m.slots.Add(slot)
		if m.to.stale.Has(slot) {
			m.to.stale.Remove(slot)
			forget.Keyed.Slots.Add(slot)
		}
	}
	h.order(m.to, forget)
	h.moves = append(h.moves, m)
	h.news.changed = true
}

func (h *Home) pump(m *move) {
	if m.phase == opening && m.from.low >= m.after {
		h.job(Job{Task: Open, Move: m.id, Slots: m.slots})
		m.phase = copying
	}
	if m.phase == copying {
		h.copy(m)
	}
	if m.phase == following && !m.changes.behind && !h.lags(m) && !h.logFull() {
		m.phase = switching
	}
	for m.phase >= following && len(m.changed) > 0 {
		m.changed = h.load(m, m.changed)
	}
	if m.phase == switching && m.changes.cleanAfter == h.taken {
		h.give(m.to, m.slots)
		h.end(m)
		h.news.moved = append(h.news.moved, message.Move{
			At: h.now.UnixNano(), Took: h.now.Sub(m.began), From: m.from.host, To: m.to.host, Slots: count(m.slots), Bytes: m.bytes,
		})
	}
}

// takeStep reports whether a copy may give its target another step, and counts that.
func (h *Home) takeStep(m *move) bool {
	finishing := func(other *move) bool { return other.phase >= following }
	idle := len(h.flights) == 0 && h.sealing == nil && !slices.ContainsFunc(h.moves, finishing)
	return m.loads < loadsAhead && (idle || h.pace.take())
}

func (h *Home) copy(m *move) {
	for len(m.copied) > 0 && h.takeStep(m) {
		m.copied = h.load(m, m.copied)
	}
	if !m.whole && !m.reading && len(m.copied) < loadsAhead*h.loadStep {
		m.reading = true
		h.job(Job{Task: Read, Move: m.id})
	}
	if !m.whole || len(m.copied) > 0 {
		return
	}
	swamped := h.swamped(m)
	for len(m.changed) > 0 && h.takeStep(m) {
		m.changed = h.load(m, m.changed)
	}
	if m.answered && !h.lags(m) || swamped {
		m.phase = following
	}
}

// load gives the target one step of some entries, and returns the rest.
func (h *Home) load(m *move, entries abi.Records) (rest abi.Records) {
	for rest = entries; len(rest) > 0 && len(entries)-len(rest) < h.loadStep; {
		_, _, rest = rest.Next()
	}
	size := len(entries) - len(rest)
	h.order(m.to, &order{move: m, Order: message.Order{Task: message.Load, Records: entries[:size:size]}})
	m.loads++
	m.loading += size
	m.bytes += int64(size)
	return rest
}

// abandon leaves the slots with their source, whose other slots' chase knows nothing of their changes.
func (h *Home) abandon(m *move) {
	for slot := range m.slots.All() {
		m.to.stale.Add(slot)
	}
	m.from.changes = newChase(nil)
	h.end(m)
}

func (h *Home) end(m *move) {
	h.job(Job{Task: Close, Move: m.id})
	h.moves = slices.DeleteFunc(h.moves, func(other *move) bool { return other == m })
	h.news.changed = true
}
