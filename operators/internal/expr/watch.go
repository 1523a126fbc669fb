package expr

import (
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/fieldpath"
	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

// An instance sees only some of a stage's records, so it cannot tell that none
// has a field. It logs a note at debug level, once for each thing that it
// learns, and the host draws the conclusion. A note starts with one of these. The
// first goes on with the numbers of fields, and the others with one and a warning that the host may give.
const (
	noteFound    = "field found: "
	noteAbsent   = "field absent: "
	noteMisspelt = "field misspelt: "
)

const (
	// The names to suggest come from the first few records.
	surveyRecords, surveyFields, surveyDepth = 16, 256, 6
	// listedFields is how many fields a warning lists.
	listedFields = 12
)

// watch looks out for the fields that a stage names, until it has seen each.
type watch struct {
	fields   []watched
	surveyed int          // records
	present  []field.Path // some of the fields that those had
}

type watched struct {
	path field.Path
	// column has the field. excuse has one that makes it needless, or is the same.
	column, excuse read
	hint           string
	found          bool
	noted          string
}

func (w *watch) index(path field.Path) int {
	return slices.IndexFunc(w.fields, func(f watched) bool { return slices.Equal(f.path, path) })
}

func (w *watch) add(path field.Path, column read) {
	if w.index(path) < 0 {
		w.fields = append(w.fields, watched{path: path, column: column, excuse: column})
	}
}

// hint adds to the warning about a field.
func (w *watch) hint(path field.Path, text string) {
	if i := w.index(path); i >= 0 {
		w.fields[i].hint = text
	}
}

// excuse lets a column stand in for the fields from an index on.
func (w *watch) excuse(from int, column read) {
	for i := from; i < len(w.fields); i++ {
		w.fields[i].excuse = column
	}
}

func (w *watch) look(b *Batch) {
	lacking := false
	for i := range w.fields {
		f := &w.fields[i]
		f.found = f.found || anyPresent(b.Rows, &b.columns[f.column], &b.columns[f.excuse])
		lacking = lacking || !f.found
	}
	for i := 0; lacking && i < len(b.Rows) && w.surveyed < surveyRecords; i++ {
		w.survey(nil, field.Parse(b.Record(b.Rows[i])))
		w.surveyed++
	}
}

func anyPresent(rows []uint8, x, y *field.Column) bool {
	for _, row := range rows {
		if x[row].Form != field.FormMissing || y[row].Form != field.FormMissing {
			return true
		}
	}
	return false
}

func (w *watch) report(out *sdk.Output) {
	var found []string
	for i := range w.fields {
		switch f := &w.fields[i]; {
		case f.found && f.noted != noteFound:
			f.noted = noteFound
			found = append(found, strconv.Itoa(i))
		case !f.found && f.noted == "" && w.surveyed > 0:
			similar := w.similar(f.path)
			f.noted = noteAbsent
			if similar != nil {
				f.noted = noteMisspelt
			}
			out.Log(sdk.Debug, f.noted+strconv.Itoa(i)+" "+w.absent(f.path, similar)+f.hint)
		}
	}
	for numbers := range slices.Chunk(found, 100) {
		out.Log(sdk.Debug, noteFound+strings.Join(numbers, " "))
	}
}

func (w *watch) survey(parent field.Path, object field.Value) {
	for name, value := range object.Members() {
		if len(w.present) >= surveyFields || len(parent) >= surveyDepth {
			return
		}
		path := append(slices.Clip(parent), spelling.Excerpt(name.AppendText(nil)))
		if !slices.ContainsFunc(w.present, func(p field.Path) bool { return slices.Equal(p, path) }) {
			w.present = append(w.present, path)
		}
		w.survey(path, value)
	}
}

// similar returns the present field that path may be a slip for, or nil.
func (w *watch) similar(path field.Path) field.Path {
	word := strings.Join(path, ".")
	var others []field.Path
	var names []string
	for _, p := range w.present {
		name := strings.Join(p, ".")
		isParent := len(p) < len(path) && slices.Equal(p, path[:len(p)])
		// A field that the config also names is no slip, unless only the case differs.
		if !isParent && (w.index(p) < 0 || strings.EqualFold(name, word)) {
			others = append(others, p)
			names = append(names, name)
		}
	}
	if name := spelling.Nearest(word, names); name != "" {
		return others[slices.Index(names, name)]
	}
	for _, p := range others {
		if strings.EqualFold(p[len(p)-1], path[len(path)-1]) { // the right name at another depth
			return p
		}
	}
	return nil
}

func (w *watch) absent(path, similar field.Path) string {
	text := "no record so far has the field " + quote(path)
	if similar != nil {
		return text + "; did you mean " + quote(similar) + "?"
	}
	if len(w.present) == 0 {
		return text
	}
	var names []string
	for _, p := range w.present[:min(len(w.present), listedFields)] {
		names = append(names, fieldpath.Format(p))
	}
	if len(w.present) > listedFields {
		names = append(names, "...")
	}
	return text + " (the records have: " + strings.Join(names, ", ") + ")"
}

func quote(path field.Path) string { return strconv.Quote(fieldpath.Format(path)) }
