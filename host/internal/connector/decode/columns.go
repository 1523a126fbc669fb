package decode

import (
	"bytes"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/spelling"
)

type column struct {
	name string
	// key is a comma, the name as JSON, and a colon.
	key []byte
	// unnamed columns are left out of a record where they are empty.
	unnamed bool
	text    bool
}

// setColumns makes the table's columns those of its state.
func (t *table) setColumns() {
	names := distinctNames(t.state.Columns)
	t.columns = make([]column, len(names))
	t.short = make([]shortColumn, len(names))
	t.named = 0
	for i, name := range names {
		written := t.state.Columns[i]
		t.columns[i] = column{
			name:    name,
			key:     append(appendString([]byte{','}, []byte(name)), ':'),
			unnamed: written == "",
			text:    slices.ContainsFunc(t.opts.Text, func(w string) bool { return w == "*" || w == name || w == written }),
		}
		if col := &t.columns[i]; !col.text && len(col.key) < len(t.short[i].key) && len(t.missing) == 0 {
			t.short[i].keyBytes = uint8(copy(t.short[i].key[:], col.key))
		}
		if written != "" {
			t.named = i + 1
		}
		if written != "" && written != name {
			t.tell(slog.LevelWarn, "two columns are named %q; the later one becomes %q", written, name)
		}
	}
	for _, want := range t.opts.Text {
		if want != "*" && len(names) > 0 && !slices.Contains(names, want) {
			t.tell(slog.LevelWarn, "text names no column %q%s", want, spelling.HintOrList(want, "columns", names))
		}
	}
	t.values = make([]float64, len(names))
	if len(t.state.Sums) != len(names) {
		t.state.Sums = make([]float64, len(names))
	}
	t.notable = newWordSet(slices.Concat(t.state.header(), totalWords))
}

// distinctNames names the columns that have no name, or one that is taken.
func distinctNames(written []string) []string {
	first := make(map[string]int, len(written))
	for i, name := range slices.Backward(written) {
		first[name] = i
	}
	names, suffix := slices.Clone(written), map[string]int{}
	for i, name := range written {
		if name != "" && first[name] == i {
			continue
		}
		if name == "" {
			name = "column" + strconv.Itoa(i+1)
		}
		names[i] = name
		for _, taken := first[name]; taken; _, taken = first[names[i]] {
			suffix[name]++
			names[i] = name + "_" + strconv.Itoa(suffix[name]+1)
		}
		first[names[i]] = i
	}
	return names
}

// wordSet finds words in any letter case. It rules out most text by its first letter and its length.
type wordSet struct {
	lengths [64]uint64
	words   []string
}

func newWordSet(words []string) wordSet {
	s := wordSet{words: words}
	for _, word := range words {
		if word != "" {
			s.lengths[initial(word[0])] |= 1 << (len(word) % 64)
		}
	}
	return s
}

// initial gives the same index for a letter in either case, and another for any digit.
func initial(c byte) byte { return c&31 | c>>1&32 }

func (s *wordSet) hasInitial(c byte) bool { return s.lengths[initial(c)] != 0 }

func (s *wordSet) has(text []byte) bool {
	return len(text) > 0 && s.lengths[initial(text[0])]>>(len(text)%64)&1 != 0 && hasFolded(s.words, text)
}

func hasFolded(words []string, text []byte) bool {
	for _, word := range words {
		if len(word) == len(text) && bytes.EqualFold(text, []byte(word)) {
			return true
		}
	}
	return false
}

// asHeader returns the columns that a row names if it is a later header, as where files were joined, and otherwise nil.
// It may have the names in another order or letter case, and either more or fewer of them.
func (t *table) asHeader(row []byte) []string {
	known := t.state.header()
	if width := t.width(row); width < 2 || width <= len(known) && !t.notable.has(t.firstText(row)) || t.insistent(row) {
		return nil
	}
	written := t.names(row)
	// unused has, for each name of the header, the columns that no cell has named yet.
	unused, wanted := map[string][]string{}, 0
	for i, name := range known {
		if name != "" {
			unused[strings.ToLower(name)] = append(unused[strings.ToLower(name)], t.state.Columns[i])
			wanted++
		}
	}
	columns, matched, added := slices.Clone(written), 0, 0
	for i, name := range written {
		key := strings.ToLower(name)
		switch left := unused[key]; {
		case len(left) > 0:
			columns[i] = left[0]
			unused[key] = left[1:]
			matched++
		case isValue([]byte(name)) && !isYear([]byte(name)) || left != nil:
			return nil
		case name != "":
			added++
		case i < len(known) && known[i] == "":
			columns[i] = t.state.Columns[i]
		}
	}
	if matched < 2 || matched < wanted && (added > 0 || matched < len(written)) {
		return nil
	}
	return columns
}

// followHeader goes on under a later header.
func (t *table) followHeader(row []byte, columns []string) {
	clear(t.state.Sums)
	if slices.Equal(columns, t.state.Columns) {
		t.tell(slog.LevelInfo, "skipped a row that repeats the header")
		return
	}
	t.tell(slog.LevelInfo, "this row is a header with other columns or another order; the rows below it are read by it")
	if t.state.Header != nil {
		t.state.Header = t.names(row)
	}
	t.state.Columns = columns
	t.setColumns()
}

// inherit takes over the layout of the file that this one follows, unless it has a header of its own.
// The writer of a log seldom repeats its header after a rotation.
func (r *Reader) inherit(before State) bool {
	s := sample{r: r}
	if before.Format != CSV || len(before.Columns) == 0 || !s.grow() || declaredDelimiter(s.text(0)) != 0 {
		return false
	}
	probe := &Reader{opts: r.opts, state: before}
	probe.state.Sums = nil
	t := newTable(probe)
	row := s.text(0)
	if t.split(row) == complete && (t.asHeader(row) != nil || !t.resemblesData(row, before.Sums)) {
		return false
	}
	r.state = State{
		Format: CSV, AnyEnd: true, Delimiter: before.Delimiter, Columns: before.Columns, Header: before.Header,
		BareHeader: before.BareHeader, Point: before.Point, Comma: before.Comma,
	}
	return true
}

// resemblesData tells a first row of data from a title or a new header, given the sums of the table before.
func (t *table) resemblesData(row []byte, sums []float64) bool {
	found := describe(row, &t.splitter)
	if found.remark || found.filled == 1 && found.cells > 2 && found.values == 0 {
		return false
	}
	if found.values+found.years > 0 || t.misfit(row) != "" {
		return found.values+found.years > 0
	}
	for i, name := range t.names(row)[:min(len(t.cells), len(sums))] {
		noNumber := isNoValue(name) || t.isMissing([]byte(name))
		if sums[i] != 0 && !noNumber || name != "" && slices.Contains(t.state.header(), name) {
			return false
		}
	}
	return true
}
