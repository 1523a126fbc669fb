package keying

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/host/internal/app/deployment"
	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/host/internal/sandbox"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

const (
	second = int64(time.Second)
	// start is an event time, in seconds, and clock a batch's, a year later.
	start = 1_700_000_000
	clock = (start + 365*86400) * second
)

func recordsOf(texts ...string) (records abi.Records) {
	for i, text := range texts {
		records = records.Append(uint32(i), []byte(text))
	}
	return records
}

func stampedOf(s Stamped) (records []keyed.Record) {
	for _, record := range s.Records.All() {
		records = append(records, record)
	}
	return records
}

func TestARecordGetsItsKeyOrAReason(t *testing.T) {
	for _, c := range []struct {
		key          []string
		record, want string
	}{
		{nil, `not JSON`, `null`},
		{[]string{"s"}, `{"s": "\u0061"}`, `"a"`},
		{[]string{"s", "at.n"}, `{"at": {"n": 1.0}, "s": true}`, `[true,1]`},
		{[]string{"at.n"}, `{"at.n": 2}`, `2`},
		{[]string{"sensor"}, `{"Sensor": 1}`, `the key's field sensor is missing; did you mean "Sensor"?`},
		{[]string{"s"}, `{"s": null}`, `the key's field s has no value`},
		{[]string{"s"}, `{"s": 1`, `the key's field s cannot be read: the record is not valid JSON`},
		{[]string{"s", "t"}, fmt.Sprintf(`{"s": %[1]q, "t": %[1]q}`, strings.Repeat("x", 40_000)), `the key is longer than the limit of 65535 bytes`},
	} {
		s := NewStamper(&deployment.Keyed{Key: c.key}, false).Stamp(abi.Header{Clock: clock}, recordsOf(c.record), nil, nil)
		var got, kept string
		for _, r := range stampedOf(s) {
			got, kept = string(r.Key()), string(r.Data())
			if r.Time() != clock || r.Now() != clock || r.Slot() != keyed.Slot(r.Key()) {
				t.Errorf("%s is stamped %v", c.record, r[:keyed.RecordHead])
			}
		}
		for _, r := range s.Rejected {
			got, kept = r.Reason, string(r.Bytes)
		}
		if got != c.want || kept != c.record {
			t.Errorf("%.50s: got %s, want %s", c.record, got, c.want)
		}
	}
}

func TestACSVColumnIsFoundInAnyCase(t *testing.T) {
	records, tables := recordsOf(`{"ID":1.10}`), provenance.NewWriter(provenance.Needs{Inputs: true}, []string{""})
	tables.Records(0, &provenance.Reading{CSV: true}, 0, records)
	s := NewStamper(&deployment.Keyed{Key: []string{"id"}}, false).Stamp(abi.Header{}, records, tables.Table(0), nil)
	if len(s.Rejected) > 0 || len(s.Logs) != 1 || !strings.Contains(s.Logs[0].Text, "1.10, which is the same key as 1.1") {
		t.Errorf("set aside %v, and logged %v", s.Rejected, s.Logs)
	}
}

func timed(seconds ...int64) (texts []string) {
	for _, s := range seconds {
		texts = append(texts, fmt.Sprintf(`{"t":%d}`, start+s))
	}
	return texts
}

func TestARecordFromTheFutureMovesOnlyItsOwnKey(t *testing.T) {
	const week, never = 7 * 86400, 400 * 86400
	s := NewStamper(&deployment.Keyed{Time: "t"}, false).Stamp(abi.Header{Clock: clock}, recordsOf(timed(0, 1, week, 2, never, never, 1, week, week+1)...), nil, nil)
	var got []string
	for _, r := range stampedOf(s)[1:] {
		got = append(got, fmt.Sprint(r.Now()/second-start, r.Leads()))
	}
	want := []string{"1 false", "1 true", "2 false", "2 false", "2 false", "2 false", "2 true", "604801 false"}
	if !slices.Equal(got, want) || !slices.ContainsFunc(s.Logs, func(l sandbox.Log) bool { return strings.Contains(l.Text, "ahead of the clock") }) {
		t.Errorf("got %q, want %q; logged %v", got, want, s.Logs)
	}
}

func TestStampsDependOnNeitherCutsNorRestarts(t *testing.T) {
	settings, header := &deployment.Keyed{Time: "t"}, abi.Header{Clock: clock, Flags: abi.Finite}
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		var seconds []int64
		for i := range int64(60) {
			seconds = append(seconds, i*1000+random.Int64N(9000))
		}
		rest := recordsOf(append(timed(seconds...), `{}`, timed(0)[0])...)
		want := NewStamper(settings, false).Stamp(header, rest, nil, nil).Records
		var got abi.Records
		for state := NewStamper(settings, false).State(); len(rest) > 0; {
			s := NewStamper(settings, false)
			if err := s.Restore(state); err != nil {
				t.Fatal(err)
			}
			var batch abi.Records
			batch, rest = rest.Cut(random.IntN(5))
			got = s.Stamp(header, batch, nil, got).Records
			state = s.State()
		}
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d gives other stamps", seed)
		}
	}
}

func TestMoreLatenessNeverTurnsTimeBack(t *testing.T) {
	rules := func(lateness int64) *deployment.Keyed {
		return &deployment.Keyed{Enveloped: true, Rules: &deployment.TimeRules{Jump: 1000, Skew: 1000, Idle: 1000, Lateness: lateness}}
	}
	at := func(s *Stamper, time int64) int64 {
		envelope := string(keyed.AppendRecord(nil, time, []byte("1"), nil, nil))
		return s.Stamp(abi.Header{Clock: clock}, recordsOf(envelope, envelope), nil, nil).Header.Now
	}
	before, after := NewStamper(rules(10), false), NewStamper(rules(50), false)
	got := []int64{at(before, 100)}
	if err := after.Restore(before.State()); err != nil {
		t.Fatal(err)
	}
	got = append(got, at(after, 110), at(after, 200))
	after.Hurry(999)
	if got = append(got, at(after, 0)); !slices.Equal(got, []int64{90, 90, 150, 200}) {
		t.Errorf("time went %v", got)
	}
}
