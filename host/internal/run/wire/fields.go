package wire

import "github.com/weir/weir/host/internal/flow/message"

// kind is the first byte of a message.
type kind byte

const (
	kindBatch kind = iota + 1
	kindAck
	kindNotice
	kindPing
	kindPong
	kindOrder
	kindAnswer
)

// blank returns a message to read into, or nil for a kind of a later release.
func (k kind) blank() message.Message {
	switch k {
	case kindBatch:
		return new(message.Batch)
	case kindAck:
		return new(message.Ack)
	case kindNotice:
		return new(message.Notice)
	case kindPing:
		return new(message.Ping)
	case kindPong:
		return new(message.Pong)
	case kindOrder:
		return new(message.Order)
	case kindAnswer:
		return new(message.Answer)
	}
	return nil
}

// message lists the fields of m, once for both directions. A new field goes at
// the end of its message or list item, and zero must mean what its absence did.
func (c *coder) message(m message.Message) kind {
	switch m := m.(type) {
	case *message.Batch:
		c.batch(m)
		return kindBatch
	case *message.Ack:
		c.id(&m.ID)
		count(c, &m.Step)
		c.trail(&m.Trail)
		return kindAck
	case *message.Notice:
		c.id(&m.ID)
		number(c, &m.Topic)
		count(c, &m.Step)
		c.float(&m.CPUShare)
		number(c, &m.Level)
		c.text(&m.Text)
		number(c, &m.Silence)
		return kindNotice
	case *message.Order:
		c.order(m)
		return kindOrder
	case *message.Answer:
		c.answer(m)
		return kindAnswer
	case *message.Pong:
		number(c, &m.Incarnation)
		c.flag(&m.Draining)
		return kindPong
	default:
		return kindPing
	}
}

func (c *coder) id(id *message.ID) {
	c.text(&id.Flow)
	number(c, &id.Epoch)
	number(c, &id.Seq)
}

// batch leaves out the records. They follow the fields, so that they are never copied to be encoded.
func (c *coder) batch(b *message.Batch) {
	c.id(&b.ID)
	number(c, &b.Low)
	count(c, &b.Step)
	number(c, &b.Handling)
	number(c, &b.Class)
	c.header(&b.Header)
	list(c, &b.Route, c.hop)
	c.trail(&b.Trail)
	c.bytes(&b.Table)
}

func (c *coder) hop(h *message.Hop) {
	c.text(&h.Host)
	c.float(&h.CPUShare)
	c.float(&h.Keep)
	c.flag(&h.Proven)
	list(c, &h.Shares, func(s *message.Share) {
		c.text(&s.Host)
		c.float(&s.Fraction)
	})
}

func (c *coder) trail(t *message.Trail) {
	visits := t.Visits()
	list(c, &visits, c.visit)
	if c.reading {
		*t = message.TrailOf(visits...)
	}
}

func (c *coder) visit(v *message.Visit) {
	c.text(&v.Host)
	for _, n := range [...]*int{&v.Step, &v.In, &v.Out, &v.Late, &v.Shed, &v.OutBytes} {
		count(c, n)
	}
	number(c, &v.CPU)
	list(c, &v.Rejected, func(r *message.Rejected) {
		number(c, &r.Origin)
		c.bytes(&r.Bytes)
		c.text(&r.Reason)
		c.text(&r.Stack)
		c.flag(&r.Fault)
		number(c, &r.Ordinal)
	})
	list(c, &v.Logs, func(l *message.Log) {
		number(c, &l.Level)
		c.text(&l.Text)
	})
	c.bytes(&v.Mark)
	c.flag(&v.Snapshot)
	number(c, &v.Write)
	c.keys(&v.Keys)
}
