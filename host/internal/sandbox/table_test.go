package sandbox

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/host/internal/provenance"
)

// withKey gives each record of a batch a key, and all of them an input.
func withKey(in Input, input string, keys ...string) Input {
	w := provenance.NewWriter(provenance.Needs{Inputs: true, Metadata: []string{"key"}}, []string{""})
	r := &provenance.Reading{Input: input, CSV: input == "csv"}
	for i, key := range keys {
		r.Metadata = append(r.Metadata, provenance.Metadata{Origin: uint32(i), Key: []byte(key)})
	}
	w.Records(0, r, 0, in.Records)
	in.Table = w.Table(1)
	return in
}

func TestTablesReachTheGuestAndItsReplays(t *testing.T) {
	t.Parallel()
	o := start(t, goGuest(t, statefulGo), Options{})
	long := strings.Repeat("k", 500)
	first := withKey(batch("from", "from"), "csv", "a", long)
	wantTexts(t, process(t, o, first), "a/true/1", "a/true/1 "+long+"/true/1", "batch of 2")
	clear(first.Table)
	// The fault makes a new guest, which has to learn the same from the first batch.
	result := process(t, o, withKey(batch("panic", "from"), "json", "b", "c"))
	wantTexts(t, result, "a/true/1 "+long+"/true/1 c/false/1", "batch of 1")
	wantTexts(t, process(t, o, batch("from")), "a/true/1 "+long+"/true/1 c/false/1 /false/0", "batch of 1")
}

func TestNeeds(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		stateful, thorough bool
		config             string
		want               provenance.Needs
	}{
		{statefulGo, false, `{}`, provenance.Needs{Inputs: true, AllInputs: true, Metadata: []string{provenance.AllMetadata}}},
		{statelessGo, true, `{}`, provenance.Needs{Inputs: true}},
		{statelessGo, false, `"topic"`, provenance.Needs{Inputs: true, Metadata: []string{"topic"}}},
	} {
		if got := start(t, goGuest(t, c.stateful), Options{Config: []byte(c.config)}).Needs(c.thorough); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestRandomNumbersFollowTheSecretAndTheBatch(t *testing.T) {
	t.Parallel()
	// draw returns the salt that the guest drew as it started, and what each generator gave in the last batch.
	draw := func(secret, stage string, seeds ...uint64) (drawn []string) {
		o := start(t, goGuest(t, statelessGo), Options{Secret: []byte(secret), Stage: stage})
		for _, seed := range seeds {
			in := batch("draw")
			in.Header.Seed = seed
			drawn = strings.Fields(texts(process(t, o, in))[0])
		}
		return drawn
	}
	want := draw("one", "a", 1)
	if again := draw("one", "a", 2, 3, 1); !slices.Equal(again, want) {
		t.Errorf("an instance with another past drew %q, not %q", again, want)
	}
	for what, other := range map[string][]string{"seed": draw("one", "a", 2), "stage": draw("one", "b", 1), "secret": draw("two", "a", 1)} {
		for i := range want {
			if same := other[i] == want[i]; same != (i == 0 && what != "secret") {
				t.Errorf("with another %s: %q beside %q", what, other, want)
			}
		}
	}
}
