package expr

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/weir/weir/sdk/field"
)

func TestAppendFloatAgreesWithTheSDK(t *testing.T) {
	random, own := rand.New(rand.NewPCG(1, 5)), 0
	const tries = 400_000
	for i := range tries {
		f := []float64{
			math.Pow(10, 22*random.Float64()-6), float64(random.IntN(2e4)-1e4) / float64(1+random.IntN(1e4)),
			math.Ldexp(float64(1+random.IntN(3)), random.IntN(80)-25), math.Nextafter(math.Pow10(random.IntN(22)-6), float64(random.IntN(2))*1e99),
		}[i%4]
		if got, want := AppendFloat(nil, f), field.AppendFloat(nil, f); string(got) != string(want) {
			t.Fatalf("got %s, want %s", got, want)
		}
		if _, ok := shortestDecimal(f); ok {
			own++
		}
	}
	if own < tries*3/4 {
		t.Errorf("only %d of %d took the quick way", own, tries)
	}
}
