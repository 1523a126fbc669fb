package exact

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/weir/weir/sdk/field"
)

func add(s *Sum, number string) {
	if digits, scale, ok := field.Value(number).Decimal(); ok {
		s.Add(digits, scale)
	} else {
		s.AddNumber(field.Value(number))
	}
}

func TestSumsAreExactHoweverTheyAreGrouped(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	forms := []func() string{
		func() string { return fmt.Sprint(random.IntN(100)) },
		func() string { return fmt.Sprintf("%.*f", random.IntN(17), random.Float64()) },
		func() string { return fmt.Sprint(999_999_999_999_999_000 + random.Int64N(1000)) },
		func() string { return fmt.Sprint(random.Uint64()) },
		func() string { return fmt.Sprintf("%de%d", random.IntN(1000), random.IntN(80)-40) },
	}
	for range 2000 {
		var whole, merged, part Sum
		want, kinds, signs := new(big.Rat), 1+random.IntN(len(forms)), [][]string{{""}, {"-"}, {"", "-"}}[random.IntN(3)]
		for i := random.IntN(40); i >= 0; i-- {
			number := signs[random.IntN(len(signs))] + forms[random.IntN(kinds)]()
			term, _ := new(big.Rat).SetString(number)
			want.Add(want, term)
			add(&whole, number)
			if add(&part, number); i == 0 || random.IntN(4) == 0 {
				merged.Merge(&part)
				part = Sum{}
			}
		}
		nearest, _ := want.Float64()
		if whole.Float() != nearest || merged.Float() != nearest {
			t.Fatalf("got %v and %v, want %v", whole.Float(), merged.Float(), nearest)
		}
		got, _ := new(big.Rat).SetString(string(whole.AppendDecimal(nil)))
		if a, b := whole.AppendJSON(nil), merged.AppendJSON(nil); got.Cmp(want) != 0 || string(a) != string(b) || field.Parse(a) == nil {
			t.Fatalf("got %s and %s, want %s", a, b, want.FloatString(40))
		}
	}
}

func TestLimbsCarry(t *testing.T) {
	var s Sum
	for range 100 {
		add(&s, "999999999e8") // nearly 10^17 into one limb
	}
	if got := string(s.AppendJSON(nil)); got != "9999999990000000000" {
		t.Errorf("got %s", got)
	}
}
