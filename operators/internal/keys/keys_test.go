package keys

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

// randomKey makes keys that differ in few bits, so that a careless comparison confuses them.
func randomKey(random *rand.Rand, longest int) []byte {
	key := bytes.Repeat([]byte("3"), longest+ShortSize)[:random.IntN(longest+1)]
	for range min(len(key), 2) {
		key[random.IntN(len(key))] = byte('0' + random.IntN(8))
	}
	return key
}

type tagged struct {
	key string
	tag int64
}

func TestTableAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var table Table
	for range 3 {
		table.Reset()
		want := map[tagged]int{}
		for range 30_000 {
			key, tag := randomKey(random, 40), random.Int64N(3)-1
			if random.IntN(2) == 0 {
				key = key[:len(key):len(key)]
			}
			wantIndex, known := want[tagged{string(key), tag}]
			if !known {
				wantIndex = len(want)
				want[tagged{string(key), tag}] = wantIndex
			}
			index, added := table.Find(key, tag)
			if index != wantIndex || added == known {
				t.Fatalf("Find(%q, %d) = %d, %v; want %d", key, tag, index, added, wantIndex)
			}
		}
	}
}

func TestSorterAgreesWithAStableSort(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	var sorter Sorter
	for _, n := range []int{0, 1, fewKeys, fewKeys + 1, 20_000, 300} {
		all, want := make([][]byte, n), make([]uint32, n)
		sorter.Reset(n)
		for i := range all {
			all[i] = append(randomKey(random, 30), byte(random.IntN(2))*0xff)
			want[i] = uint32(i)
			sorter.Add(uint32(i), append(sorter.Text, all[i]...))
		}
		sorter.Sort()
		slices.SortStableFunc(want, func(a, b uint32) int { return bytes.Compare(all[a], all[b]) })
		for i, id := range want {
			if got := sorter.Item(i); got != id {
				t.Fatalf("item %d of %d is %q, want %q", i, n, all[got], all[id])
			}
		}
	}
}
