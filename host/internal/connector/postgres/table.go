package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/tabular"
	"github.com/weir/weir/sdk/field"
)

// ownComment marks a table that Weir made, and so may add to and widen.
const ownComment = "Written by Weir, which adds and widens columns while this comment stays."

var typeNames = map[tabular.Type]string{
	tabular.Null: "text", tabular.Bool: "bool", tabular.Int: "int8", tabular.Float: "float8", tabular.Exact: "numeric", tabular.Date: "date",
	tabular.Clock: "timestamptz", tabular.Instant: "timestamptz", tabular.Text: "text", tabular.JSON: "jsonb",
}

// widenings are the changes of type that keep what a column has.
var widenings = map[tabular.Type]tabular.Type{tabular.Int: tabular.Exact, tabular.Float: tabular.Exact, tabular.Date: tabular.Instant}

// table is what the database says of the sink's.
type table struct {
	exists, own bool
	// columns leaves out the generated ones.
	columns []column
	// listed has the columns of the last COPY, if the next rows are likely to need the same, and none to be set aside.
	listed []int
}

type column struct {
	name string
	// kind is the name of its type or, for a domain, of the type under it.
	kind                string
	isArray, hasDefault bool
}

func describe(ctx context.Context, db *database) (*table, error) {
	rows, err := db.query(ctx, `SELECT obj_description(c.oid, 'pg_class'), attname, coalesce(b.typname, t.typname), t.typcategory,
			atthasdef OR attidentity <> '' OR t.typdefault IS NOT NULL
		FROM pg_class c
		LEFT JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
		LEFT JOIN pg_type t ON t.oid = atttypid
		LEFT JOIN pg_type b ON b.oid = t.typbasetype
		WHERE c.oid = to_regclass($1) ORDER BY attnum`, db.table)
	if err != nil {
		return nil, err
	}
	t := &table{exists: len(rows) > 0, own: len(rows) == 0 || rows[0][0] == ownComment}
	for _, row := range rows {
		if row[1] != "" {
			t.columns = append(t.columns, column{name: row[1], kind: row[2], isArray: row[3] == "A", hasDefault: row[4] == "t"})
		}
	}
	return t, db.unprepare(ctx)
}

func (t *table) names(listed []int) (names []string) {
	for _, at := range listed {
		names = append(names, t.columns[at].name)
	}
	return names
}

// find returns the index of a field's column, or -1. In the user's own table, whose names SQL has put in lower case, letter case may differ.
func (t *table) find(field string) int {
	i := slices.IndexFunc(t.columns, func(c column) bool { return c.name == field })
	if i < 0 && !t.own {
		return slices.IndexFunc(t.columns, func(c column) bool { return strings.EqualFold(c.name, field) })
	}
	return i
}

// changes returns the statements after which the table holds what was seen, as far as Weir may change it.
// A field gets its column once it has a value, which says what type that is. rewrites says that they write all its rows anew.
func (t *table) changes(name string, fields []tabular.Column, key []string, partial bool) (statements []string, rewrites bool) {
	var added []string
	for _, f := range fields {
		i := t.find(f.Name)
		switch {
		case !t.own || f.Seen == 0 || !isName(f.Name) || isSystemColumn(f.Name):
		case i < 0 && len(t.columns)+len(added) >= tabular.MaxColumns:
		case i < 0:
			added = append(added, quote(f.Name)+" "+typeNames[f.Seen.Type()])
			partial = partial && f.Name != connector.PartialField
		default:
			statements = append(statements, t.columns[i].widening(name, f.Seen)...)
		}
	}
	if partial && t.find(connector.PartialField) < 0 {
		added = append(added, connector.PartialField+" bool")
	}
	if t.exists {
		rewrites = len(statements) > 0
		for _, definition := range added {
			statements = append(statements, fmt.Sprintf("ALTER TABLE %s ADD COLUMN IF NOT EXISTS %s", name, definition))
		}
		return statements, rewrites
	}
	if len(key) > 0 {
		added = append(added, "PRIMARY KEY ("+quoteAll(key)+")")
	}
	return []string{
		fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s)", name, strings.Join(added, ", ")),
		fmt.Sprintf("COMMENT ON TABLE %s IS '%s'", name, ownComment),
	}, false
}

func (c *column) widening(table string, seen tabular.Seen) []string {
	for narrow, wide := range widenings {
		if c.kind == typeNames[narrow] && seen.Outgrows(narrow) {
			// Straight to numeric, a float8 would keep only 15 digits.
			return []string{fmt.Sprintf("ALTER TABLE %s ALTER %s TYPE %s USING %[2]s::text::%[3]s", table, quote(c.name), typeNames[wide])}
		}
	}
	return nil
}

// misreads finds a column that would take a value for another, as bigint does "007". In the user's own table that is their choice.
func (t *table) misreads(values []field.Value, columnOf []int) (_ column, found bool) {
	for i, v := range values {
		if at := columnOf[i]; t.own && at >= 0 && v.Kind() > field.Null && !t.columns[at].keeps(v) {
			return t.columns[at], true
		}
	}
	return column{}, false
}

// keeps reports whether the server either stores what v says, or refuses it.
func (c *column) keeps(v field.Value) bool {
	const day = len(`"2006-01-02"`)
	switch c.kind {
	case "int8", "float8", "numeric":
		return v.Kind() != field.String || field.Parse(v[1:len(v)-1]).Kind() == field.Number
	case "bool":
		return v.Kind() == field.Bool || v.Is("true") || v.Is("false")
	case "date":
		return len(v) == day && v[5] == '-'
	case "timestamptz":
		return len(v) >= day && v[5] == '-'
	}
	return true
}

// isSystemColumn reports whether every table has a hidden column of that name.
func isSystemColumn(name string) bool {
	return slices.Contains([]string{"tableoid", "xmin", "xmax", "cmin", "cmax", "ctid"}, name)
}

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	return strings.Join(quoted, ", ")
}
