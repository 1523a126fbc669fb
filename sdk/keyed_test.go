package sdk

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/sdk/keyed"
)

// The four SDKs' keys and timers are tested together, in host/internal/project.

func keyedHarness[S any](record func([]byte, *S, *Output) error) (*Harness, error) {
	return Service{Keyed: true, Stateful: true, Setup: func([]byte) (Operator, error) { return Keyed[S]{Record: record}.Operator() }}.Harness("")
}

func refusalOf[S any]() string {
	if _, err := keyedHarness(func([]byte, *S, *Output) error { return nil }); err != nil {
		return err.Error()
	}
	return ""
}

func TestAStateThatWouldLoseAPartIsRefused(t *testing.T) {
	type base struct{ N int }
	type list struct {
		base
		Next  *list
		Seen  map[int]time.Time
		cache []int `json:"-"` //nolint:unused // It is there to be passed over.
	}
	type hidden struct{ Rows []struct{ n int } }
	for want, got := range map[string]string{
		"":                                      refusalOf[list]() + refusalOf[int]() + refusalOf[ownBytes](),
		"state.Rows.n, whose name is not":       refusalOf[hidden](),
		"state.Err, a error":                    refusalOf[struct{ Err error }](),
		"state, a map whose keys are neither t": refusalOf[map[float64]int](),
	} {
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

type ownBytes struct{ seen []byte }

func (b *ownBytes) MarshalBinary() ([]byte, error) { return b.seen, nil }

func (b *ownBytes) UnmarshalBinary(stored []byte) error {
	b.seen = slices.Clone(stored)
	return nil
}

func TestAStateMayStoreItself(t *testing.T) {
	remember := func(record []byte, state *ownBytes, out *Output) error {
		state.seen = append(state.seen, record...)
		out.Emit(state.seen)
		return nil
	}
	first, _ := keyedHarness(remember)
	second, _ := keyedHarness(remember)
	_, ran := first.Process(Batch{Records: []string{"\xff", "b"}, Keys: []string{"1.0", "1"}})
	entries, saved := first.Changes(keyed.Slot([]byte("1")))
	loaded := second.Load(entries)
	result, err := second.Process(Batch{Records: []string{"c"}, Keys: []string{"1"}})
	if err := errors.Join(ran, saved, loaded, err); err != nil || !slices.Equal(result.Records, []string{"\xffbc"}) {
		t.Errorf("got %q, %v", result.Records, err)
	}
}

func TestAStateThatCannotBeStoredNamesItsKey(t *testing.T) {
	type state struct {
		Text string
		Mean float64
	}
	for want, given := range map[string]state{
		`key "a" is larger than the limit of 16 MiB`: {Text: strings.Repeat("x", maxRecord)},
		`key "a": json: unsupported value: NaN`:      {Mean: math.NaN()},
	} {
		h, _ := keyedHarness(func(_ []byte, s *state, _ *Output) error {
			*s = given
			return nil
		})
		_, ran := h.Process(Batch{Records: []string{""}, Keys: []string{`"a"`}})
		if _, err := h.Changes(keyed.Slot([]byte(`"a"`))); ran != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", errors.Join(ran, err), want)
		}
	}
}

func TestANestedFieldThatWasRenamedIsNotReset(t *testing.T) {
	var into struct{ Rows []struct{ Sum, Count int } }
	for stored, refused := range map[string]bool{
		`{"rows":[{"Sum":1}]}`: false, `{"Rows":[{"Sum":1,"Count":2,"Max":3}]}`: false, `{"Rows":[{"Sum":1,"N":2}]}`: true,
	} {
		if err := decodeJSON([]byte(stored), &into); (err != nil) != refused {
			t.Errorf("%s: %v", stored, err)
		}
	}
}
