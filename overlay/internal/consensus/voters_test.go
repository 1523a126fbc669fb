package consensus

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// parseSeats reads one word a host: v votes, s is silent, d is dead, l has left, b is behind,
// f is forgotten, n is new to raft. The first host leads, and IDs count from 0.
func parseSeats(text string) (seats []seat) {
	for i, word := range strings.Fields(text) {
		has := func(letters string) bool { return strings.ContainsAny(word, letters) }
		seats = append(seats, seat{
			id: fmt.Sprint(i), leader: i == 0, server: !has("n"), member: !has("f"), voter: has("v"),
			silent: has("sd"), dead: has("d"), left: has("l"), behind: has("bn"),
		})
	}
	return seats
}

// converge takes steps until none is left, checks that each is safe, and returns the voters.
func converge(t *testing.T, seats []seat) (voters string) {
	t.Helper()
	start := slices.Clone(seats)
	for steps := 0; ; steps++ {
		next := nextStep(seats)
		if next.action == nothing {
			break
		}
		s := &seats[slices.IndexFunc(seats, func(s seat) bool { return s.id == next.id })]
		unsafe := s.leader || next.action == handOver && (!s.voter || s.silent)
		switch next.action {
		case add:
			s.server = true
		case promote, demote:
			s.voter = next.action == promote
		case remove:
			s.server, s.voter = false, false
		case handOver:
			for i := range seats {
				seats[i].leader = seats[i].id == next.id
			}
		case nothing:
		}
		if unsafe || !quorate(seats) || steps > 5*len(seats) {
			t.Fatalf("from %+v, step %d is %+v", start, steps, next)
		}
	}
	for _, s := range seats {
		if s.voter {
			voters += s.id
		}
	}
	return voters
}

func quorate(seats []seat) bool {
	return count(seats, func(s seat) bool { return s.voter && !s.silent }) > count(seats, func(s seat) bool { return s.voter })/2
}

func TestWhoVotes(t *testing.T) {
	for seats, want := range map[string]string{
		"v -":           "0",
		"v - -":         "012",
		"v - b":         "0",
		"v - s":         "0",
		"v - - -":       "012",
		"v - - - - -":   "01234",
		"v v vs -":      "012",
		"v v vd -":      "013",
		"v v vd":        "012",
		"v v vdf":       "0",
		"v v v v vs":    "01234",
		"v v v vd vd":   "012",
		"v v vl":        "0",
		"v v vl -":      "013",
		"vl v v":        "1",
		"vl -":          "1",
		"vl vs v":       "2",
		"vl vl vl":      "0",
		"v vl vl vd vd": "0",
		"v vd vd - -":   "012", // nothing can be committed
	} {
		if got := converge(t, parseSeats(seats)); got != want {
			t.Errorf("%q: voters %s, want %s", seats, got, want)
		}
	}
}

func TestEveryStateConvergesSafelyOnOneThreeOrFiveVoters(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	words := strings.Fields("v v v vs vd vl vsl vdf - - s d l b n df")
	for range 20000 {
		text := []string{"v", "vl"}[random.IntN(2)]
		for range random.IntN(9) {
			text += " " + words[random.IntN(len(words))]
		}
		if seats := parseSeats(text); quorate(seats) {
			if voters := converge(t, seats); !slices.Contains([]int{1, 3, 5}, len(voters)) {
				t.Fatalf("%q: voters %s", text, voters)
			}
		}
	}
}
