// Package config reads and checks the configs of the built-ins. It stands in
// for encoding/json and fmt, which would double the size of each module.
package config

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/sdk/field"
)

// Config is a JSON object being read. It keeps the first error, so callers
// read every key and then ask Err.
type Config struct {
	object field.Value
	err    error
}

// Entry is a member of a mapping.
type Entry struct {
	Name  string
	Value field.Value
}

// Parse starts on a config that may have the known keys.
func Parse(text []byte, known ...string) *Config {
	c := &Config{object: field.Parse(text)}
	keys := strings.Join(known, ", ")
	if kind := c.object.Kind(); kind != field.Object && kind != field.Null {
		c.err = errors.New("the config must be a mapping, whose keys may be: " + keys)
	}
	for name := range c.object.Members() {
		key := Text(name)
		if c.err != nil || slices.Contains(known, key) {
			continue
		}
		c.err = errors.New("unknown key " + strconv.Quote(key) + spelling.HintOrList(key, "keys", known))
	}
	return c
}

// Err returns the first thing found wrong.
func (c *Config) Err() error { return c.err }

// Fail notes that something is wrong with a key.
func (c *Config) Fail(key, problem string) {
	if c.err == nil {
		c.err = errors.New(key + ": " + problem)
	}
}

// Check notes err, if there is one, against a key.
func (c *Config) Check(key string, err error) {
	if err != nil {
		c.Fail(key, err.Error())
	}
}

// Value returns a key's value.
func (c *Config) Value(key string) field.Value { return field.Get(c.object, key) }

// Has reports whether key is set to anything but null.
func (c *Config) Has(key string) bool { return c.Value(key).Kind() > field.Null }

// Require fails, showing an example of its value, unless key is set.
func (c *Config) Require(key, example string) {
	if !c.Has(key) && c.err == nil {
		c.err = errors.New(strconv.Quote(key) + " is required, as in {" + key + ": " + example + "}")
	}
}

// Needs refuses any of the keys that is set without the needed one.
func (c *Config) Needs(needed string, keys ...string) {
	for _, key := range keys {
		if c.Has(key) && !c.Has(needed) {
			c.Fail(key, "means nothing unless "+strconv.Quote(needed)+" is set")
		}
	}
}

// Within reads a key's mapping, which may have the known keys. What is wrong there is wrong with c.
func (c *Config) Within(key, example string, known []string, read func(*Config)) {
	c.Require(key, example)
	if c.Value(key).Kind() != field.Object {
		c.Want(key, "a mapping such as "+example)
		return
	}
	inner := Parse(c.Value(key), known...)
	read(inner)
	c.Check(key, inner.Err())
}

// Want fails because a key's value is not what is wanted.
func (c *Config) Want(key, what string) {
	c.Fail(key, "must be "+what+", not "+spelling.Excerpt(c.Value(key)))
}

// String returns a key's text, or "" if it is not set.
func (c *Config) String(key string) string {
	if c.Has(key) && c.Value(key).Kind() != field.String {
		c.Want(key, "text")
	}
	return Text(c.Value(key))
}

// Strings returns a key's text or list of texts.
func (c *Config) Strings(key string) []string {
	v := c.Value(key)
	if !c.Has(key) {
		return nil
	}
	values := []field.Value{v}
	if v.Kind() == field.Array {
		values = slices.Collect(v.Elements())
	}
	var texts []string
	for _, v := range values {
		if v.Kind() != field.String {
			c.Want(key, "a name or a list of names")
		}
		texts = append(texts, Text(v))
	}
	return texts
}

// Bool returns a key's truth, or false if it is not set.
func (c *Config) Bool(key string) bool {
	holds, ok := c.Value(key).Bool()
	if c.Has(key) && !ok {
		c.Want(key, "true or false")
	}
	return holds
}

// Int returns a key's whole number, or 0 if it is not set.
func (c *Config) Int(key string, low, high int) int {
	f, ok := c.Value(key).Float()
	if ok && f >= float64(low) && f <= float64(high) && f == float64(int(f)) {
		return int(f)
	}
	if c.Has(key) {
		c.Want(key, "a whole number from "+strconv.Itoa(low)+" to "+strconv.Itoa(high))
	}
	return 0
}

// Entries returns a key's mapping, in order. It must not be empty.
func (c *Config) Entries(key, example string) []Entry {
	c.Require(key, example)
	var entries []Entry
	for name, value := range c.Value(key).Members() {
		entry := Entry{Text(name), value}
		if slices.ContainsFunc(entries, func(e Entry) bool { return e.Name == entry.Name }) {
			c.Fail(key, strconv.Quote(entry.Name)+" is given twice")
		}
		entries = append(entries, entry)
	}
	if len(entries) == 0 {
		c.Want(key, "a mapping such as "+example)
	}
	return entries
}

// Text returns a string's text, or "" for another kind of value.
func Text(v field.Value) string { return string(v.AppendText(nil)) }
