package match

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func randomPattern(random *rand.Rand, depth int) string {
	atoms := []string{"a", "b", "ab", "é", ".", `(?s:.)`, `\w`, `\S`, `[^a]`, `(?i:k)`, `\x{fffd}`, "^", "$", `\b`, `\B`, `(?m:^)`, `(?m:$)`, "", `[^\s\S]`}
	repeats := []string{"*", "+", "?", "*?", "+?", "??", "{2}", "{1,3}", "{0}"}
	if depth == 0 {
		return atoms[random.IntN(len(atoms))]
	}
	inner := func() string { return randomPattern(random, random.IntN(depth)) }
	switch random.IntN(5) {
	case 0:
		return "(" + inner() + ")"
	case 1:
		return "(?:" + inner() + "|" + inner() + ")"
	case 2:
		return inner() + inner() + inner()
	default:
		return "(?:" + inner() + ")" + repeats[random.IntN(len(repeats))]
	}
}

func TestAgreesWithRegexp(t *testing.T) {
	pieces := []string{"a", "a", "b", "K", "\u212a", "é", " ", "\n", "\xff", "\xc3"}
	random := rand.New(rand.NewPCG(1, 1))
	for range 3000 {
		source := randomPattern(random, 7) + randomPattern(random, 5)
		p, err := Compile(source)
		if err != nil {
			t.Fatal(err)
		}
		for range 20 {
			var text []byte
			for range random.IntN(12) {
				text = append(text, pieces[random.IntN(len(pieces))]...)
			}
			if got, want := p.Find(text), p.FindSubmatchIndex(text); !slices.Equal(got, want) {
				t.Fatalf("%s in %q: got %v, want %v", source, text, got, want)
			}
		}
	}
}

// Plain backtracking would never finish these.
func TestNestedRepeatsOnLongTexts(t *testing.T) {
	p, err := Compile(`(a*)*(a|aa)+b`)
	if err != nil {
		t.Fatal(err)
	}
	for _, size := range []int{10_000, maxTried / p.choices} {
		if text := strings.Repeat("a", size); p.Find([]byte(text)) != nil || p.Find([]byte(text + "b"))[1] != size+1 {
			t.Errorf("wrong on %d bytes", size)
		}
	}
}
