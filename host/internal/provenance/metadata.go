package provenance

import (
	"bytes"
	"cmp"
	"slices"
	"time"
)

// Metadata is what a source knows of some records besides their bytes. A zero field is unknown.
type Metadata struct {
	// Origin is that of the first record described. The next Metadata ends them.
	Origin uint32
	// Source, if set, takes the place of the name of the source that gave the records.
	Source  string
	File    string
	Topic   string
	Key     []byte
	Time    time.Time
	Headers []Header
}

// Values returns all that is known, by name, of records that a source of that name gave.
func (m *Metadata) Values(source string) map[string]string {
	c := newColumns([]string{AllMetadata})
	c.add(0, source, *m)
	values := make(map[string]string, len(c.list))
	for _, col := range c.list {
		value, _ := col.last()
		values[col.name] = string(value)
	}
	return values
}

// Header is a header of a message or a request. Of two with one name, the later counts.
type Header struct{ Name, Value string }

// AllMetadata stands for every name in a list of names.
const AllMetadata = "*"

// columns gathers the metadata of a batch, in order of origin.
type columns struct {
	wanted []string // canonical
	all    bool
	list   []*column
	named  map[string]*column
	// held has the columns that have a value at origin, and before those that had one just before.
	held, before []*column
	origin       uint32
}

// column is the values of one name.
type column struct {
	name         string
	runs, values []byte
	// row is the origin for which it was last set.
	row uint32
}

func newColumns(names []string) columns {
	c := columns{all: slices.Contains(names, AllMetadata)}
	for _, name := range names {
		c.wanted = append(c.wanted, canonical(name))
	}
	return c
}

// add describes the records from an origin on.
func (c *columns) add(origin uint32, source string, m Metadata) {
	c.origin = origin
	c.before = append(c.before[:0], c.held...)
	c.held = c.held[:0]
	for _, col := range c.before {
		col.row = absent
	}
	c.setText("source", cmp.Or(m.Source, source))
	c.setText("file", m.File)
	c.setText("topic", m.Topic)
	if m.Key != nil {
		c.set("key", m.Key)
	}
	if !m.Time.IsZero() && c.wants("time") {
		var text [len(time.RFC3339Nano)]byte
		c.set("time", m.Time.UTC().AppendFormat(text[:0], time.RFC3339Nano))
	}
	for _, h := range m.Headers {
		c.set(canonical(headerPrefix+h.Name), []byte(h.Value))
	}
	if len(m.Headers) > 0 && slices.Contains(c.wanted, AllHeaders) {
		c.set(AllHeaders, AppendHeaders(nil, m.Headers))
	}
	for _, col := range c.before {
		if col.row != origin {
			col.addRun(origin, absent, absent)
		}
	}
}

func (c *columns) wants(name string) bool { return c.all || slices.Contains(c.wanted, name) }

func (c *columns) setText(name, value string) {
	if value != "" {
		c.set(name, []byte(value))
	}
}

func (c *columns) set(name string, value []byte) {
	if !c.wants(name) {
		return
	}
	col := c.named[name]
	if col == nil {
		col = &column{name: name, row: absent}
		if c.named == nil {
			c.named = map[string]*column{}
		}
		c.named[name] = col
		c.list = append(c.list, col)
	}
	if col.row != c.origin {
		col.row = c.origin
		c.held = append(c.held, col)
	}
	if last, found := col.last(); !found || !bytes.Equal(last, value) {
		col.addRun(c.origin, uint32(len(col.values)), uint32(len(col.values)+len(value)))
		col.values = append(col.values, value...)
	}
}

// last returns the value of the latest run.
func (c *column) last() (value []byte, found bool) {
	return valueAt(absent, c.runs[max(0, len(c.runs)-runSize):], c.values)
}

func (c *column) addRun(origin, start, end uint32) {
	c.runs = le.AppendUint32(c.runs, origin)
	c.runs = le.AppendUint32(c.runs, start)
	c.runs = le.AppendUint32(c.runs, end)
}

// drain adds the columns to a table, and forgets them.
func (c *columns) drain(t Table) Table {
	for _, col := range c.list {
		t = t.with([]byte(col.name)).with(col.runs).with(col.values)
	}
	*c = columns{wanted: c.wanted, all: c.all}
	return t
}
