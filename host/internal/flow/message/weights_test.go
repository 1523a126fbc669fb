package message

import (
	"math"
	"testing"

	"github.com/weir/weir/host/internal/provenance"
	"github.com/weir/weir/internal/sampling"
	"github.com/weir/weir/sdk/abi"
)

// designed has a record for each pick, and its route thins step 2 to a quarter.
func designed(afterJoin int, picks ...sampling.Pick) *Batch {
	b := &Batch{Header: abi.Header{Flags: abi.Sampled, Weight: 1, Count: uint32(len(picks))}, Route: []Hop{{Keep: 1}, {Keep: 1}, {Keep: 0.25}}}
	for i := range picks {
		picks[i].Origin = uint32(i)
		b.Records = b.Records.Append(uint32(i), nil)
	}
	b.Table = provenance.Table(nil).WithDesign(&sampling.Design{Picks: picks, AfterJoin: afterJoin})
	return b
}

func picksOf(b *Batch) (picks []sampling.Pick) {
	design, found := provenance.Table(b.Table).Design()
	for origin := range b.Records.All() {
		if found {
			pick, _ := design.Find(origin)
			picks = append(picks, pick)
		}
	}
	return picks
}

func TestASplitSparesProtectedRecordsAndKeepsAJoinsKeysWhole(t *testing.T) {
	var picks []sampling.Pick
	for key := range sampling.Class(1000) {
		picks = append(picks, sampling.Pick{Class: sampling.Protected, Weight: 1},
			sampling.Pick{Class: key<<8 | sampling.Joined, Weight: 2}, sampling.Pick{Class: key<<8 | sampling.Joined | sampling.Right, Weight: 2})
	}
	var protected, others float64
	sides := map[sampling.Class]int{}
	for _, pick := range picksOf(designed(0, picks...).Fork([]int{2})[0]) {
		if pick.Class == sampling.Protected {
			protected += float64(pick.Weight)
		} else {
			others += float64(pick.Weight)
			sides[pick.Class.Key()]++
		}
	}
	if protected != 1000 || math.Abs(others-4000) > 600 || others != 16*float64(len(sides)) {
		t.Errorf("the protected records count as %v, and %d keys as %v records", protected, len(sides), others)
	}
}

func TestPairsAndEstimatesHaveTheirOwnWeights(t *testing.T) {
	b := designed(1, sampling.Pick{Weight: 2, Paired: 5})
	if before, after := picksOf(b.Fork([]int{0})[0]), picksOf(b.Fork([]int{1})[0]); before[0].Weight != 2 || after[0].Weight != 5 {
		t.Errorf("a record is %+v before the join, and %+v after it", before, after)
	}
	b.Header.Flags = 0
	if picks := picksOf(b.Fork([]int{1})[0]); picks != nil {
		t.Errorf("an estimate would be scaled again, by %+v", picks)
	}
}
