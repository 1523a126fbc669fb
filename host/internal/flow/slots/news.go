package slots

import (
	"strings"
	"time"

	"github.com/weir/weir/host/internal/flow/message"
)

// news is what the ingress has yet to be told.
type news struct {
	changed bool
	toldAt  time.Time
	moved   []message.Move
	// cpu is the seconds that the home has spent on so many recent records.
	cpu, records float64
}

// Spent notes the CPU that the home took to key, split and merge some records.
func (h *Home) Spent(cpu time.Duration, records int) {
	if records > 0 {
		const memory = 0.99
		h.news.cpu = memory*h.news.cpu + cpu.Seconds()
		h.news.records = memory*h.news.records + float64(records)
	}
}

// report returns the news for a batch to carry, or nil.
func (h *Home) report(f *flight) *message.Keys {
	n := &h.news
	tidy := f.Batch.Handling&message.Tidy != 0 && h.tidy()
	if !n.changed && !tidy && h.now.Sub(n.toldAt) < newsEvery {
		return nil
	}
	size := h.Sizes.total()
	keys := &message.Keys{Keys: size.Keys, Bytes: size.Bytes, Room: h.balance.room, Moved: n.moved, HomeCPU: n.cpu / max(1, n.records), Tidy: tidy}
	for _, holder := range h.holders {
		keys.Holders = append(keys.Holders, message.Holding{Host: holder.host, Slots: count(holder.owned)})
	}
	for _, m := range h.moves {
		keys.Moving += count(m.slots)
	}
	if share, key := h.balance.hotShare(), h.balance.hot.key; share >= hotShare {
		keys.Hot = strings.ToValidUTF8(string(key[:min(len(key), hotBytes)]), "")
		keys.HotShare = share
	}
	n.changed = false
	n.toldAt = h.now
	n.moved = nil
	return keys
}
