package decode

import (
	"bytes"
	"log/slog"
	"path/filepath"
	"strings"

	"github.com/weir/weir/sdk/abi"
)

// Extension returns a name's extension in lower case, looking past that of a compression.
func Extension(name string) string {
	return strings.ToLower(filepath.Ext(Uncompressed(name)))
}

// guessFormat goes by the options, then the name, then the content. It consumes nothing.
func (r *Reader) guessFormat() string {
	ext := Extension(r.in.Name)
	switch {
	case r.opts.Format != "":
		return r.opts.Format
	case ext == ".csv" || ext == ".tsv":
		return CSV
	case ext == ".json" || ext == ".jsonl" || ext == ".ndjson" || r.opts.Array != "" || r.startsLikeJSON():
		if key := r.opts.csvOption(); key != "" {
			r.tell(slog.LevelWarn, "this is JSON, and %s only applies to CSV", key)
		}
		return JSON
	case r.opts.csvOption() != "":
		return CSV
	case !r.in.Live && r.isMostlyJSON(), r.in.Before != nil && r.in.Before.Format == JSON:
		return JSON
	case !strings.Contains(strings.ToLower(filepath.Base(r.in.Name))+".", ".log.") && r.isTable():
		r.tell(slog.LevelInfo, "reading as CSV; if these are lines of text, set format: lines")
		return CSV
	case r.win.has(1):
		r.tell(slog.LevelInfo, "reading as lines of text; if this is CSV or JSON, set format")
	}
	return Lines
}

// startsLikeJSON tells an object or an array from a log line such as "[INFO] ready".
func (r *Reader) startsLikeJSON() bool {
	w := &r.win
	start := 0
	for start < abi.MaxRecord && w.has(start+1) && isSpace(w.bytes()[start]) {
		start++
	}
	if !is(w.bytes(), start, '[') {
		return is(w.bytes(), start, '{')
	}
	first := r.peekPastBlanks(start + 1)
	if b := w.bytes(); is(b, first, '{') || is(b, first, '\n') || is(b, first, '\r') {
		return true
	}
	end, _, found := r.peekLine(start)
	return found == whole && isJSON(w.bytes()[start:end])
}

// isMostlyJSON recognises JSON Lines whose first line is broken.
func (r *Reader) isMostlyJSON() bool {
	s := sample{r: r}
	s.fill()
	objects := 0
	for i := range s.lines {
		if line := bytes.TrimSpace(s.text(i)); is(line, 0, '{') && isJSON(line) {
			objects++
		}
	}
	return objects > 0 && 2*objects >= len(s.lines)
}

// isTable looks for column names with rows that fit them.
func (r *Reader) isTable() bool {
	s := sample{r: r}
	if !s.grow() {
		return false
	}
	if declaredDelimiter(s.text(0)) != 0 {
		return true
	}
	if r.in.Live {
		return s.startsTable() || r.in.WantsJSON && s.awaitTable()
	}
	s.fill()
	return s.holdsTable()
}

// holdsTable reports whether most rows fit the likeliest header. Where text is of use, it takes more to be sure.
func (s *sample) holdsTable() bool {
	header := s.findHeader(0, false)
	if header == nil || header.values > 0 {
		return false
	}
	if support := header.support(header.last); support == 0 || 2*support < len(header.below) {
		return false
	}
	words := header.filled >= 2 && !header.wordy
	if s.r.in.WantsJSON {
		return words || header.namesValues()
	}
	return header.first == 0 && header.isNames() || words && header.namesValues()
}

// awaitTable holds back the first lines of a live input, until a table or a JSON object shows.
func (s *sample) awaitTable() bool {
	for line := 0; line < titleLines && (line < len(s.lines) || s.grow()); line++ {
		if is(bytes.TrimSpace(s.text(line)), 0, '{') {
			return false
		}
		if s.holdsTable() {
			return true
		}
	}
	return false
}

// startsTable decides for a live input. Only a first line that reads as column names,
// or as a spreadsheet's title, is held back, until a row fits or a few lines have passed.
func (s *sample) startsTable() bool {
	const patience = 8
	for {
		header := s.findHeader(0, true)
		titled := header != nil && header.cells > 2 && header.padded() && header.width < header.cells
		if titled {
			header = s.findHeader(0, false)
		}
		switch named := header != nil && header.isNames(); {
		case named && header.support(header.last) > 0:
			return true
		case !named && !titled && !s.onlyEmptyRows(len(s.lines)), len(s.lines) >= patience, !s.grow():
			return false
		}
	}
}

// isNames reports whether a row reads as column names rather than as a sentence or a log line.
func (c *candidate) isNames() bool {
	sentence := c.delimiter == ',' && c.spaced && (c.phrase || c.cells == 2)
	return c.filled >= 2 && c.values == 0 && !c.wordy && !sentence
}
