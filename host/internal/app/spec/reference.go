package spec

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// SplitVersion reads NAME or NAME@N. The version of the first is 0.
func SplitVersion(service string) (name string, version int, err error) {
	name, number, pinned := strings.Cut(service, "@")
	if !pinned {
		return name, 0, nil
	}
	version, err = strconv.Atoi(number)
	if err != nil || version < 1 {
		return name, 0, fmt.Errorf("%q: a version is a number from 1, as in %s@3", service, name)
	}
	return name, version, nil
}

var heldForm = regexp.MustCompile(`^(?:([^/]+)@)?sha256:((?:[0-9a-f]{64}(?:\+[0-9a-f]{64})*)?)$`)

// Held is a module or a stage's file that a cluster holds. In an application's file it stands in place of the path.
type Held struct {
	// Name is a module's.
	Name string
	// Parts are the hashes of its blobs.
	Parts []string
}

// HeldAs reads what String wrote.
func HeldAs(path string) (_ Held, is bool) {
	found := heldForm.FindStringSubmatch(path)
	if found == nil {
		return Held{}, false
	}
	return Held{Name: found[1], Parts: append([]string{}, strings.Fields(strings.ReplaceAll(found[2], "+", " "))...)}, true
}

func (h Held) String() string {
	return strings.TrimPrefix(h.Name+"@sha256:", "@") + strings.Join(h.Parts, "+")
}
