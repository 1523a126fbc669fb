package wire

func (id *ID) code(c *coder) {
	c.text(&id.Flow)
	number(c, &id.Epoch)
	number(c, &id.Seq)
}

// The records follow the fields, so that they are never copied to be encoded.
func (b *Batch) code(c *coder) {
	b.ID.code(c)
	number(c, &b.Low)
	count(c, &b.Step)
	number(c, &b.Marks)
	number(c, &b.Class)
	number(c, &b.Header.Flags)
	number(c, &b.Header.Clock)
	number(c, &b.Header.Seed)
	c.float(&b.Header.Weight)
	number(c, &b.Header.Sample)
	list(c, &b.Route, func(h *Hop) {
		c.text(&h.Host)
		c.float(&h.Weight)
		c.float(&h.Keep)
		c.flag(&h.Proven)
	})
	b.Trail.code(c)
}

func (t *Trail) code(c *coder) {
	list(c, (*[]Visit)(t), func(v *Visit) {
		c.text(&v.Host)
		for _, n := range [...]*int{&v.Step, &v.In, &v.Out, &v.Late, &v.Shed, &v.OutBytes} {
			count(c, n)
		}
		number(c, &v.CPU)
		list(c, &v.Rejected, func(r *Rejected) {
			number(c, &r.Origin)
			c.bytes(&r.Bytes)
			c.text(&r.Reason)
			c.text(&r.Stack)
			c.flag(&r.Fault)
		})
		list(c, &v.Logs, func(l *Log) { l.code(c) })
		c.bytes(&v.Saved)
		number(c, &v.SaveCPU)
	})
}

func (l *Log) code(c *coder) {
	number(c, &l.Level)
	c.text(&l.Text)
}

func (a *Ack) code(c *coder) {
	a.ID.code(c)
	count(c, &a.Step)
	a.Trail.code(c)
}

func (n *Notice) code(c *coder) {
	n.ID.code(c)
	number(c, &n.Topic)
	count(c, &n.Step)
	c.float(&n.Weight)
	n.Log.code(c)
}

func (*Ping) code(*coder) {}

func (p *Pong) code(c *coder) {
	number(c, &p.Incarnation)
	c.flag(&p.Draining)
}
