package expr

import "github.com/weir/weir/sdk/field"

// The conditions in this file give only true, false or a fault.

type negation struct{ condition term }

func (t negation) eval(b *Batch, rows []uint8, out *field.Column) *field.Column {
	values := t.condition.eval(b, rows, out)
	for _, row := range rows {
		if c := values[row]; c.Form == Fault {
			out[row] = c
		} else {
			setBoolean(&out[row], uint64(c.Digits^1))
		}
	}
	return out
}

// junction is "or" if a true condition decides it, and "and" if a false one does.
// A fault counts only if no condition decides, so their order does not matter.
type junction struct {
	decisive   bool
	conditions []term
}

func (t *junction) eval(b *Batch, rows []uint8, out *field.Column) *field.Column {
	room := b.borrow()
	copyRows(rows, t.conditions[0].eval(b, rows, out), out)
	decisive := boolean(t.decisive).Digits
	for _, condition := range t.conditions[1:] {
		open := 0
		for _, row := range rows {
			room.rows[uint8(open)] = row
			if c := &out[row]; c.Form == Fault {
				open++
			} else {
				open += int(c.Digits ^ decisive)
			}
		}
		rows = room.rows[:open]
		if open == 0 {
			break
		}
		values := condition.eval(b, rows, &room.column)
		for _, row := range rows {
			if c := values[row]; out[row].Form != Fault || c.Form != Fault && c.Digits == decisive {
				out[row] = c
			}
		}
	}
	b.giveBack(1)
	return out
}

// choice is "case when" and if().
type choice struct {
	conditions, values []term
	otherwise          term
}

func (t *choice) eval(b *Batch, rows []uint8, out *field.Column) *field.Column {
	open, taken := b.borrow(), b.borrow()
	for i, condition := range t.conditions {
		holds := condition.eval(b, rows, &open.column)
		chosen, rest := taken.rows[:0], open.rows[:0]
		for _, row := range rows {
			switch c := holds[row]; {
			case c.Form == Fault:
				out[row] = c
			case c.Digits == 1:
				chosen = append(chosen, row)
			default:
				rest = append(rest, row)
			}
		}
		copyRows(chosen, t.values[i].eval(b, chosen, out), out)
		rows = rest
	}
	copyRows(rows, t.otherwise.eval(b, rows, out), out)
	b.giveBack(2)
	return out
}

// preference is one term in the records that have a field, and another in the rest.
type preference struct {
	field         read
	with, without term
}

func (t preference) eval(b *Batch, rows []uint8, out *field.Column) *field.Column {
	values := &b.columns[t.field]
	if !anyPresent(rows, values, values) {
		return t.without.eval(b, rows, out)
	}
	having, lacking := b.borrow().rows[:0], b.borrow().rows[:0]
	for _, row := range rows {
		if values[row].Form == field.FormMissing {
			lacking = append(lacking, row)
		} else {
			having = append(having, row)
		}
	}
	copyRows(having, t.with.eval(b, having, out), out)
	copyRows(lacking, t.without.eval(b, lacking, out), out)
	b.giveBack(2)
	return out
}
