package consensus

import (
	"cmp"
	"slices"
)

// Roster lists the members in order of name. It is never changed, only replaced.
type Roster []Member

// Named finds a member by name.
func (r Roster) Named(name string) (Member, bool) {
	if i, ok := r.position(name); ok {
		return r[i], true
	}
	return Member{}, false
}

// WithID finds a member by ID.
func (r Roster) WithID(id string) (Member, bool) {
	if i := slices.IndexFunc(r, func(m Member) bool { return m.ID == id }); i >= 0 {
		return r[i], true
	}
	return Member{}, false
}

func (r Roster) position(name string) (int, bool) {
	return slices.BinarySearchFunc(r, name, func(m Member, name string) int { return cmp.Compare(m.Name, name) })
}

// rosterChange removes a member, puts one, or does both at once.
type rosterChange struct {
	Remove string  `json:"remove,omitempty"` // an ID
	Put    *Member `json:"put,omitempty"`
}

// with returns the roster after a change. A Put has no effect if the name is another's, or if it comes too late.
func (r Roster) with(change rosterChange) Roster {
	next := slices.DeleteFunc(slices.Clone(r), func(m Member) bool { return m.ID == change.Remove })
	if put := change.Put; put != nil {
		if i, taken := next.position(put.Name); !taken {
			next = slices.Insert(next, i, *put)
		} else if put.follows(next[i]) {
			next[i] = *put
		}
	}
	return next
}

// follows reports whether m is later news of the same host.
func (m Member) follows(old Member) bool {
	return m.ID == old.ID && (m.Boot > old.Boot || m.Boot == old.Boot && m.Left && !old.Left)
}
