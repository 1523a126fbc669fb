package expr

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

// Each text is followed by more of the same, which must not count.
func TestWordsAgreeWithTheLibrary(t *testing.T) {
	random, pieces := rand.New(rand.NewPCG(1, 1)), []string{"a", "a", ".", "/", "/", "\x00", "¯"}
	for range 5000 {
		var all string
		for range 50 {
			all += pieces[random.IntN(len(pieces))]
		}
		text, n := all[:random.IntN(30)], random.IntN(8)
		want := ""
		if parts := strings.Split(text, "/"); n > 0 && n <= len(parts) {
			want = parts[n-1]
		}
		if got := nthPart(text, '/', int64(n)); got != want {
			t.Fatalf("part %d of %q is %q, want %q", n, text, got, want)
		}
		if indexOf(text, "/") != strings.Index(text, "/") || countCharacters(text) != utf8.RuneCountInString(text) {
			t.Fatalf("%q has its first slash at %d, and %d characters", text, indexOf(text, "/"), countCharacters(text))
		}
	}
}
