package provenance

import (
	"bytes"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/weir/weir/sdk/abi"
)

func origins(first, last uint32) (records abi.Records) {
	for origin := first; origin <= last; origin++ {
		records = records.Append(origin, nil)
	}
	return records
}

func TestInputsAreListedUntilTheyEnd(t *testing.T) {
	w := NewWriter(Needs{Inputs: true, AllInputs: true}, []string{"", ""})
	topic, zero, one, pipe := identify(0, ""), identify(0, "in/0"), identify(0, "in/1"), identify(1, "")
	check := func(clock int64, spans []abi.Span, inputs ...abi.Input) {
		t.Helper()
		if got, want := w.Table(clock).Inputs(), abi.AppendInputs(nil, inputs, spans); !bytes.Equal(got, want) {
			t.Errorf("at %d:\n got %x\nwant %x", clock, got, want)
		}
	}
	check(10, nil, abi.Input{ID: topic}, abi.Input{ID: pipe})

	r := &Reading{Input: "in/1", Inputs: []Input{{Name: "in/0"}, {Name: "in/1", CaughtUp: true}}}
	w.Records(0, r, 0, origins(0, 4))
	w.Records(0, r, 0, origins(5, 9))
	w.List(0, r.Inputs)
	w.Records(1, &Reading{Flips: []uint32{1, 3, 5}}, 8, origins(2, 4))
	check(20, []abi.Span{{}, {First: 10, Input: 1, Flags: abi.CSV}, {First: 11, Input: 1}},
		abi.Input{ID: one, State: abi.CaughtUp}, abi.Input{ID: pipe}, abi.Input{ID: zero})

	// A partition with a backlog is not caught up, however long its source waits.
	w.Drained(0, true)
	w.Drained(1, true)
	check(50, nil, abi.Input{ID: zero}, abi.Input{ID: one, State: abi.CaughtUp, Silent: 30}, abi.Input{ID: pipe, State: abi.CaughtUp, Silent: 30})

	w.Records(0, &Reading{Input: "in/0"}, 0, origins(0, 0))
	w.End(0)
	check(60, []abi.Span{{}}, abi.Input{ID: zero, State: abi.Ended}, abi.Input{ID: pipe, State: abi.CaughtUp, Silent: 40})
	check(70, nil, abi.Input{ID: pipe, State: abi.CaughtUp, Silent: 50})
}

func TestARestartNeitherEndsAnInputNorRevivesOne(t *testing.T) {
	needs, names := Needs{Inputs: true, AllInputs: true}, make([]string, 3)
	before, after := NewWriter(needs, names), NewWriter(needs, names)
	before.End(0)
	before.List(1, []Input{{Name: "a.csv"}, {Name: "b.csv"}})
	for source := range names {
		after.Recall(source, before.Names(source))
	}
	if got, want := after.Table(1), before.Table(1); !bytes.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
	// With a pace, say, the source is now one input.
	after.Records(1, new(Reading), 0, origins(0, 0))
	want := abi.AppendInputs(nil, []abi.Input{{ID: identify(1, "")}, {ID: identify(2, "")}}, []abi.Span{{}})
	if got := after.Table(2).Inputs(); !bytes.Equal(got, want) {
		t.Errorf("got %x, want %x", got, want)
	}
}

func TestIDsNeverChange(t *testing.T) {
	if got := identify(1, "in/0"); got != 0x7cd2d655b1ffa204 {
		t.Errorf("got %#x", got)
	}
}

func TestOnlyWhatIsNeededIsWritten(t *testing.T) {
	r := &Reading{Metadata: []Metadata{{Topic: "weather", Key: []byte("station"), Headers: []Header{{"X-Id", "seven"}}}}}
	write := func(needs Needs) Table {
		w := NewWriter(needs, []string{"air"})
		w.Records(0, r, 0, origins(0, 3))
		return w.Table(1)
	}
	if table := write(Needs{}); table != nil {
		t.Errorf("got %q for nothing", table)
	}
	table := write(Needs{Metadata: []string{"header.x-ID"}})
	if value, _ := table.Meta(2, "header.X-id"); string(value) != "seven" || bytes.Contains(table, []byte("weather")) || table.Inputs() != nil {
		t.Errorf("got %q", table)
	}
}

// randomMetadata also returns what should be read of it.
func randomMetadata(random *rand.Rand, origin uint32) (Metadata, map[string]string) {
	pick := func() string { return []string{"", "", "a", "bb"}[random.IntN(4)] }
	m := Metadata{Origin: origin, File: pick(), Headers: []Header{{"H" + pick(), "old"}, {"h", strconv.Itoa(random.IntN(2))}}}
	values := map[string]string{"file": m.File, "header.h": m.Headers[1].Value}
	if m.Headers[0].Name == "Ha" {
		m.Time = time.Unix(1, 5e8).In(time.FixedZone("", 3600))
		values["time"] = "1970-01-01T00:00:01.5Z"
		values["header.ha"] = "old"
	}
	return m, values
}

// Random readings, cut anywhere, must give each record its own metadata and no neighbour's.
func TestMetadataOfRandomBatches(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	w := NewWriter(Needs{Metadata: []string{AllMetadata}}, []string{"air", ""})
	for range 500 {
		want, base := map[uint32]map[string]string{}, uint32(0)
		for range random.IntN(4) {
			source, r := random.IntN(2), new(Reading)
			first, last := random.Uint32N(4), 3+random.Uint32N(5)
			values := map[string]string{}
			for origin := range uint32(8) {
				if random.IntN(2) == 0 {
					var m Metadata
					m, values = randomMetadata(random, origin)
					r.Metadata = append(r.Metadata, m)
				}
				values["source"] = w.sources[source].name
				if origin >= first && origin <= last {
					want[base+origin] = values
				}
			}
			w.Records(source, r, base, origins(first, last))
			base += last + 1
		}
		table := w.Table(1)
		for origin, values := range want {
			for _, name := range []string{"source", "file", "time", "key", "header.h", "header.ha"} {
				if got, found := table.Meta(origin, name); string(got) != values[name] || found != (values[name] != "") {
					t.Fatalf("%s of %d: got %q, %v; want %q", name, origin, got, found, values[name])
				}
			}
		}
		if len(table) > 0 { // damage must not panic
			table[random.IntN(len(table))] = 0xff
			table.Meta(3, "file")
			table.Inputs()
		}
	}
}
