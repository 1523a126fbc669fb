package keys

import (
	"bytes"
	"cmp"
	"math/rand/v2"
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
			j := random.IntN(table.Len())
			if other, _ := table.Key(j); cmp.Compare(table.Compare(index, j), 0) != bytes.Compare(key, other) {
				t.Fatalf("%q and %q are misordered", key, other)
			}
		}
	}
}

func TestRowsAgreeWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	rows := Rows{Width: KeyWords + 1}
	for range 3 {
		rows.Reset()
		want := map[tagged]int64{}
		for range 30_000 {
			key, tag := randomKey(random, ShortSize), random.Int64N(3)-1
			a, b := Short(key)
			start := rows.Guess(a, b, tag)
			if start < 0 || !HasKey(rows.Words[start:], a, b, tag) {
				start = rows.Find(a, b, tag)
			}
			rows.Words[start+KeyWords]++
			want[tagged{string(key), tag}]++
			if rows.Words[start+KeyWords] != want[tagged{string(key), tag}] || !bytes.Equal(AppendShort(nil, a, b), key) {
				t.Fatalf("%q, %d has the row %v", key, tag, rows.Words[start:start+rows.Width])
			}
		}
	}
}
