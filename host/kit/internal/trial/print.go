package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/host/internal/absence"
	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/flow"
	"github.com/weir/weir/host/internal/flow/message"
	"github.com/weir/weir/sdk/abi"
)

// shownBytes is how much of a rejected record is printed.
const shownBytes = 200

// Counts sum up a run.
type Counts struct {
	// Read includes what was rejected at the source.
	Read, Emitted, Rejected, Late int64
}

type printer struct {
	// readable means that the source has yielded a record.
	readable bool
	tree     Tree
	batch    int
	results  Results
	notes    io.Writer
	counts   Counts
	fields   []absence.Fields // by stage
}

// Print runs the tree and shows its results.
// Logs and rejected records go to notes. batch bounds the records of a batch, unless it is 0.
func (t Tree) Print(ctx context.Context, input Input, batch int, results Results, notes io.Writer) (Counts, error) {
	p := printer{tree: t, batch: cmp.Or(batch, math.MaxInt32), results: results, notes: notes, fields: make([]absence.Fields, len(t))}
	err := t.Run(ctx, input, &p)
	if err == nil && p.counts.Read > 0 && !p.readable {
		err = errors.New("nothing in the input could be read")
	}
	p.counts.Emitted = p.results.count
	return p.counts, err
}

func (p *printer) BatchLimit() int { return p.batch }

func (p *printer) Read(chunk *connector.Chunk) error {
	p.counts.Read += int64(chunk.Count + len(chunk.Rejected))
	p.readable = p.readable || chunk.Count > 0
	for _, r := range chunk.Rejected {
		p.reject("source", Position(chunk.Place, r.Position), r.Reason, r.Bytes, "")
	}
	return p.results.show(FromSource, chunk.Place, chunk.Records)
}

func (p *printer) log(stage string, level slog.Level, text string) {
	fmt.Fprintf(p.notes, "%s: %s: %s\n", stage, strings.ToLower(level.String()), Printable(text))
}

func (p *printer) Visit(v Visit) error {
	name := p.tree[v.Stage].Name
	fields := &p.fields[v.Stage]
	for _, line := range v.Result.Logs {
		if !fields.Note(line.Level, line.Text) && !flow.IsNote(message.Log{Level: line.Level, Text: line.Text}) {
			p.log(name, line.Level, line.Text)
		}
	}
	for _, warning := range fields.EndBatch(int(v.Result.Header.Count), v.Result.Header.Flags&abi.EndOfInput != 0) {
		p.log(name, slog.LevelWarn, warning)
	}
	for _, r := range v.Result.Rejected {
		p.reject(name, cmp.Or(Locate(v.Place, r.Origin), "a record from an earlier stage"), r.Reason, r.Bytes, r.Stack)
	}
	p.counts.Late += int64(v.Result.Header.Late)
	return p.results.show(v.Stage, v.Place, v.Result.Records)
}

func (p *printer) reject(stage, place, reason string, record []byte, stack string) {
	p.counts.Rejected++
	shown := Printable(string(record[:min(len(record), shownBytes)]))
	if len(record) > shownBytes {
		shown += fmt.Sprintf("... (%d bytes)", len(record))
	}
	fmt.Fprintf(p.notes, "%s: rejected %s: %s\n    record: %s\n", stage, Printable(place), Printable(reason), shown)
	for frame := range strings.Lines(stack) {
		fmt.Fprintf(p.notes, "    %s\n", Printable(strings.TrimSuffix(frame, "\n")))
	}
}

// Printable escapes what would break a line or command a terminal.
func Printable(text string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if char := text[:size]; r != '\t' && unicode.IsControl(r) || r == utf8.RuneError && size == 1 {
			b.WriteString(strings.Trim(strconv.Quote(char), `"`))
		} else {
			b.WriteString(char)
		}
		text = text[size:]
	}
	return b.String()
}
