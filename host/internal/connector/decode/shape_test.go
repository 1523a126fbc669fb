package decode

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var shapely = []string{
	`{"id":1234567,"ts":1700000000123,"sensor":"dev-042","value":512.5,"ok":true}`,
	`{"a name longer than one step": [1, -2.5e3, null], "b": {"c": "x\n\u00e9", "d": false}, "e": {}} `,
	`{"123456789012":12345678901234.1234567890123456,"123456789012":1234567890123456.5,"s":"0123456789abcdef"}`,
	`"text"`, `0.25`, `[]`,
}

func TestShapeMatchesOnlyValidLines(t *testing.T) {
	const alphabet = "0019.eE-+\"\\,:{}[] tn\n\r\x00\x7f\x80\xff"
	random, padding := rand.New(rand.NewPCG(1, 1)), strings.Repeat("\n", stepBytes)
	for _, value := range shapely {
		var shape Shape
		shape.Learn([]byte(value))
		if n := shape.Match([]byte(value + padding)); n != len(value) {
			t.Fatalf("%s matched %d bytes of itself", value, n)
		}
		for range 50_000 {
			b := []byte(value + padding)
			for range 1 + random.IntN(3) {
				at := random.IntN(len(value))
				b = slices.Replace(b, at, at+random.IntN(2), []byte(alphabet)[random.IntN(len(alphabet)):][:random.IntN(2)]...)
			}
			if n := shape.Match(b); n >= 0 && (!json.Valid(b[:n]) || !isASCII(b[:n]) || indexCROrLF(b[:n]) >= 0) {
				t.Fatalf("the shape of %s matched %q", value, b[:n])
			}
		}
	}
}

func BenchmarkShape(b *testing.B) {
	var shape Shape
	shape.Learn([]byte(shapely[0]))
	text := []byte(shapely[0] + "\n" + shapely[0])
	for b.Loop() {
		shape.Match(text)
	}
}
