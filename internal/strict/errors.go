package strict

import (
	"fmt"
	"strconv"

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
