// Package spelling helps messages say what the user probably meant.
package spelling

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// maxExcerpt is how much of the user's text a message shows, and how much of a name is compared.
	maxExcerpt = 64
	// A slip changes one letter in lettersPerEdit, and at most maxEdits.
	lettersPerEdit, maxEdits = 3, 3
)

// Hint returns `; did you mean "x"?` if a known word is near, and otherwise "".
func Hint(word string, known []string) string {
	if near := Nearest(word, known); near != "" {
		return "; did you mean " + strconv.Quote(near) + "?"
	}
	return ""
}

// HintOrList is Hint, but lists the known words if none is near. Kinds is what they are, as in "keys".
func HintOrList(word, kinds string, known []string) string {
	const listed = 30
	if hint := Hint(word, known); hint != "" || len(known) == 0 {
		return hint
	}
	if len(known) > listed {
		known = append(known[:listed:listed], "...")
	}
	return "; the " + kinds + " are " + strings.Join(known, ", ")
}

// Nearest returns the known word that word is most likely a slip or an
// abbreviation for, ignoring letter case, or "" if none is near.
func Nearest(word string, known []string) string {
	typed := fold(word)
	nearest, least := "", 0
	for _, candidate := range known {
		meant := fold(candidate)
		if edits := distance(typed, meant); isNear(typed, meant, edits) && (nearest == "" || edits < least) {
			nearest = candidate
			least = edits
		}
	}
	return nearest
}

func isNear(a, b []rune, edits int) bool {
	shorter, longer := min(len(a), len(b)), max(len(a), len(b))
	if shorter > 0 && slices.Equal(a[:shorter], b[:shorter]) && (shorter >= lettersPerEdit || edits == 1) {
		return true
	}
	return edits <= min(longer/lettersPerEdit, maxEdits)
}

func fold(word string) []rune { return []rune(strings.ToLower(word[:min(len(word), maxExcerpt)])) }

// distance counts the letters added, dropped, changed or swapped.
func distance(a, b []rune) int {
	var rows [3][maxExcerpt + 1]int
	for j := range len(b) + 1 {
		rows[0][j] = j
	}
	for i := range a {
		before, above, row := &rows[(i+2)%3], &rows[i%3], &rows[(i+1)%3]
		row[0] = i + 1
		for j := range b {
			change := above[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, above[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], before[j-1]+1)
			}
		}
	}
	return rows[len(a)%3][len(b)]
}

// Excerpt returns text, cut short if it is too long for a message.
func Excerpt[T ~string | ~[]byte](text T) string {
	end := maxExcerpt
	if len(text) <= end {
		return string(text)
	}
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return string(text[:end]) + "..."
}
