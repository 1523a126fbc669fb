package decode

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
)

// The states are those of version 1 after the first record.
func TestStatesOfVersion1(t *testing.T) {
	const (
		text   = "città,v\né,1\nü,2\n"
		table  = `"lines":2,"format":"csv","any_end":true,"delimiter":44,"columns":["città","v"]}`
		plain  = `{"offset":14,"sum":2076058231,"utf8":true,` + table
		marked = `{"offset":17,"sum":887244387,"utf8":true,` + table
		latin  = `{"offset":12,"sum":3627533357,"windows_1252":true,` + table
	)
	for name, c := range map[string]struct{ input, declared, state string }{
		"UTF-8":           {text, "", plain},
		"marked UTF-8":    {byteOrderMark + text, "", marked},
		"marked UTF-16":   {encode(t, utf16LE, byteOrderMark+text), "", marked},
		"marked UTF-32":   {encode(t, utf32LE, byteOrderMark+text), "", marked},
		"big UTF-32":      {encode(t, utf32BE, byteOrderMark+text), "windows-1250", marked},
		"detected UTF-16": {encode(t, utf16LE, text), "", plain},
		"big UTF-16":      {zip(t, encode(t, utf16BE, text)), "", plain},
		"declared":        {encode(t, charmap.Windows1252, text), "latin1", plain},
		"detected 1252":   {encode(t, charmap.Windows1252, text), "", latin},
	} {
		var old State1
		if err := json.Unmarshal([]byte(c.state), &old); err != nil {
			t.Fatal(err)
		}
		opts, got := Options{Encoding: c.declared}, &outcome{}
		state, err := old.Migrate(strings.NewReader(c.input), opts)
		r := NewReader(Input{Reader: strings.NewReader(c.input)}, opts)
		if err = errors.Join(err, r.Resume(state)); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		drain(t, r, 10, got, nil)
		again := NewReader(Input{Reader: strings.NewReader(c.input)}, opts).Resume(r.State())
		if !slices.Equal(got.records, list(`3: {"città":"ü","v":2}`)) || again != nil {
			t.Errorf("%s: %v, then %v", name, got, again)
		}
		if _, err := old.Migrate(strings.NewReader("another file of some length\n"), opts); !errors.Is(err, ErrChanged) {
			t.Errorf("%s: another file gives %v", name, err)
		}
	}
}
