package slots

import (
	"github.com/weir/weir/host/internal/buffer"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// split gives every owner a part, even an empty one, since its timers may be due.
func (h *Home) split(f *flight, in Input) {
	var bytes [keyed.Slots]int
	common, commonBytes := h.survey(in.Records, &bytes)
	b := in.Batch
	hop := b.Route[h.Step]
	hop.Shares = nil
	shared := h.shared()
	for _, holder := range h.holders {
		if empty(holder.owned) {
			continue
		}
		o := &order{flight: f, Order: message.Order{
			Task: message.Process, Keyed: in.Keyed, Header: b.Header, Class: b.Class, Hop: hop, Table: b.Table, Records: in.Records, Buffer: in.Buffer,
		}}
		o.Seq = b.Seq
		o.Keyed.Slots = holder.owned
		o.Keyed.Split = shared
		size := commonBytes
		for slot := range holder.owned.All() {
			o.records += h.records[slot]
			size += bytes[slot]
		}
		if f.unanswered == 0 {
			o.records += common
		}
		if shared {
			o.Header.Seed += uint64(first(holder.owned)) // or holders would draw the same numbers
			o.Records, o.Buffer = buffer.New(size)
		}
		holder.part = o
		f.unanswered++
	}
	if shared {
		h.deal(in.Records)
		in.Buffer.Release()
	}
	for _, holder := range h.holders {
		if holder.part != nil {
			h.order(holder, holder.part)
			holder.part = nil
		}
	}
}

// survey counts the records and bytes of each slot, and returns those that have no key and so go to every owner.
func (h *Home) survey(records abi.Records, bytes *[keyed.Slots]int) (common, commonBytes int) {
	clear(h.records[:])
	for len(records) > 0 {
		_, data, rest := records.Next()
		record, size := keyed.Record(data), len(records)-len(rest)
		records = rest
		if len(record.Key()) == 0 {
			common++
			commonBytes += size
			continue
		}
		slot := record.Slot()
		h.records[slot]++
		bytes[slot] += size
		if slot == h.balance.hot.slot {
			h.balance.hot.vote(record.Key())
		}
	}
	return common, commonBytes
}

func (h *Home) deal(records abi.Records) {
	for len(records) > 0 {
		_, data, rest := records.Next()
		record, framed := keyed.Record(data), records[:len(records)-len(rest)]
		records = rest
		if len(record.Key()) > 0 {
			part := h.owner[record.Slot()].part
			part.Records = append(part.Records, framed...)
			continue
		}
		for _, holder := range h.holders {
			if holder.part != nil {
				holder.part.Records = append(holder.part.Records, framed...)
			}
		}
	}
}
