package stateless

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir/weir/operators/internal/expr"
	"github.com/weir/weir/operators/internal/optest"
	"github.com/weir/weir/sdk"
)

type step struct {
	setup  expr.Setup
	config string
}

// randomStep keeps the names and types that randomExpression uses, but makes them of other values.
func randomStep(random *rand.Rand) step {
	of := func(kind byte) string { e, _ := randomExpression(random, kind, random.IntN(3)); return e }
	computed := fmt.Sprintf(`"d":%q,"e":%q,"s":%q,"t":%q,"b":%q`, of('N'), of('D'), of('S'), of('T'), of('B'))
	switch random.IntN(8) {
	case 0, 1, 2:
		return step{Filter, where(of('B') + " or " + of('B'))}
	case 3:
		return step{Select, `{"add":{` + computed + `},"drop":"` + []string{"none", "J", "u"}[random.IntN(3)] + `"}`}
	case 4:
		return step{Regex, `{"pattern":"(?P<u>[a-z]\":.)","unmatched":"drop"}`}
	default:
		return step{Select, `{"fields":{` + computed + `,"i":"j","j":"i","n":"n","u":"text(d)","list":"list","w":"w"}}`}
	}
}

func TestAChainGivesWhatItsStagesWould(t *testing.T) {
	t.Parallel()
	random, compared := rand.New(rand.NewPCG(1, 6)), 0
	var records []string
	for range 300 {
		record, _ := randomRow(random)
		records = append(records, record)
	}
	for range 200 {
		var setups []expr.Setup
		var configs [][]byte
		var counts []int
		want, clean := records, true
		for range 2 + random.IntN(3) {
			s := randomStep(random)
			setups = append(setups, s.setup)
			configs = append(configs, []byte(s.config))
			result := run(t, s.setup, s.config, want...)
			want = result.Records
			counts = append(counts, len(want))
			clean = clean && len(result.Rejected) == 0
		}
		h, err := sdk.Service{Setup: func([]byte) (sdk.Operator, error) { return expr.Chain(setups, configs) }}.Harness("")
		if err != nil {
			continue
		}
		result := optest.Process(t, h, sdk.Batch{Records: records})
		if (len(result.Rejected) == 0) != clean {
			t.Fatalf("%s set aside %v", configs, result.Rejected)
		}
		got, tally := result.Records[:len(result.Records)-1], []byte(result.Records[len(result.Records)-1])
		if !slices.Equal(got, want) {
			optest.Equal(t, got, want...)
			t.Fatalf("from %s", configs)
		}
		for i, count := range counts[:len(counts)-1] {
			if told := binary.LittleEndian.Uint64(tally[16*i:]); told != uint64(count) {
				t.Fatalf("stage %d of %s passed %d, not %d", i, configs, count, told)
			}
		}
		compared++
	}
	if compared < 80 {
		t.Errorf("only %d chains could run in one call", compared)
	}
}
