package spelling

import (
	"strings"
	"testing"
)

func TestOnlyNearWordsAreOffered(t *testing.T) {
	known := strings.Fields("filter select aggregate top CO c city temperature größe")
	for word, want := range map[string]string{
		"fitler": "filter", "FILTER": "filter", "filters": "filter", "agregat": "aggregate", "agg": "aggregate", "tpo": "top",
		"co": "CO", "cc": "c", "temp": "temperature", "grösse": "größe",
		"": "", "x": "", "join": "", "sort": "", "humidity": "", "dedupe": "", "pressure": "", strings.Repeat("\xffİ", 100): "",
	} {
		if got := Nearest(word, known); got != want {
			t.Errorf("%q gives %q, want %q", word, got, want)
		}
	}
}

func TestHints(t *testing.T) {
	known := []string{"source", "sink"}
	for _, c := range [][2]string{
		{Hint("snik", known), `; did you mean "sink"?`}, {Hint("output", known), ""},
		{HintOrList("snik", "keys", known), `; did you mean "sink"?`}, {HintOrList("output", "keys", known), "; the keys are source, sink"},
		{HintOrList("output", "keys", nil), ""},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
