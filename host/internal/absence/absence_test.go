package absence

import (
	"log/slog"
	"slices"
	"testing"
)

func TestWarningsWaitForAllInstances(t *testing.T) {
	type batch struct {
		note    string
		records int
		last    bool
		want    []string
	}
	for name, batches := range map[string][]batch{
		"another instance gets the end": {{note: "field absent: 0 no zzz", records: 1}, {last: true, want: []string{"no zzz"}}},
		"another instance finds it":     {{note: "field absent: 1 no err", records: 1}, {note: "field found: 0 1", records: 5000, last: true}},
		"it was found before":           {{note: "field found: 0"}, {note: "field misspelt: 0 no err", last: true}},
		"a long absence":                {{note: "field absent: 0 no zzz", records: 999}, {records: 1, want: []string{"no zzz"}}, {last: true}},
		"a slip, told once":             {{note: "field misspelt: 0 no co", want: []string{"no co"}}, {note: "field misspelt: 0 no co", last: true}},
	} {
		var f Fields
		for i, b := range batches {
			if isNote := f.Note(slog.LevelDebug, b.note); isNote != (b.note != "") {
				t.Errorf("%s: Note(%q) is %v", name, b.note, isNote)
			}
			if got := f.EndBatch(b.records, b.last); !slices.Equal(got, b.want) {
				t.Errorf("%s: batch %d gave %q, want %q", name, i, got, b.want)
			}
		}
	}
}
