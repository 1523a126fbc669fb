package order

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/weir/weir/host/internal/connector"
)

const markVersion = 1

// mark has the position of each member that has been read from, by its key.
type mark struct {
	Version int                 `json:"order"`
	Members map[string]position `json:"members"`
}

// position is a member's own mark, and what has been passed on since. Each input
// gives the same again from that mark, however a source then mixes and cuts them.
type position struct {
	Mark connector.Mark `json:"mark,omitempty"`
	Gone tallies        `json:"gone,omitempty"`
	// Done says that all of a finite member has been passed on.
	Done bool `json:"done,omitempty"`
}

// tally counts what an input gave.
type tally struct {
	Records  int64 `json:"records,omitempty"`
	Rejected int64 `json:"rejected,omitempty"`
	Lost     int64 `json:"lost,omitempty"`
	// Furthest is the greatest position of the records. One beyond it is new, even if some of them have since been deleted.
	Furthest int64 `json:"furthest,omitempty"`
}

// tallies are by the name of the input.
type tallies map[string]tally

func (all tallies) add(input string, more tally) {
	t := all[input]
	t.Records += more.Records
	t.Rejected += more.Rejected
	t.Lost += more.Lost
	t.Furthest = max(t.Furthest, more.Furthest)
	if t.Records == 0 && t.Rejected == 0 && t.Lost == 0 {
		delete(all, input)
	} else {
		all[input] = t
	}
}

func (all tallies) subtract(input string, less tally) {
	all.add(input, tally{Records: -less.Records, Rejected: -less.Rejected, Lost: -less.Lost})
}

func parseMark(from connector.Mark) (m mark, err error) {
	if len(from) > 0 && string(from) != "null" && (json.Unmarshal(from, &m) != nil || m.Version != markVersion) {
		err = errors.New("the checkpoint is not that of inputs merged by this version's order")
	}
	return m, err
}

// check fails if a file that was being read is no longer among the members.
func (m mark) check(members []Member) error {
	missing := maps.Clone(m.Members)
	for _, member := range members {
		delete(missing, member.Key)
	}
	for key, p := range missing {
		if !p.Done {
			return fmt.Errorf("cannot resume: the input %s, which was being read, is not there any more", key)
		}
	}
	return nil
}
