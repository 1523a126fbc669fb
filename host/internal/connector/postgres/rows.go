package postgres

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weir/weir/sdk/field"
)

// row is a record on its way to the table.
type row struct {
	origin uint32
	record []byte
	digest uint64
}

// cells is rows as the text that PostgreSQL reads into each column.
type cells struct {
	columns []column
	// values has one for each column of each row. It is empty if the record lacks the field.
	values []cell
	text   []byte
	rows   int
}

type cell struct {
	start, end  int32
	given, null bool
}

func (c *cells) reset(columns []column) {
	*c = cells{columns: columns, values: c.values[:0], text: c.text[:0]}
}

func (c *cells) row(i int) []cell { return c.values[i*len(c.columns):][:len(c.columns)] }

// add appends a row, or returns the index of a field that has a value and no column of its own, and else -1.
func (c *cells) add(values []field.Value, columnOf []int) (homeless int) {
	start := len(c.values)
	c.values = append(c.values, make([]cell, len(c.columns))...)
	for i, v := range values {
		at := columnOf[i]
		switch {
		case len(v) == 0:
		case v.Kind() == field.Null:
			if at >= 0 && !c.values[start+at].given {
				c.values[start+at] = cell{given: true, null: true}
			}
		case at < 0 || c.values[start+at].given && !c.values[start+at].null:
			c.values = c.values[:start]
			return i
		default:
			from := len(c.text)
			c.text = c.columns[at].appendValue(c.text, v)
			c.values[start+at] = cell{start: int32(from), end: int32(len(c.text)), given: true}
		}
	}
	c.rows++
	return -1
}

func (c column) appendValue(dst []byte, v field.Value) []byte {
	switch kind := v.Kind(); {
	case c.kind == "json" || c.kind == "jsonb":
		return append(dst, v...)
	case kind == field.String:
		return v.AppendText(dst)
	case kind == field.Array && c.isArray:
		return appendArray(dst, v)
	case kind == field.Number && strings.HasPrefix(c.kind, "int"):
		if whole, rest, found := bytes.Cut(v, []byte(".")); found && len(bytes.Trim(rest, "0")) == 0 {
			return append(dst, whole...)
		}
	}
	return append(dst, v...)
}

var arrayEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func appendArray(dst []byte, array field.Value) []byte {
	var elements []string
	for v := range array.Elements() {
		switch text, isText := v.Text(); {
		case v.Kind() == field.Null:
			elements = append(elements, "NULL")
		case v.Kind() == field.Array:
			elements = append(elements, string(appendArray(nil, v)))
		case isText:
			elements = append(elements, `"`+arrayEscapes.Replace(string(text))+`"`)
		default:
			elements = append(elements, `"`+arrayEscapes.Replace(string(v))+`"`)
		}
	}
	return fmt.Appendf(dst, "{%s}", strings.Join(elements, ","))
}

// copyable returns the columns of one COPY that does for all the rows, or nil if some need a default that others do not.
func (c *cells) copyable() (listed []int) {
	for at, column := range c.columns {
		given := 0
		for i := range c.rows {
			if c.row(i)[at].given {
				given++
			}
		}
		if given > 0 && given < c.rows && column.hasDefault {
			return nil
		} else if given > 0 {
			listed = append(listed, at)
		}
	}
	return listed
}

func (c *cells) names(listed []int) (names []string) {
	for _, at := range listed {
		names = append(names, c.columns[at].name)
	}
	return names
}

// store commits the rows together with some statements.
func (c *cells) store(ctx context.Context, db *database, key, with []string) error {
	if len(key) == 0 {
		if listed := c.copyable(); listed != nil {
			// The statements of one query are one transaction.
			sql := fmt.Sprintf("%s;COPY %s (%s) FROM STDIN", strings.Join(with, ";"), db.table, quoteAll(c.names(listed)))
			_, err := db.conn.CopyFrom(ctx, &copyText{cells: c, listed: listed}, sql)
			return err
		}
	}
	return c.insert(ctx, db, key, with)
}

// copyEscapes has the letter that follows a backslash in place of a byte.
var copyEscapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

// copyText reads as COPY's text format. It writes rows as they are asked for, so that the server works meanwhile.
type copyText struct {
	*cells
	listed []int
	next   int
	unread bytes.Buffer
}

func (t *copyText) Read(p []byte) (int, error) {
	for ; t.next < t.rows && t.unread.Len() < len(p); t.next++ {
		t.unread.Write(t.appendLine(t.unread.AvailableBuffer(), t.row(t.next)))
	}
	return t.unread.Read(p)
}

func (t *copyText) appendLine(line []byte, row []cell) []byte {
	for _, at := range t.listed {
		if !row[at].given || row[at].null {
			line = append(line, `\N`...)
		}
		for _, b := range t.text[row[at].start:row[at].end] {
			if letter := copyEscapes[b]; letter != 0 {
				line = append(line, '\\', letter)
			} else {
				line = append(line, b)
			}
		}
		line = append(line, '\t')
	}
	line[len(line)-1] = '\n'
	return line
}

// insert sends a statement for each row, all in one batch, which is one transaction.
func (c *cells) insert(ctx context.Context, db *database, key, with []string) (err error) {
	if len(db.prepared) > maxPrepared {
		if err := db.unprepare(ctx); err != nil {
			return err
		}
	}
	var batch pgconn.Batch
	for _, sql := range with {
		batch.ExecParams(sql, nil, nil, nil, nil)
	}
	var statement *pgconn.StatementDescription
	var listed, before []int
	var arguments [][]byte
	for i := range c.rows {
		listed, arguments = c.arguments(i, listed[:0], arguments[:0])
		if i == 0 || !slices.Equal(listed, before) {
			if statement, err = db.prepare(ctx, insertion(db.table, c.names(listed), key)); err != nil {
				return err
			}
			before = slices.Clone(listed)
		}
		batch.ExecPrepared(statement.Name, arguments, nil, nil)
	}
	return db.conn.ExecBatch(ctx, &batch).Close()
}

func (c *cells) arguments(i int, listed []int, arguments [][]byte) ([]int, [][]byte) {
	for at, v := range c.row(i) {
		if !v.given {
			continue
		}
		var argument []byte // which is null
		if !v.null {
			argument = append([]byte{}, c.text[v.start:v.end]...)
		}
		listed = append(listed, at)
		arguments = append(arguments, argument)
	}
	return listed, arguments
}

func insertion(table string, columns, key []string) string {
	if len(columns) == 0 {
		return "INSERT INTO " + table + " DEFAULT VALUES"
	}
	var parameters, updates []string
	for i, name := range columns {
		parameters = append(parameters, fmt.Sprintf("$%d", i+1))
		if !slices.Contains(key, name) {
			updates = append(updates, fmt.Sprintf("%s = excluded.%[1]s", quote(name)))
		}
	}
	sql := fmt.Sprintf("INSERT INTO %s AS target (%s) OVERRIDING SYSTEM VALUE VALUES (%s)", table, quoteAll(columns), strings.Join(parameters, ", "))
	switch {
	case len(key) == 0:
		return sql
	case len(updates) == 0:
		return fmt.Sprintf("%s ON CONFLICT (%s) DO NOTHING", sql, quoteAll(key))
	}
	return fmt.Sprintf("%s ON CONFLICT (%s) DO UPDATE SET %s", sql, quoteAll(key), strings.Join(updates, ", "))
}
