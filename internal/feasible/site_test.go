package feasible

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"testing"
)

// ring returns n sites. Each carries all of n inputs that have a split, at costs of its own.
func ring(n int) (sites []*Site, surveys []Survey) {
	inputs := map[string]Input{}
	for i := range n {
		name := fmt.Sprint("in", i)
		inputs[name] = Input{Name: name, Parent: []int{Trunk, 0, 0}, Worth: []float64{0, 1, float64(1 + i%3)}, MinShare: 0.01}
	}
	for s := range n {
		limit := Limit{Room: float64(n)}
		for i := range 3 * n {
			limit.Terms = append(limit.Terms, Term{fmt.Sprint("in", i/3), i % 3, float64(1 + (i+s*s)%5)})
		}
		site := NewSite(fmt.Sprint("site", s), float64(s), inputs, []Limit{limit})
		sites, surveys = append(sites, site), append(surveys, site.Survey())
	}
	return sites, surveys
}

func viaJSON[T any](tb testing.TB, v T) (copied T) {
	tb.Helper()
	data, err := json.Marshal(v)
	if err == nil {
		err = json.Unmarshal(data, &copied)
	}
	if err != nil {
		tb.Fatal(err)
	}
	return copied
}

var testOptions = Options{Error: 0.01, Size: 200, Passes: 200}

func TestTheOutcomeIsTheSameOverJSON(t *testing.T) {
	for _, n := range []int{1, 2, 8} {
		sites, surveys := ring(n)
		want, err := Solve(surveys, Direct(sites), testOptions)
		if err != nil {
			t.Fatal(err)
		}
		slices.Reverse(surveys)
		got, err := Solve(viaJSON(t, surveys), func(chain []string, q *Query) (reply *Reply, err error) {
			for _, site := range slices.Backward(sites[:len(chain)]) {
				if reply, err = site.Answer(viaJSON(t, q), viaJSON(t, reply)); err != nil {
					return nil, err
				}
			}
			return viaJSON(t, reply), nil
		}, testOptions)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%d inputs: got %+v, %v; want %+v", n, got, err, want)
		}
	}
}

func TestMismatchedSitesAreErrors(t *testing.T) {
	sites, surveys := ring(2)
	if _, err := Solve(surveys, func([]string, *Query) (*Reply, error) { return &Reply{}, nil }, testOptions); err == nil {
		t.Error("an empty reply was taken")
	}
	surveys = viaJSON(t, surveys)
	surveys[1].Inputs[0] = Input{Name: "in0", Parent: []int{Trunk}, Worth: []float64{1}}
	if _, err := Solve(surveys, Direct(sites), testOptions); err == nil {
		t.Error("two shapes of one input were taken")
	}
	if _, err := Solve(surveys[1:], Direct(sites), testOptions); err == nil {
		t.Error("a site answered for an input of another shape")
	}
}

// FuzzAnswer starts from the queries of real rounds. An answer must fit its query.
func FuzzAnswer(f *testing.F) {
	sites, surveys := ring(2)
	_, err := Solve(surveys, func(chain []string, q *Query) (*Reply, error) {
		data, err := json.Marshal(q)
		if err != nil {
			return nil, err
		}
		f.Add(data)
		return Direct(sites)(chain, q)
	}, testOptions)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var q Query
		if json.Unmarshal(data, &q) != nil || q.Cells() > 1000 {
			return
		}
		if reply, err := Direct(sites)([]string{"site0", "site1"}, &q); err == nil {
			if err := q.checkReply(reply); err != nil {
				t.Error(err)
			}
		}
	})
}
