package stateless

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// A form is an expression in Weir's language and, after "=>", in DuckDB's if that
// differs. Each of {N} {D} {I} {S} {B} {T} stands for an expression of a type: any
// number, an exact one, a small whole one, text, a condition or a time. DuckDB's
// side says what Weir does otherwise on purpose, as in making a null condition false.
var forms = map[byte][]string{
	'I': {"i", "j", "2", "0", "(-1)", "5", "({I} + {I})", "length({S})::int", "month({T})::int", "hour({T})::int", "({B} + 1) => ({B}::int + 1)"},
	'D': {
		"d", "e", "1.5", "0.07", "{I}", "({D} + {D})", "({D} - {D})", "({D} * e)", "(- {D})", "abs({D})", "round({D})", "round({D}, 1)", "round({D}, -1)",
		"floor({D})", "ceil({D})", "least({D}, {D})", "greatest({D}, {D}, {D})", "coalesce({D}, {D})", "if({B}, {D}, {D})", "({D} % 7)", "({I} % {I})",
		"case when {B} then {D} when {B} then {D} end", "case {I} when 2 then {D} else {D} end", "year({T})::int", "day({T})::int", "minute({T})::int",
		"(n * 1) => try_cast(n as decimal(9, 2))", "number({S}) => try_cast({S} as decimal(30, 2))", "list[1] => list[2]",
	},
	'N': {
		"{D}", "({D} / {D}) => ({D} / nullif({D}, 0))", "({N} * {N})", "({N} + 1e6)", "sqrt(abs({N}))", "ln(abs({N}) + 1.5)", "pow({D}, 2)",
		"pow(2, {I})", "epoch({T})", "greatest({N}, {N})",
	},
	'S': {
		"s", "u", "'a'", "''", "'é'", "lower({S})", "upper({S})", "trim({S})", "trim({S}, 'ab')", "concat({S}, {S}, {I})", "replace({S}, {S}, {S})",
		"substring({S}, {I})", "substring({S}, {I}, {I})", "split_part({S}, ',', {I})",
		"split_part(coalesce({S}, 'xyz'), '', 2)", "split_part(coalesce({S}, 'a b'), ' ', -1)",
		"regexp_extract({S}, '[a-c]+')", "regexp_extract({S}, '(a)?(.),', 2)", "coalesce({S}, {S})", "least({S}, {S})", "text({I}) => {I}::varchar",
		"format_time({T}, '%Y/%m/%d %H:%M:%S %a %b %j') => strftime({T}, '%Y/%m/%d %H:%M:%S %a %b %j')",
	},
	'B': {
		"b", "({D} < {D})", "({D} == {D})", "({D} != {D})", "({D} >= {D})", "({S} <= {S})", "({S} = {S})", "({S} <> 'a')", "({T} > {T})", "({B} and {B})", "({B} or {B})",
		"(not {B})", "({D} is null)", "({S} is not null)", "({D} between {D} and {D})", "({I} not between {I} and {I})", "({I} in (1, 2, 5.0))",
		"({S} not in ('a', ''))", "({I} in ({I}, {I}))", "({S} like 'a%')", "({S} like '%_b%')", "({S} not like {S})", "({S} ilike '%É%')",
		"contains({S}, {S})", "starts_with({S}, {S})", "ends_with({S}, {S})", "regexp_matches({S}, '^a.*b')", "regexp_matches({S}, 'B', 'i')",
	},
	'T': {
		"time(t) => t", "time(w, '%d/%m/%Y') => strptime(w, '%d/%m/%Y')", "make_time(2024, 2, 29, 7, 8, 9.5) => make_timestamp(2024, 2, 29, 7, 8, 9.5)",
		"date_trunc('second', {T})", "date_trunc('minute', {T})", "date_trunc('hour', {T})", "date_trunc('day', {T})", "date_trunc('week', {T})",
		"date_trunc('month', {T})", "date_trunc('quarter', {T})", "date_trunc('year', {T})", "greatest({T}, {T})",
	},
}

var gaps = regexp.MustCompile(`\{[A-Z]\}`)

// randomExpression returns one of a type, in both languages.
func randomExpression(random *rand.Rand, kind byte, depth int) (weir, sql string) {
	form := forms[kind][random.IntN(len(forms[kind]))]
	for depth <= 0 && strings.Contains(form, "{") && kind != 'N' {
		form = forms[kind][random.IntN(len(forms[kind]))]
	}
	weir, sql, differs := strings.Cut(form, " => ")
	if !differs {
		sql = weir
	}
	var parts []string
	weir = gaps.ReplaceAllStringFunc(strings.TrimSuffix(weir, "::int"), func(gap string) string {
		w, s := randomExpression(random, gap[1], depth-1)
		parts = append(parts, s)
		return w
	})
	next := -1
	sql = gaps.ReplaceAllStringFunc(sql, func(string) string {
		next++
		return parts[next%len(parts)]
	})
	if kind == 'B' {
		weir = "(" + weir + " or false)"
		sql = "coalesce(" + sql + ", false)"
	}
	return weir, sql
}

// randomRow returns the same values as a record and as a row in SQL.
func randomRow(random *rand.Rand) (record, row string) {
	text := func() string {
		var s string
		for range random.IntN(7) {
			s += []string{"a", "b", "B", ",", " ", "é", "ß", "%", `"`, "\\"}[random.IntN(10)]
		}
		return s
	}
	year, month, day := 1960+random.IntN(80), 1+random.IntN(12), 1+random.IntN(28)
	values := map[string]any{
		"i": random.IntN(9) - 4, "j": random.IntN(12), "d": json.Number(fmt.Sprintf("%.2f", 200*random.Float64()-100)),
		"e": json.Number(fmt.Sprintf("%.1f", 6*random.Float64()-3)), "n": fmt.Sprintf("%06.2f", 20*random.Float64()), "s": text(), "u": text(),
		"b": random.IntN(2) == 0, "list": []int{random.IntN(9), random.IntN(9)}[:1+random.IntN(2)], "w": fmt.Sprintf("%02d/%02d/%d", day, month, year),
		"t": fmt.Sprintf("%d-%02d-%02d %02d:%02d:07.25", year, month, day, random.IntN(24), random.IntN(60)),
	}
	var cells []string
	for _, column := range strings.Split(columnTypes, "; ") {
		name, kind, _ := strings.Cut(column, " ")
		cell := fmt.Sprintf("'%v'", values[name])
		if list, ok := values[name].([]int); ok {
			cell = strings.ReplaceAll(fmt.Sprint(list), " ", ",")
		}
		if random.IntN(8) == 0 {
			delete(values, name)
			cell = "null"
		}
		cells = append(cells, cell+"::"+kind+" as "+name)
	}
	encoded, _ := json.Marshal(values)
	return string(encoded), strings.Join(cells, ", ")
}

const columnTypes = "i int; j int; d decimal(20,2); e decimal(20,1); n text; s text; u text; b boolean; list int[]; w text; t timestamp"

// askDuckDB returns the rows of each query in a script.
func askDuckDB(t *testing.T, script string) (results [][]map[string]any) {
	t.Helper()
	if _, err := exec.LookPath("duckdb"); err != nil && os.Getenv("CI") == "" {
		t.Skip("duckdb is not installed")
	}
	var problems bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "duckdb", "-json", "-bail", "-no-init")
	cmd.Stdin = strings.NewReader("set threads = 1;\n" + script)
	cmd.Stderr = &problems
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("duckdb: %v: %s", err, &problems)
	}
	for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
		var rows []map[string]any
		if err := decoder.Decode(&rows); err != nil {
			t.Fatal(err)
		}
		results = append(results, rows)
	}
	return results
}

func TestExpressionsAgreeWithDuckDB(t *testing.T) {
	t.Parallel()
	const rows, queries, perQuery = 40, 15, 100
	random := rand.New(rand.NewPCG(1, 4))
	var records, selects []string
	for i := range rows {
		record, row := randomRow(random)
		records = append(records, record)
		selects = append(selects, fmt.Sprintf("select %d as id, %s", i, row))
	}
	script := "create table r as " + strings.Join(selects, " union all ") + ";\n"
	expressions := make([][]string, queries)
	for q := range expressions {
		var columns []string
		for i := range perQuery {
			kind := "NDSBT"[i%5]
			weir, sql := randomExpression(random, kind, 1+random.IntN(3))
			switch kind {
			case 'T':
				sql = "replace(" + sql + "::timestamp::text, ' ', 'T') || 'Z'"
			case 'N', 'D', 'B':
				weir += " + 0"
				sql = "(" + sql + ")::double"
			}
			expressions[q] = append(expressions[q], weir)
			columns = append(columns, fmt.Sprintf("%s as v%d", sql, i))
		}
		script += "select " + strings.Join(columns, ", ") + " from r order by id;\n"
	}
	answers := askDuckDB(t, script)
	for q := range expressions {
		result := run(t, Select, selecting(expressions[q]...), records...)
		if len(result.Records) != rows {
			t.Fatalf("rejected %v", result.Rejected)
		}
		compareRows(t, expressions[q], records, result.Records, answers[q])
	}
}

func compareRows(t *testing.T, expressions, records, outputs []string, want []map[string]any) {
	t.Helper()
	failed := map[int]bool{}
	for row, output := range outputs {
		var got map[string]any
		if err := json.Unmarshal([]byte(output), &got); err != nil {
			t.Fatal(err)
		}
		for i, expression := range expressions {
			a, b := got[fmt.Sprint("v", i)], want[row][fmt.Sprint("v", i)]
			x, isNumber := a.(float64)
			if y, ok := b.(float64); a != b && !failed[i] && (!isNumber || !ok || math.Abs(x-y) > 1e-12*math.Abs(y)) {
				failed[i] = true
				t.Errorf("%s of %s is %#v, and in DuckDB %#v", expression, records[row], a, b)
			}
		}
	}
}
