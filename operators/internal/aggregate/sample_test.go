package aggregate

import (
	"encoding/json"
	"math"
	"slices"
	"testing"

	"github.com/weir/weir/internal/sampling"
	"github.com/weir/weir/operators/internal/optest"
	"github.com/weir/weir/sdk"
)

const estimates = `{"by":"k","window":"1s","values":{"n":"count()","s":"sum(v)","a":"avg(v)"}}`

func TestRowsUnderShedding(t *testing.T) {
	const config = `{"by":"k",` + everything + `}`
	records := []string{`{"k":1,"v":1}`, `{"k":1,"v":3}`}
	result := start(t, config).Process(sdk.Batch{Records: records, Sampled: true, Sample: 2, Last: true})
	optest.Equal(t, result.Records, `{"k":1,"n":2,"s":4,"a":2,"lo":1,"hi":3,"kept":1,"n_margin":0,"s_margin":0,"a_margin":0}`)

	// The sum's variance is N²(1 − n/N)s²/n = 80, and t is 12.706.
	result = start(t, config).Process(sdk.Batch{Records: records, Sampled: true, Weight: 5, Sample: 2, Last: true})
	optest.Equal(t, result.Records, `{"k":1,"n":10,"s":20,"a":2,"lo":1,"hi":3,"kept":0.2,"n_margin":0,"s_margin":113.645918888,"a_margin":11.3645918888}`)
	if result.Sampled || result.Weight != 1 {
		t.Errorf("later stages would scale again: %+v", result)
	}

	p := start(t, `{"values":{"kept":"count()"}}`)
	p.Process(sdk.Batch{Records: records})
	optest.Equal(t, p.Process(sdk.Batch{Records: records, Sampled: true, Weight: 5, Sample: 2, Last: true}).Records, `{"kept":12,"kept_margin":0}`)
}

func TestARowIsExactOnlyIfNothingThatMightHaveBeenInItWasDropped(t *testing.T) {
	const counts = `{"by":"k","values":{"n":"count()"}}`
	calm := []arrival{{group: 1}, {group: 2}}
	last := sdk.Batch{Clock: today, Last: true}
	thinnedTwo := &sampling.Design{
		Picks: []sampling.Pick{{Class: classOfKey(3), Weight: 1}},
		Loss:  sampling.Loss{Records: 1, Weight: 4, Keys: []sampling.Thinned{{Key: classOfKey(2), Weight: 4}}},
	}

	p := start(t, counts)
	p.feed(sdk.Batch{Clock: today}, calm, nil)
	p.feed(sdk.Batch{Clock: today, Weight: 4, Sample: 2}, nil, nil)
	optest.Equal(t, p.feed(last, nil, nil), `{"k":1,"n":1,"kept":0.25,"n_margin":9}`, `{"k":2,"n":1,"kept":0.25,"n_margin":9}`)

	// Shed by the same key, only the one that lost a record is in doubt.
	p = start(t, counts)
	p.feed(sdk.Batch{Clock: today}, calm, nil)
	optest.Equal(t, p.feed(last, []arrival{{group: 3}}, thinnedTwo),
		`{"k":1,"n":1,"kept":1,"n_margin":0}`, `{"k":2,"n":1,"kept":0.25,"n_margin":9}`, `{"k":3,"n":1,"kept":1,"n_margin":0}`)

	// Shed by another, all are.
	p = start(t, counts)
	optest.Equal(t, p.feed(last, []arrival{{group: 1}}, thinnedTwo), `{"k":1,"n":1,"kept":0.25,"n_margin":9}`)
}

func TestADroppedRecordMayHaveBeenInAnyOpenWindowOrTheNext(t *testing.T) {
	p := start(t, `{"time":"t","window":"10s","lateness":"10s","values":{"n":"count()"}}`)
	var kept []float64
	for _, batch := range []sdk.Batch{
		{Records: []string{`{"t":1767225601}`, `{"t":1767225611}`, `{"t":1767225621}`, `{"t":1767225622}`}},
		{Weight: 2, Sample: 2},
		{Records: []string{`{"t":1767225631}`}},
		{Records: []string{`{"t":1767225641}`}, Last: true},
	} {
		batch.Sampled = true
		for _, text := range p.Process(batch).Records {
			var row estimated
			if err := json.Unmarshal([]byte(text), &row); err != nil {
				t.Fatal(err)
			}
			kept = append(kept, math.Floor(row.Kept))
		}
	}
	if want := []float64{1, 0, 0, 0, 1}; !slices.Equal(kept, want) {
		t.Errorf("the windows are exact as in %v, want %v", kept, want)
	}
}

func TestWhatEachFunctionGivesUnderShedding(t *testing.T) {
	p := start(t, `{"values":{"c":"count_if(v > 1)","m":"quantile(v, 0.5)","d":"stddev(v)","l":"last(v)"}}`)
	p.Process(sdk.Batch{Records: []string{`{"v":1}`, `{"v":1}`, `{"v":1}`}, Sampled: true, Sample: 3})
	optest.Equal(t, p.Process(sdk.Batch{Records: []string{`{"v":5}`, `{"v":5}`}, Sampled: true, Weight: 4.5, Sample: 2, Last: true}).Records,
		`{"c":9,"m":4.993,"d":1.9364916731037085,"l":5,"kept":0.416666666667,"c_margin":0}`)

	for _, function := range []string{"count_distinct", "approx_count_distinct"} {
		_, err := start(t, `{"values":{"users":"`+function+`(v)"}}`).Try(sdk.Batch{Sampled: true})
		says(t, err, "values.users", "`shed`")
	}
}
