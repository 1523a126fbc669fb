package files

import (
	"encoding/json"
	"fmt"
	"net/url"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/decode"
)

// sourceMark is a position in a source's files.
type sourceMark struct {
	Version int `json:"version"`
	// File and State are the position in the file at hand, unless the files are followed.
	File  storedPath    `json:"file,omitempty"`
	State *decode.State `json:"state,omitempty"`
	// Pass counts the times that all files were read before.
	Pass int `json:"pass,omitempty"`
	// Ledger has the files that are finished in this pass, or all that are followed.
	Ledger ledgerMark `json:"ledger,omitzero"`
}

// sourceMark1 is a sourceMark of version 1, which knew only the file at hand.
type sourceMark1 struct {
	File  string        `json:"file"`
	Pass  int           `json:"pass"`
	State decode.State1 `json:"state"`
}

// startAt is where a source opens. Both are nil at the beginning.
type startAt struct {
	mark *sourceMark
	old  *sourceMark1
}

func parseSourceMark(mark connector.Mark) (at startAt, err error) {
	if versionOf(mark) == 1 {
		err = parseMark(mark, 1, &at.old)
		return at, err
	}
	err = parseMark(mark, sourceMarkVersion, &at.mark)
	return at, err
}

// versionOf returns 0 for what is no mark.
func versionOf(mark connector.Mark) int {
	var head struct {
		Version int `json:"version"`
	}
	_ = json.Unmarshal(mark, &head) // parseMark reports it
	return head.Version
}

// parseMark leaves into as it is if there is no mark.
func parseMark[T sourceMark | sourceMark1 | sinkMark](mark connector.Mark, version int, into **T) error {
	if len(mark) == 0 || string(mark) == "null" {
		return nil
	}
	if found := versionOf(mark); found != version && json.Valid(mark) {
		return fmt.Errorf("the checkpoint's position has version %d, but this build reads up to version %d", found, version)
	}
	if err := json.Unmarshal(mark, into); err != nil {
		return fmt.Errorf("the checkpoint's position is damaged: %w", err)
	}
	return nil
}

// storedPath is escaped like a URL's path in JSON, which does not keep bytes that are not UTF-8.
type storedPath string

func (p storedPath) MarshalText() ([]byte, error) {
	return []byte((&url.URL{Path: string(p)}).EscapedPath()), nil
}

func (p *storedPath) UnmarshalText(text []byte) error {
	path, err := url.PathUnescape(string(text))
	*p = storedPath(path)
	return err
}

// migrateState returns the State in a file for one of version 1, or decode.ErrChanged.
func migrateState(disk allow.FS, old decode.State1, path string, opts decode.Options) (decode.State, error) {
	file, err := disk.Open(path)
	if err != nil {
		return decode.State{}, err
	}
	defer file.Close()
	return old.Migrate(file, opts)
}
