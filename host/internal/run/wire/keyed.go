package wire

import (
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

func (c *coder) turn(t *message.Turn) {
	c.id(&t.ID)
	count(c, &t.Step)
	number(c, &t.Tenure)
	number(c, &t.Number)
}

// order leaves out the records, as answer does.
func (c *coder) order(o *message.Order) {
	c.turn(&o.Turn)
	number(c, &o.Low)
	number(c, &o.Task)
	count(c, &o.Limit)
	c.keyedHeader(&o.Keyed)
	c.header(&o.Header)
	number(c, &o.Class)
	c.section(func() { c.hop(&o.Hop) })
	c.bytes(&o.Table)
}

func (c *coder) keyedHeader(h *keyed.Header) {
	encoded := make([]byte, keyed.HeaderSize)
	h.Put(encoded)
	c.bytes(&encoded)
	if len(encoded) < keyed.HeaderSize {
		c.fail()
	} else if c.reading {
		*h = keyed.ReadHeader(encoded)
	}
}

func (c *coder) answer(a *message.Answer) {
	c.turn(&a.Turn)
	number(c, &a.Life)
	c.flag(&a.More)
	c.header(&a.Header)
	number(c, &a.Header.Late)
	number(c, &a.Hurry)
	c.section(func() { c.visit(&a.Visit) })
}

func (c *coder) header(h *abi.Header) {
	number(c, &h.Flags)
	number(c, &h.Clock)
	number(c, &h.Seed)
	c.float(&h.Weight)
	number(c, &h.Sample)
}

// keys is a list of none or one.
func (c *coder) keys(k **message.Keys) {
	var all []message.Keys
	if *k != nil {
		all = append(all, **k)
	}
	list(c, &all, func(k *message.Keys) {
		number(c, &k.Keys)
		number(c, &k.Bytes)
		list(c, &k.Holders, func(h *message.Holding) {
			c.text(&h.Host)
			count(c, &h.Slots)
		})
		count(c, &k.Moving)
		list(c, &k.Moved, func(m *message.Move) {
			number(c, &m.At)
			number(c, &m.Took)
			c.text(&m.From)
			c.text(&m.To)
			count(c, &m.Slots)
			number(c, &m.Bytes)
		})
		c.text(&k.Hot)
		c.float(&k.HotShare)
		c.float(&k.HomeCPU)
		c.flag(&k.Tidy)
		number(c, &k.Room)
	})
	if c.reading && len(all) > 0 {
		*k = &all[0]
	}
}
