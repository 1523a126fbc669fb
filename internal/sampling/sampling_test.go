package sampling

import (
	"math"
	"math/rand/v2"
	"reflect"
	"strconv"
	"testing"
)

func keyed(key int) Class { return ClassOf([]byte(strconv.Itoa(key))) }

func TestEachRecordHasTheChanceThatItsWeightSays(t *testing.T) {
	const trials = 4000
	var arrivals []Class
	for i := range 60 {
		arrivals = append(arrivals, keyed(i*i%7))
	}
	weights, random := make([]float64, len(arrivals)), rand.New(rand.NewPCG(1, 2))
	for range trials {
		s := NewSampler(random)
		for from := 0; from < len(arrivals); from += 20 {
			picks, _ := s.Choose(arrivals[from:from+20], Budget{Ordinary: float64(5 + from/4), Protected: 1})
			for i, p := range picks {
				weights[from+i] += float64(p.Weight) / trials
			}
		}
	}
	for i, mean := range weights {
		if math.Abs(mean-1) > 0.12 {
			t.Errorf("record %d counts for %.2f on average", i, mean)
		}
	}
}

func TestRareKeysKeepAllAndFrequentOnesShareTheRest(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	s, came, kept, counted := NewSampler(random), map[Class]float64{}, map[Class]float64{}, map[Class]float64{}
	for round := range 300 {
		var arrivals []Class
		for range 500 {
			arrivals = append(arrivals, keyed(min(1, random.IntN(10))))
		}
		arrivals = append(arrivals, keyed(2+round%40), keyed(1)|Protected)
		picks, _ := s.Choose(arrivals, Budget{Ordinary: 21, Protected: math.Inf(1)})
		for i, p := range picks {
			came[arrivals[i]]++
			kept[arrivals[i]] += float64(min(1, p.Weight))
			counted[arrivals[i]] += float64(p.Weight)
		}
	}
	for class, n := range came {
		want := min(n, 3000)
		if math.Abs(kept[class]-want) > want/20 || math.Abs(counted[class]-n) > n/100 {
			t.Errorf("of %v records %v were kept, which count for %v", n, kept[class], counted[class])
		}
	}
}

func TestKeysWithoutEndTakeBoundedMemoryAndKeepToTheBudget(t *testing.T) {
	s, kept := NewSampler(rand.New(rand.NewPCG(5, 6))), 0
	arrivals := make([]Class, 10_000)
	for round := range 20 {
		for i := range arrivals {
			arrivals[i] = keyed(round*len(arrivals) + i)
		}
		picks, _ := s.Choose(arrivals, Budget{Ordinary: 500, Protected: 1})
		for _, p := range picks {
			kept += int(min(1, p.Weight))
		}
	}
	if strata := len(s.tiers[0].strata); strata > maxStrata+1 || kept < 9000 || kept > 11_000 {
		t.Errorf("%d records were kept, in %d strata", kept, strata)
	}
}

func TestADesignIsReadAsItWasWritten(t *testing.T) {
	want := Design{
		Picks: []Pick{{3, 1, keyed(1), 2.5, 4}, {9, 0, Protected, 1, 1}},
		Loss:  Loss{7, 2.5, []Thinned{{keyed(1), 2.5}}}, AfterJoin: 2,
	}
	var got Design
	text := want.Append(nil)
	if !got.Read(text) || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	if got.Read(text[:headSize+pickSize]) {
		t.Error("a design that was cut short was read")
	}
}
