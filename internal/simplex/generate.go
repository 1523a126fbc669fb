package simplex

import "slices"

const (
	// columnsPerRow is how many generated columns a program holds before it forgets the idle ones.
	columnsPerRow = 3
	// mostRounds bounds generation, should rounding keep it from ending.
	mostRounds = 5000
)

// Generate solves a program whose columns are too many to list. After each Solve it calls
// extend, which adds to lp and to columns any that would improve it, until there are none.
func Generate[C any](lp *LP, columns *[]C, variable func(C) int, extend func()) error {
	for range mostRounds {
		if err := lp.Solve(); err != nil {
			return err
		}
		if len(*columns) > columnsPerRow*lp.rows {
			*columns = slices.DeleteFunc(*columns, func(c C) bool { return lp.Retire(variable(c)) })
		}
		before := len(*columns)
		extend()
		if len(*columns) == before {
			return nil
		}
	}
	return ErrBudget
}
