package fields

import (
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/operators/internal/spelling"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

const (
	// patience is how many records may lack a field before that is worth a
	// warning, when they have no field with a similar name.
	patience = 1000
	// The names to suggest come from the first few records.
	surveyRecords, surveyFields, surveyDepth = 16, 256, 6
	// listedFields is how many fields a warning lists.
	listedFields = 12
)

// Watch notes which fields the record just read has.
func (s *Set) Watch(record []byte) {
	s.records++
	s.Watching = false
	for i := range s.wanted {
		w := &s.wanted[i]
		if v := s.Value(i); !w.settled && len(v) > 0 {
			w.settled = true
			s.checkKind(w, v)
		}
		s.Watching = s.Watching || !w.settled
	}
	if s.Watching && s.records <= surveyRecords {
		s.survey(nil, field.Parse(record))
	}
}

// checkKind catches a number held as text, and the reverse.
func (s *Set) checkKind(w *wanted, v field.Value) {
	text, _ := v.Text()
	switch {
	case w.kind == field.Number && field.Parse(text).Kind() == field.Number:
		s.warnKind(w, textForNumber, v)
	case w.kind == field.String && v.Kind() == field.Number:
		s.warnKind(w, " is compared with text but holds a number, ", v)
	}
}

const textForNumber = " is used as a number but holds text, "

// absences are the usual ways to write that there is no number.
var absences = []string{`""`, `"-"`, `"NA"`, `"N/A"`, `"NaN"`, `"null"`}

// NotANumber warns, once, if the field at index i was passed over for being text that may have held one.
func (s *Set) NotANumber(i int) {
	w, v := &s.wanted[i], s.Value(i)
	isAbsence := func(text string) bool { return len(text) == len(v) && strings.EqualFold(text, string(v)) }
	if !w.mistyped && v.Kind() == field.String && !slices.ContainsFunc(absences, isAbsence) {
		s.warnKind(w, textForNumber, v)
	}
}

func (s *Set) warnKind(w *wanted, problem string, v field.Value) {
	w.mistyped = true
	s.warnings = append(s.warnings, "field "+quote(w.path)+problem+spelling.Excerpt(v)+"; such values are passed over")
}

func (s *Set) survey(parent field.Path, object field.Value) {
	for name, value := range object.Members() {
		if len(s.present) >= surveyFields || len(parent) >= surveyDepth {
			return
		}
		path := append(slices.Clip(parent), spelling.Excerpt(name.AppendText(nil)))
		if !slices.ContainsFunc(s.present, func(p field.Path) bool { return slices.Equal(p, path) }) {
			s.present = append(s.present, path)
		}
		s.survey(path, value)
	}
}

// EndBatch warns about absent fields that look misspelt, or have been absent for long.
func (s *Set) EndBatch(out *sdk.Output) error {
	s.warn(out, s.records >= patience)
	return nil
}

// EndInput warns about every field that no record had.
func (s *Set) EndInput(out *sdk.Output) error {
	s.warn(out, true)
	return nil
}

func (s *Set) warn(out *sdk.Output, all bool) {
	for i := range s.wanted {
		w := &s.wanted[i]
		if w.settled || s.records == 0 {
			continue
		}
		if nearest, similar := s.nearest(w.path); similar || all {
			w.settled = true
			s.warnings = append(s.warnings, s.absent(w.path, nearest, similar))
		}
	}
	for _, text := range s.warnings {
		out.Log(sdk.Warn, text)
	}
	s.warnings = nil
}

// nearest returns the present field whose name is most like path's.
func (s *Set) nearest(path field.Path) (nearest field.Path, similar bool) {
	word := strings.Join(path, ".")
	var others []field.Path
	var names []string
	for _, p := range s.present {
		name := strings.Join(p, ".")
		isParent := len(p) < len(path) && slices.Equal(p, path[:len(p)])
		// A field that the config also names is no slip, unless only the case differs.
		if !isParent && (s.index(p) < 0 || strings.EqualFold(name, word)) {
			others, names = append(others, p), append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, false
	}
	name := spelling.Nearest(word, names)
	if !spelling.Close(word, name) {
		for _, p := range others {
			if strings.EqualFold(p[len(p)-1], path[len(path)-1]) { // the right name at another depth
				return p, true
			}
		}
	}
	return others[slices.Index(names, name)], spelling.Close(word, name)
}

func (s *Set) absent(path, nearest field.Path, similar bool) string {
	text := "no record so far has the field " + quote(path)
	if similar {
		return text + "; did you mean " + quote(nearest) + "?"
	}
	if nearest != nil {
		text += "; the nearest is " + quote(nearest)
	}
	if len(s.present) == 0 {
		return text
	}
	var names []string
	for _, p := range s.present[:min(len(s.present), listedFields)] {
		names = append(names, Format(p))
	}
	if len(s.present) > listedFields {
		names = append(names, "...")
	}
	return text + " (the records have: " + strings.Join(names, ", ") + ")"
}

func quote(path field.Path) string { return strconv.Quote(Format(path)) }
