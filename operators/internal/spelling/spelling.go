// Package spelling helps messages say what the user probably meant.
package spelling

import (
	"strings"
	"unicode/utf8"
)

// maxCompared bounds the work on absurdly long names.
const maxCompared = 64

// Nearest returns the known word with the fewest differences from word.
func Nearest(word string, known []string) string {
	nearest, least := "", 0
	for i, candidate := range known {
		if d := distance(word, candidate); i == 0 || d < least {
			nearest, least = candidate, d
		}
	}
	return nearest
}

// Close reports whether one word looks like a slip for the other.
func Close(a, b string) bool {
	shorter := min(len(a), len(b))
	return distance(a, b) <= (shorter+1)/3 ||
		shorter >= 3 && (strings.HasPrefix(fold(a), fold(b)) || strings.HasPrefix(fold(b), fold(a)))
}

func fold(s string) string { return strings.ToLower(s[:min(len(s), maxCompared)]) }

// distance counts the letters added, dropped, changed or swapped, ignoring case.
func distance(a, b string) int {
	a, b = fold(a), fold(b)
	before, above, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		before, above, row = above, row, before
		row[0] = i + 1
		for j := range len(b) {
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
	return row[len(b)]
}

// Excerpt returns text, cut short if it is too long for a message.
func Excerpt(text []byte) string {
	end := 60
	if len(text) <= end {
		return string(text)
	}
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return string(text[:end]) + "..."
}
