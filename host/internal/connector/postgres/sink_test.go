package postgres

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/remote"
	"github.com/weir/weir/host/internal/testbroker"
	"github.com/weir/weir/host/internal/testwait"
	"github.com/weir/weir/sdk/abi"
)

// rig is a sink's options and surroundings. Its table is t unless a test says otherwise.
type rig struct {
	testing.TB
	*testbroker.Postgres
	options SinkOptions
	env     connector.Env
}

func newRig(tb testing.TB, server *testbroker.Postgres, url string) *rig {
	tb.Helper()
	r := &rig{TB: tb, Postgres: server, env: connector.Env{Recovers: true}}
	r.options = SinkOptions{URL: &remote.Secret{File: filepath.Join(tb.TempDir(), "url")}, Table: "t"}
	r.check(os.WriteFile(r.options.URL.File, []byte(url+"\n"), 0o600))
	server.Query("SET client_min_messages = error; DROP SCHEMA IF EXISTS public, lab CASCADE; CREATE SCHEMA public")
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) open(from connector.Mark) *sink {
	r.Helper()
	opened, err := r.options.Open(r.Context(), r.env, from)
	r.check(err)
	r.Cleanup(func() { _ = opened.Close() })
	return opened.(*sink)
}

func pack(records ...string) (packed abi.Records) {
	for i, record := range records {
		packed = packed.Append(uint32(i), []byte(record))
	}
	return packed
}

// write fails the test unless just the records that start with a space are set aside, and returns the reasons.
func (r *rig) write(s *sink, records ...string) (reasons string) {
	r.Helper()
	refused, err := s.Write(r.Context(), pack(records...))
	r.check(err)
	var got []string
	for _, one := range refused {
		got = append(got, string(one.Bytes))
		reasons += one.Reason + "\n"
	}
	if want := slices.DeleteFunc(slices.Clone(records), func(record string) bool { return record[0] != ' ' }); !slices.Equal(got, want) {
		r.Fatalf("it set aside %q, not %q: %s", got, want, reasons)
	}
	return reasons
}

func (r *rig) mark(s *sink) connector.Mark {
	r.Helper()
	mark, err := s.Sync(r.Context())
	r.check(err)
	return mark
}

func (r *rig) want(sql string, rows ...string) {
	r.Helper()
	if got, want := r.Query(sql), strings.Join(rows, "\n"); got != want {
		r.Fatalf("%s gives\n%s\nnot\n%s", sql, got, want)
	}
}

const types = "SELECT string_agg(column_name || ' ' || udt_name, ', ' ORDER BY ordinal_position) FROM information_schema.columns WHERE table_name = 't'"

// One server takes the cases in turn, since making one costs more than all of them.
func TestTheSink(t *testing.T) {
	t.Parallel()
	server := testbroker.NewPostgres(t)
	for name, test := range map[string]func(*rig){
		"a new table gets types, and grows":       growsItsTable,
		"the user's table stays as it is":         fitsTheUsersTable,
		"names and values are text":               takesTextAsText,
		"a key updates":                           updatesByKey,
		"each record is there once":               writesOnceThroughCrashes,
		"a lost answer doubles nothing":           survivesALostAnswer,
		"an outage is waited out":                 waitsOutAnOutage,
		"two writers of one position add up":      sharesWithAWriterThatWasCutOff,
		"a run finishes the one before":           finishesAnEarlierRun,
		"a run fills a table that was emptied":    startsAgainWithTheTable,
		"a run misses no row that was deleted":    missesNoDeletedRow,
		"an odd row among many like ones":         takesAnOddRowAmongMany,
		"a column changes no value":               changesNoValue,
		"the status quotes no url or record":      keepsTheStatusPrivate,
		"a pipe's like records are new":           skipsNothingOfAPipe,
		"an open window's row has its column":     addsPartial,
		"a mistake in the options fails the sink": failsOnMistakes,
	} {
		t.Run(name, func(t *testing.T) { test(newRig(t, server, server.URL())) })
	}
}

func growsItsTable(r *rig) {
	s := r.open(nil)
	r.write(s, `{"late":null}`)
	r.write(s, `{"n":9007199254740993,"f":0.30000000000000004,"day":"2024-07-01","ok":true,"o":{"a":[1]},"late":null,"s":"x"}`)
	r.want(types, "n int8, f float8, day date, ok bool, o jsonb, s text")
	r.write(s, `{"n":1.5,"f":9007199254740993,"day":"2024-07-01T10:00:00+02:00","o":"text","late":2,"s":3}`, ` {"n":"many"}`, ` [1]`)
	r.want("SELECT * FROM t", "||||||",
		`9007199254740993|0.30000000000000004|2024-07-01 00:00:00+00|t|{"a": [1]}|x|`, `1.5|9007199254740993|2024-07-01 08:00:00+00||"text"|3|2`)
	r.Query("DROP TABLE t")
	r.write(s, `{"n":1}`)
	r.want("SELECT * FROM t", "1")
}

func fitsTheUsersTable(r *rig) {
	r.Query("CREATE TABLE t (id serial, co int CHECK (co < 100), unit text DEFAULT 'ppm', tags text[], day date, twice int GENERATED ALWAYS AS (2 * co) STORED)")
	r.options.Table = "T"
	s := r.open(nil)
	reasons := r.write(s, `{"CO":1.0,"extra":null}`, ` {"co":100}`, `{"co":2,"unit":null}`, ` {"co":2.5}`, ` {"co":3,"extra":1}`, ` {"co":1,"CO":2}`,
		`{"co":4,"unit":"ppb","tags":["a\"b",null,"NULL"]}`, ` {"day":"03/04/2024"}`, ` {"unit":"\u0000"}`)
	if !strings.Contains(reasons, "t_co_check") || !strings.Contains(reasons, `no column for the field "extra"`) {
		r.Fatal(reasons)
	}
	r.want("SELECT co, unit, tags, twice FROM t ORDER BY id", "1|ppm||2", "2|||4", `4|ppb|{"a\"b",NULL,"NULL"}|8`)
	r.options.Columns = []string{"co"}
	r.write(r.open(nil), `{"co":5,"extra":1,"unit":"x"}`, `{"co":6}`)
	r.want("SELECT co, unit FROM t WHERE co > 4", "5|ppm", "6|ppm")
}

func takesTextAsText(r *rig) {
	const hostile = `x"; DROP TABLE t; --\' $1 %s.ü`
	r.Query("CREATE TABLE t (); CREATE SCHEMA lab")
	value := hostile + "\t\\N\r\n\\.\n"
	for _, key := range [][]string{nil, {hostile}} {
		r.options = SinkOptions{URL: r.options.URL, Table: hostile + fmt.Sprint(len(key)), Key: key}
		r.write(r.open(nil), fmt.Sprintf(`{%q:%q,"":null}`, hostile, value), fmt.Sprintf(` {%q:"1",%q:1}`, hostile, strings.Repeat("n", 64)))
		r.want(fmt.Sprintf("SELECT %s FROM %s", quote(hostile), quote(r.options.Table)), value)
	}
	r.options = SinkOptions{URL: r.options.URL, Table: "lab.t"}
	r.write(r.open(nil), `{"n":1}`)
	r.want("SELECT (SELECT count(*) FROM t), n FROM lab.t", "0|1")
}

func updatesByKey(r *rig) {
	r.options.Key = []string{"site", "day"}
	s := r.open(nil)
	start := r.mark(s)
	records := []string{`{"site":"a","day":1,"n":1,"note":"x"}`, `{"site":"a","day":1,"n":2}`, ` {"site":"a","n":9}`, `{"site":"b","day":1}`, `{"site":"a","day":1,"n":1}`}
	r.write(s, records...)
	r.want("SELECT * FROM t ORDER BY site", "a|1|1|x", "b|1||")
	// In another order the last record still counts, though the table has had it before.
	r.write(r.open(start), `{"site":"a","day":1,"n":3}`, records[1])
	r.want("SELECT n FROM t WHERE site = 'a'", "2")
}

// The records have twins, and come again in other batches and another order.
func writesOnceThroughCrashes(r *rig) {
	random := rand.New(rand.NewPCG(1, 2))
	var records []string
	for i := range 600 {
		records = append(records, fmt.Sprintf(`{"n":%d}`, i/3))
	}
	s := r.open(nil)
	stored, storedAt := r.mark(s), 0
	for at := 0; at < len(records); {
		end := min(at+1+random.IntN(20), len(records))
		r.write(s, records[at:end]...)
		at = end
		switch random.IntN(5) {
		case 0:
			stored = r.mark(s)
			storedAt = at
		case 1:
			r.mark(s) // which is never stored
			r.check(s.Close())
			s = r.open(stored)
			again := records[storedAt:at]
			random.Shuffle(len(again), func(i, j int) { again[i], again[j] = again[j], again[i] })
			at = storedAt
		}
	}
	r.want("SELECT count(*), min(c), max(c) FROM (SELECT count(*) c FROM t GROUP BY n) counts", "200|3|3")
	if entries, _ := strconv.Atoi(r.Query("SELECT count(*) FROM weir_positions")); entries > 30 {
		r.Errorf("%d entries are left", entries)
	}
}

// inBackground writes a record, and returns a function that waits for that.
func (r *rig) inBackground(s *sink, record string) func() {
	done := make(chan error)
	go func() {
		_, err := s.Write(r.Context(), pack(record))
		done <- err
	}()
	return func() { r.check(<-done) }
}

func survivesALostAnswer(r *rig) {
	s := r.open(nil)
	r.write(s, `{"n":1}`)
	socket, release := s.db.conn.Conn(), r.Hold()
	defer release()
	wait := r.inBackground(s, `{"n":1}`)
	testwait.Until(r, "the commit", func() bool { return r.Query("SELECT count(*) FROM t") == "2" })
	r.check(socket.Close())
	wait()
	r.write(s, `{"n":1}`)
	r.want("SELECT count(*) FROM t", "3")
}

func waitsOutAnOutage(r *rig) {
	s := r.open(nil)
	r.write(s, `{"n":1}`)
	r.Stop()
	wait := r.inBackground(s, `{"n":2}`)
	testwait.Until(r, "the outage", s.peer.IsDown)
	r.Start()
	wait()
	r.want("SELECT n FROM t", "1", "2")
}

func sharesWithAWriterThatWasCutOff(r *rig) {
	old := r.open(nil)
	start := r.mark(old)
	r.write(old, `{"n":1}`)
	successor := r.open(start)
	r.write(successor, `{"n":1}`, `{"n":2}`)
	r.write(old, `{"n":2}`, `{"n":3}`)
	r.write(successor, `{"n":3}`, `{"n":4}`)
	r.want("SELECT n FROM t", "1", "2", "3", "4")
}

func finishesAnEarlierRun(r *rig) {
	r.env = connector.Env{Feed: connector.Feed{Finite: true}, Lineage: "a"}
	r.write(r.open(nil), `{"n":1}`)
	stopped := r.open(nil)
	r.write(stopped, `{"n":1}`, `{"n":2}`)
	r.check(stopped.End(r.Context(), true))
	whole := r.open(nil)
	r.write(whole, `{"n":1}`, `{"n":2}`, `{"n":2}`)
	r.check(whole.End(r.Context(), false))
	// Another sink of that run did not get to its end.
	r.write(r.open(nil), `{"n":1}`, `{"n":2}`, `{"n":2}`)
	r.check(r.options.Conclude(r.Context(), r.env))
	r.want("SELECT n FROM t UNION ALL SELECT count(*) FROM weir_positions", "1", "2", "2", "0")
	r.write(r.open(nil), `{"n":1}`)
	r.env.Lineage = "b"
	r.write(r.open(nil), `{"n":1}`)
	r.want("SELECT count(*) FROM t", "5")
}

func startsAgainWithTheTable(r *rig) {
	r.env = connector.Env{Feed: connector.Feed{Finite: true}, Lineage: "a"}
	r.write(r.open(nil), `{"n":1}`, `{"n":2}`)
	for _, undo := range []string{"DROP TABLE t", "TRUNCATE t", "DELETE FROM t"} {
		r.Query(undo)
		r.write(r.open(nil), `{"n":1}`)
		r.write(r.open(nil), `{"n":1}`, `{"n":2}`)
		r.want("SELECT n FROM t ORDER BY n", "1", "2")
	}
}

func missesNoDeletedRow(r *rig) {
	r.write(r.open(nil), `{"n":0}`)
	r.env = connector.Env{Feed: connector.Feed{Finite: true}, Lineage: "a"}
	run := func(batches ...[]string) {
		s := r.open(nil)
		for _, batch := range batches {
			r.write(s, batch...)
			r.mark(s)
		}
	}
	first, second, wider := []string{`{"n":1}`, `{"n":2}`}, []string{`{"n":3}`}, []string{`{"n":4.5}`}
	run(first, second)
	for _, which := range []string{"n > 0", "n IN (1, 2)"} {
		r.Query("DELETE FROM t WHERE " + which)
		run(first, second)
		r.want("SELECT n FROM t ORDER BY n", "0", "1", "2", "3")
	}
	// refusal returns the statements that it offers.
	refusal := func(change string) []string {
		r.Query(change)
		_, err := r.open(nil).Write(r.Context(), pack(first...))
		if err == nil || !strings.Contains(err.Error(), "1 rows that it left") {
			r.Fatalf("after %s: %v", change, err)
		}
		return regexp.MustCompile(`(DELETE|UPDATE) [^:]*'`).FindAllString(err.Error(), -1)
	}
	r.Query(refusal("UPDATE t SET n = n WHERE n = 3")[0] + "; DELETE FROM t WHERE n > 0")
	run(first, second, wider)
	run(first, second, wider)
	r.want("SELECT n FROM t ORDER BY n", "0", "1", "2", "3", "4.5")
	r.Query(refusal("DELETE FROM t WHERE n = 2")[1])
	run(first, second, wider)
	r.want("SELECT n FROM t ORDER BY n", "0", "1", "3", "4.5")

	r.options = SinkOptions{URL: r.options.URL, Table: "keyed", Key: []string{"n"}}
	r.env.Lineage = "b"
	run(first)
	r.Query("DELETE FROM keyed WHERE n = 1")
	run(first)
	r.want("SELECT n FROM keyed ORDER BY n", "1", "2")
}

// Rows like the last are sent while they are still being read.
func takesAnOddRowAmongMany(r *rig) {
	like := slices.Repeat([]string{`{"n":1,"unit":"a\tb"}`}, 2*firstPiece)
	s := r.open(nil)
	r.write(s, like...)
	r.Query("ALTER TABLE t ADD CHECK (n < 100), ALTER unit SET DEFAULT 'ppm', ADD rare int")
	s = r.open(nil)
	for _, odd := range []string{` [1]`, ` {"n":"007"}`, ` {"n":100,"unit":""}`, `{"n":1}`, `{"n":1,"unit":"","rare":5}`, `{"n":0.5,"unit":""}`, `{"n":1,"unit":"","late":true}`} {
		r.write(s, like...)
		r.write(s, slices.Concat(like, []string{odd})...)
	}
	r.want("SELECT count(*), n, unit, rare, late FROM t GROUP BY 2, 3, 4, 5 ORDER BY 2, 3, 4, 5",
		"1|0.5|||", "1|1||5|", "1|1|||t", fmt.Sprint(15*len(like), "|1|a\tb||"), "1|1|ppm||")
}

func changesNoValue(r *rig) {
	s := r.open(nil)
	r.write(s, `{"zip":12345,"ok":true,"day":"2024-07-01","at":"2024-07-01T10:00:00Z"}`)
	r.write(s, ` {"zip":"02134"}`, ` {"ok":"n"}`, ` {"day":"today"}`, ` {"day":"2024-07-02 10:00"}`, ` {"day":240701}`, ` {"at":"now"}`,
		`{"zip":"17","ok":"false","day":"9999-12-31","at":"2024-07-02"}`)
	r.want("SELECT * FROM t", "12345|t|2024-07-01|2024-07-01 10:00:00+00", "17|f|9999-12-31|2024-07-02 00:00:00+00")
}

func keepsTheStatusPrivate(r *rig) {
	r.Query(`CREATE TABLE t (s text);
		CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''%'', new.s USING ERRCODE = ''55000''; END';
		CREATE TRIGGER f BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()`)
	for want, url := range map[string]string{"SQLSTATE 55000": r.URL(), "not a directory": "postgres:///hunter2?host=/dev/null/x"} {
		r.check(os.WriteFile(r.options.URL.File, []byte(url), 0o600))
		ctx, cancel := context.WithTimeout(r.Context(), testwait.Patience)
		var told string
		r.env.Faults = connector.NewFaults(func(fault string) {
			if !strings.Contains(fault, "does not answer") {
				told = fault
				cancel()
			}
		})
		_, err := r.open(nil).Write(ctx, pack(`{"s":"hunter2"}`))
		cancel()
		if err == nil || !strings.Contains(told, want) || strings.Contains(told, "hunter2") {
			r.Errorf("got %v and the fault %q, want %q", err, told, want)
		}
	}
}

func skipsNothingOfAPipe(r *rig) {
	r.env.Feed.Piped = true
	s := r.open(nil)
	start := r.mark(s)
	r.write(s, `{"n":1}`)
	r.write(r.open(start), `{"n":1}`)
	r.want("SELECT count(*) FROM t", "2")
}

func addsPartial(r *rig) {
	r.Query("CREATE TABLE t (n int)")
	r.env.Partial = true
	r.options.Columns = []string{"n"}
	r.write(r.open(nil), `{"n":1}`, `{"n":2,"partial":true}`)
	r.want("SELECT * FROM t", "1|", "2|t")
}

func failsOnMistakes(r *rig) {
	r.Query("CREATE TABLE t (n int)")
	for says, url := range map[string]string{
		"no unique or exclusion constraint": r.URL(),
		`role "nobody" does not exist`:      strings.Replace(r.URL(), "weir@", "nobody:hunter2@", 1),
		"is not of the form":                "postgres://weir:hunter2:x/y",
	} {
		r.check(os.WriteFile(r.options.URL.File, []byte(url), 0o600))
		r.options.Key = []string{"n"}
		ctx, cancel := context.WithTimeout(r.Context(), testwait.Patience)
		s, err := r.options.Open(ctx, r.env, nil)
		if err == nil {
			_, err = s.Write(ctx, pack(`{"n":1}`))
			err = cmp.Or(err, s.Close())
		}
		cancel()
		if err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "hunter2") {
			r.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestAConfinedApplicationBorrowsNothingOfTheHost(t *testing.T) {
	t.Setenv("PGPASSWORD", "the host's")
	for _, url := range []string{"host=db", "postgres://db/x", "postgres:///x?user=a", "postgres://a@db/x?host=/tmp", "postgres://a@db/x?passfile=/p", "postgres://a@db/x?sslkey=/k"} {
		if _, err := parse(url, true); err == nil {
			t.Errorf("%s was taken", url)
		}
	}
	if config, err := parse("postgres://a@db/x?sslmode=require", true); err != nil || config.Password != "" {
		t.Errorf("got %+v, %v", config, err)
	}
	if config, err := parse("postgres://a@db?dbname=x&password=b+c", true); err != nil || config.Database != "x" || config.Password != "b+c" {
		t.Errorf("got %+v, %v", config, err)
	}
}
