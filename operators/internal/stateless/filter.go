// Package stateless is the built-ins that treat each record by itself.
package stateless

import (
	"github.com/weir/weir/operators/internal/config"
	"github.com/weir/weir/operators/internal/expr"
)

type filter struct {
	where *expr.Expr
	// unmet is the reason for setting aside a record that does not pass, or "" to drop it.
	unmet string
}

// Filter passes on the records for which a condition holds.
func Filter(text []byte, s *expr.Scope) (expr.Stage, error) {
	c, f := config.Parse(text, "where", "otherwise"), new(filter)
	c.Require("where", "CO > 1000")
	var err error
	f.where, err = s.Compile(c.String("where"), expr.AsCondition)
	c.Check("where", err)
	switch c.String("otherwise") {
	case "", "drop":
	case "reject":
		f.unmet = "the record does not meet the condition " + c.String("where")
	default:
		c.Want("otherwise", "drop or reject")
	}
	return expr.Stage{Rows: f.rows, Passes: true}, c.Err()
}

func (f *filter) rows(b *expr.Batch) {
	holds := f.where.Eval(b)
	b.SetAsideFaults(holds)
	if f.unmet != "" {
		for _, row := range b.Rows {
			if holds[row].Digits == 0 {
				b.Reject(row, f.unmet)
			}
		}
	}
	rows, kept := b.Rows, 0
	for _, row := range rows {
		rows[kept] = row
		kept += int(holds[row].Digits)
	}
	b.Rows = rows[:kept]
}
