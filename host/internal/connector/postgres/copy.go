package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/weir/weir/sdk/field"
)

// Rows are read and sent in pieces that double: the server is idle until it has the first, and each has to wake it.
const firstPiece, largestPiece = 256, 1024

var errIrregular = errors.New("a row needs more care, so Weir sends them again")

// stream commits rows like the last ones, and reads each piece while the server takes the one before.
// It commits nothing and returns errIrregular if one has to be set aside, or needs other columns.
func (s *sink) stream(ctx context.Context, rows []row) error {
	refused := len(s.refused)
	err := s.db.copyIn(ctx, s.table.names(s.table.listed), s.position.entry(s.db, rows), func(to io.Writer) error {
		for rest, size := rows, firstPiece; len(rest) > 0; size = min(2*size, largestPiece) {
			s.piece = append(s.piece[:0], rest[:min(size, len(rest))]...)
			rest = rest[len(s.piece):]
			s.place(s.learnAll(s.piece))
			changes, _ := s.changes()
			if len(s.refused) > refused || len(changes) > 0 || !s.cells.copyableAs(s.table.listed) {
				return errIrregular
			}
			if err := s.cells.writeTo(to, s.table.listed); err != nil {
				return err
			}
		}
		return nil
	})
	s.refused = s.refused[:refused]
	return err
}

// copyIn commits some statements together with the lines that write gives, unless that fails.
func (db *database) copyIn(ctx context.Context, columns, with []string, write func(io.Writer) error) error {
	// The statements of one query are one transaction.
	sql := fmt.Sprintf("%s;COPY %s (%s) FROM STDIN", strings.Join(with, ";"), db.table, quoteAll(columns))
	// pgconn reads on a goroutine that outlives a connection which fails, so that gets only a pipe.
	from, to := io.Pipe()
	answer := make(chan error)
	go func() {
		_, err := db.conn.CopyFrom(ctx, from, sql)
		_ = from.Close() // A pipe always closes.
		answer <- err
	}()
	failure := write(to)
	_ = to.CloseWithError(failure)
	if err := <-answer; failure == nil || errors.Is(failure, io.ErrClosedPipe) {
		return err
	}
	return failure
}

// writeTo writes some columns of the rows in COPY's text format.
func (c *cells) writeTo(to io.Writer, listed []int) error {
	for first := 0; first < c.rows; first += largestPiece {
		c.lines = c.lines[:0]
		for i := first; i < min(c.rows, first+largestPiece); i++ {
			c.addLine(i, listed)
		}
		if _, err := to.Write(c.lines); err != nil {
			return err
		}
	}
	return nil
}

func (c *cells) addLine(i int, listed []int) {
	line, row := c.lines, c.row(i)
	for _, at := range listed {
		switch v, column := row[at], &c.columns[at]; {
		case isNull(v):
			line = append(line, `\N`...)
		case v.Kind() == field.Number:
			line = column.appendValue(line, v)
		case v.Kind() == field.String && !column.isJSON() && bytes.IndexByte(v, '\\') < 0:
			line = append(line, v[1:len(v)-1]...) // JSON escapes all that COPY does.
		default:
			c.text = column.appendValue(c.text[:0], v)
			line = appendEscaped(line, c.text)
		}
		line = append(line, '\t')
	}
	line[len(line)-1] = '\n'
	c.lines = line
}

// copyEscapes has the letter that follows a backslash in place of a byte.
var copyEscapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

func appendEscaped(line, text []byte) []byte {
	plain := 0
	for i, b := range text {
		if letter := copyEscapes[b]; letter != 0 {
			line = append(append(line, text[plain:i]...), '\\', letter)
			plain = i + 1
		}
	}
	return append(line, text[plain:]...)
}
