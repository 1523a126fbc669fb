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
	// values has those of the sink's fields, as far as they were known when the record was read.
	values []field.Value
}

// cells is rows, with their values in the table's columns.
type cells struct {
	*table
	// values has one for each column of each row. It is empty if the record lacks the field.
	values []field.Value
	rows   int
	// lines and text are room to write rows and a value in.
	lines, text []byte
}

func (c *cells) reset(t *table) {
	c.table = t
	c.values = c.values[:0]
	c.rows = 0
}

func (c *cells) row(i int) []field.Value { return c.values[i*len(c.columns):][:len(c.columns)] }

func isNull(v field.Value) bool { return v.Kind() <= field.Null }

// add appends a row, or returns the index of a field that has a value and no column of its own, and else -1.
func (c *cells) add(values []field.Value, columnOf []int) (homeless int) {
	start := len(c.values)
	c.values = append(c.values, make([]field.Value, len(c.columns))...)
	for i, v := range values {
		switch at := columnOf[i]; {
		case len(v) == 0:
		case at >= 0 && isNull(c.values[start+at]):
			c.values[start+at] = v
		case !isNull(v):
			c.values = c.values[:start]
			return i
		}
	}
	c.rows++
	return -1
}

func (c *column) isJSON() bool { return c.kind == "json" || c.kind == "jsonb" }

// appendValue appends the text that PostgreSQL reads into the column.
func (c *column) appendValue(dst []byte, v field.Value) []byte {
	switch kind := v.Kind(); {
	case c.isJSON():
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

// given counts the rows that have a column's field.
func (c *cells) given(at int) (rows int) {
	for i := range c.rows {
		if len(c.row(i)[at]) > 0 {
			rows++
		}
	}
	return rows
}

// used returns the columns whose field some row has.
func (c *cells) used() (listed []int) {
	for at := range c.columns {
		if c.given(at) > 0 {
			listed = append(listed, at)
		}
	}
	return listed
}

// copyableAs reports whether a COPY of some columns has every value, and puts no null in the place of a default.
func (c *cells) copyableAs(listed []int) bool {
	for at, column := range c.columns {
		_, isListed := slices.BinarySearch(listed, at)
		if !isListed && c.given(at) > 0 || isListed && column.hasDefault && c.given(at) < c.rows {
			return false
		}
	}
	return len(listed) > 0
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
		if len(v) == 0 {
			continue
		}
		var argument []byte // which is null
		if !isNull(v) {
			argument = c.columns[at].appendValue([]byte{}, v)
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
