package catalog

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/weir/weir/overlay"
)

// version is that of the commands and snapshots that are written. Every earlier one is read.
const version = 2

func (c *Catalog) readCommand(data []byte) (command Command, err error) {
	switch v := versionOf(data); v {
	case 1:
		command, err = readCommand1(data)
	case version:
		err = decode(data, &command)
	default:
		err = otherVersion(v)
	}
	if err == nil && command.Deploy != nil {
		err = c.complete(command.Deploy)
	}
	if err != nil {
		return Command{}, unreadable("a command", err)
	}
	return command, nil
}

func (c *Catalog) readState(data []byte) (s *State, err error) {
	switch v := versionOf(data); v {
	case 1:
		s, err = readState1(data)
	case version:
		s = emptyState()
		err = decode(data, s)
	default:
		err = otherVersion(v)
	}
	if err != nil {
		return nil, unreadable("a snapshot", err)
	}
	for _, d := range s.deployments() {
		if err := c.complete(d); err != nil {
			return nil, unreadable("a snapshot", err)
		}
	}
	return s, nil
}

// versionOf returns 0 if data has none.
func versionOf(data []byte) int {
	var head struct {
		Version int `json:"version"`
	}
	_ = json.Unmarshal(data, &head)
	return head.Version
}

// decode refuses a field that it does not know, since that would change what the rest means.
func decode[T any](data []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

func otherVersion(v int) error {
	return fmt.Errorf("it has version %d, and this release reads 1 to %d", v, version)
}

func unreadable(what string, cause error) error {
	return fmt.Errorf("%w: cannot read %s of the catalog (%w); run the same release of Weir on every host", overlay.ErrVersion, what, cause)
}
