package consensus

import (
	"cmp"
	"slices"
)

// seat is what the leader knows of a host when it chooses the voters.
type seat struct {
	id     string
	leader bool
	server bool // raft replicates to it
	voter  bool
	member bool // it is in the roster
	left   bool
	silent bool // it has not answered lately
	dead   bool // nor for a long time
	behind bool
}

type action int

const (
	nothing action = iota
	add            // as a non-voter
	promote
	demote
	remove
	handOver
)

// step is one change. Raft is only safe with one at a time.
type step struct {
	action action
	id     string
}

// The claims that a host may have to a vote, best first.
const (
	claimLeader = iota
	claimVoter
	claimSilentVoter
	claimSpare
	claimDeadVoter
	claimNone
)

func (s seat) claim() int {
	switch {
	case s.left || !s.member:
		return claimNone
	case s.leader:
		return claimLeader
	case s.voter && s.dead:
		return claimDeadVoter
	case s.voter && s.silent:
		return claimSilentVoter
	case s.voter:
		return claimVoter
	case s.server && !s.silent && !s.behind:
		return claimSpare
	}
	return claimNone
}

// choose returns who should vote: 5, 3 or 1 hosts, of which a majority answers. The dead keep their
// votes only to make up three, since one voter would survive nothing.
func choose(seats []seat) []seat {
	ranked := slices.DeleteFunc(slices.Clone(seats), func(s seat) bool { return s.claim() == claimNone })
	slices.SortStableFunc(ranked, func(a, b seat) int { return cmp.Compare(a.claim(), b.claim()) })
	for _, size := range []int{5, 3} {
		if len(ranked) < size || size == 5 && ranked[size-1].dead {
			continue
		}
		if count(ranked[:size], func(s seat) bool { return !s.silent }) > size/2 {
			return ranked[:size]
		}
	}
	if i := slices.IndexFunc(ranked, func(s seat) bool { return !s.silent }); i >= 0 {
		return ranked[i : i+1]
	}
	return slices.DeleteFunc(slices.Clone(seats), func(s seat) bool { return !s.leader }) // the last one out keeps the vote
}

// nextStep moves towards the chosen voters, in an order that keeps a majority answering throughout.
// A leader never demotes itself: if it crashed just then, the only host with that entry could not be elected.
func nextStep(seats []seat) step {
	voters := count(seats, func(s seat) bool { return s.voter })
	if count(seats, func(s seat) bool { return s.voter && !s.silent }) <= voters/2 {
		return step{}
	}
	chosen := choose(seats)
	wanted := func(s seat) bool { return slices.Contains(chosen, s) }
	leaderStays := slices.ContainsFunc(chosen, func(s seat) bool { return s.leader })
	rules := []struct {
		action  action
		applies func(seat) bool
	}{
		{add, func(s seat) bool { return s.member && !s.server }},
		{demote, func(s seat) bool { return s.voter && s.silent && !wanted(s) }},
		{promote, func(s seat) bool { return !s.voter && wanted(s) }},
		{handOver, func(s seat) bool { return !leaderStays && !s.silent && wanted(s) }},
		{demote, func(s seat) bool { return s.voter && !wanted(s) }},
		{remove, func(s seat) bool { return s.server && !s.member && !s.leader }},
	}
	for _, rule := range rules {
		if i := slices.IndexFunc(seats, rule.applies); i >= 0 {
			return step{rule.action, seats[i].id}
		}
	}
	return step{}
}

func count(seats []seat, matches func(seat) bool) (n int) {
	for _, s := range seats {
		if matches(s) {
			n++
		}
	}
	return n
}
