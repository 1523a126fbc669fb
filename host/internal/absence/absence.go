// Package absence decides when to warn that a built-in names a field that no
// record has. An instance of a stage sees only some of the records, so each
// logs notes of what it has found and missed, and they are put together here.
package absence

import (
	"log/slog"
	"maps"
	"slices"
	"strings"
)

// The notes, as package operators/internal/expr writes them.
const (
	noteFound    = "field found: "
	noteAbsent   = "field absent: "
	noteMisspelt = "field misspelt: "
)

// patience is how many records may lack a field before that is worth a
// warning, when they have no field with a similar name.
const patience = 1000

// Fields is what is known of one stage's fields, by the numbers that it gives them. The zero value knows nothing.
type Fields struct {
	records int
	settled map[string]bool // found, or warned about
	missed  map[string]miss
}

type miss struct {
	warning  string
	misspelt bool
}

// Note takes a line that a built-in logged, and reports whether it was a note. Notes are not for users.
func (f *Fields) Note(level slog.Level, text string) bool {
	if level != slog.LevelDebug {
		return false
	}
	if f.settled == nil {
		f.settled = map[string]bool{}
		f.missed = map[string]miss{}
	}
	if numbers, ok := strings.CutPrefix(text, noteFound); ok {
		for number := range strings.FieldsSeq(numbers) {
			f.settle(number)
		}
		return true
	}
	rest, misspelt := strings.CutPrefix(text, noteMisspelt)
	rest, absent := strings.CutPrefix(rest, noteAbsent)
	if number, warning, _ := strings.Cut(rest, " "); (misspelt || absent) && !f.settled[number] {
		f.missed[number] = miss{warning, misspelt}
	}
	return misspelt || absent
}

func (f *Fields) settle(number string) {
	f.settled[number] = true
	delete(f.missed, number)
}

// EndBatch follows a batch's notes, and returns the warnings that are now due. last says that it ends the input.
func (f *Fields) EndBatch(records int, last bool) (warnings []string) {
	f.records += records
	if len(f.missed) == 0 {
		return nil
	}
	for _, number := range slices.Sorted(maps.Keys(f.missed)) {
		if m := f.missed[number]; m.misspelt || last || f.records >= patience {
			warnings = append(warnings, m.warning)
			f.settle(number)
		}
	}
	return warnings
}
