package strict

import (
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Error is a fault in a file.
type Error struct {
	File string
	// Line counts from 1. It is 0 for a fault of the whole file.
	Line int
	Err  error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.File, e.Err)
	}
	return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

func errorAt(n *yaml.Node, format string, args ...any) *Error {
	return &Error{Line: n.Line, Err: fmt.Errorf(format, args...)}
}

type pinned struct {
	key string
	error
}

func (p *pinned) Unwrap() error { return p.error }

// At pins an error that Validate returns to the line of a key, leaving its text
// as it is. Calls nest to reach further down. At(key, nil) is nil.
func At(key string, err error) error {
	if err == nil {
		return nil
	}
	return &pinned{key, err}
}

// AtIndex is [At] for an element of a list.
func AtIndex(index int, err error) error { return At(strconv.Itoa(index), err) }

// Nearest returns the known word that is the fewest edits from word, ignoring
// letter case, or "" if there are no known words.
func Nearest(word string, known []string) string {
	best, least := "", 0
	target := []rune(strings.ToLower(clip(word)))
	for i, candidate := range known {
		if d := distance(target, []rune(strings.ToLower(clip(candidate)))); i == 0 || d < least {
			best, least = candidate, d
		}
	}
	return best
}

// distance counts insertions, deletions, substitutions and swaps of neighbours.
// A substitution costs more, so that an abbreviation finds its long form.
func distance(a, b []rune) int {
	const edit, substitution = 2, 3
	before, above, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j * edit
	}
	for i := range a {
		before, above, row = above, row, before
		row[0] = (i + 1) * edit
		for j := range b {
			cost := substitution
			if a[i] == b[j] {
				cost = 0
			}
			row[j+1] = min(above[j+1]+edit, row[j]+edit, above[j]+cost)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], before[j-1]+edit)
			}
		}
	}
	return row[len(b)]
}

// clip shortens text from the file for use in a message.
func clip(text string) string {
	const longest = 64
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:longest], "") + "…"
}
