package mqtt

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/paho"
)

// matches is a plain reference, after section 4.7 of MQTT 5.
func matches(f, topic filter) bool {
	pattern := strings.NewReplacer("/#", "(/.*)?", "#", ".*", "+", "[^/]*", "$", `\$`).Replace(f.String())
	return regexp.MustCompile("^"+pattern+"$").MatchString(topic.String()) && (topic[0] != "$SYS" || f[0] == "$SYS")
}

func TestDisjointFiltersMatchEachWantedTopicOnce(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(words ...string) (f filter) {
		if random.IntN(8) == 0 {
			f = filter{"$SYS"}
		}
		for n := 1 + random.IntN(3); n > 0 && !slices.Contains(f, "#"); n-- {
			f = append(f, words[random.IntN(len(words))])
		}
		return f
	}
	for range 1000 {
		wanted := make(filters, 1+random.IntN(4))
		for i := range wanted {
			wanted[i] = draw("a", "b", "", "+", "+", "#")
		}
		topic := draw("a", "b", "")
		isWanted := slices.ContainsFunc(wanted, func(f filter) bool { return matches(f, topic) })
		by := slices.DeleteFunc(wanted.disjoint(), func(f filter) bool { return !matches(f, topic) })
		if wanted.match(topic) != isWanted || len(by) > 1 || isWanted && len(by) == 0 {
			t.Fatalf("%q of %q comes by %q", topic, wanted, by)
		}
		if len(by) == 1 && !slices.Equal(filterOf(by[0].id(), topic), by[0]) {
			t.Fatalf("%q with the id of %q gives %q", topic, by[0], filterOf(by[0].id(), topic))
		}
	}
}

func copyBy(id int) *paho.Publish {
	return &paho.Publish{Topic: "a/b", Properties: &paho.PublishProperties{SubscriptionIdentifier: &id}}
}

func TestTheSieveKnowsACopyThatWaitedForTheDisk(t *testing.T) {
	t.Parallel()
	start := time.Now()
	for after, want := range map[time.Duration]bool{twinWait / 2: false, 2 * twinWait: true} {
		s := newSieve(&SourceOptions{ClientID: "mine", Topics: []string{"a/b"}})
		s.passes(copyBy(parseFilter("a/#").id()), start)
		s.end(<-s.found, start.Add(twinWait))
		if got := s.passes(copyBy(parseFilter("a/b").id()), start.Add(after)); got != want {
			t.Errorf("one that arrived %v after the first passes: %v", after, got)
		}
	}
}

func TestTheSieveDropsNoMessageThatCameOnlyOnce(t *testing.T) {
	t.Parallel()
	ids := map[rune]int{'n': 0, 'o': parseFilter("a/#").id(), 'p': parseFilter("a/b").id()}
	// Each letter is a copy of the same payload, by a subscription with no id, an old one or the present one.
	for copies, want := range map[string]int{"ppp": 3, "ooo": 3, "nnp": 3, "oopopo": 4, "opop": 2, "popop": 3, "pnpn": 2, "ppnpn": 3} {
		s, got := newSieve(&SourceOptions{ClientID: "mine", Topics: []string{"a/b"}}), 0
		for _, by := range copies {
			if s.passes(copyBy(ids[by]), time.Now()) {
				got++
			}
		}
		if got != want {
			t.Errorf("%s: %d passed, want %d", copies, got, want)
		}
	}
}
