package aggregate

import "github.com/weir/weir/operators/internal/keys"

// The partial sends the merge chunks. A chunk is chunkMagic, the batch's latest
// time, a number of late records, some cells as they lie in memory, and a
// trailer. That holds, cell by cell, each long key and each cell's extras: for
// every measure, the stats that its words have no room for.
const (
	chunkMagic = "weiragg1" // the last byte is the version
	chunkSize  = 32 << 10
)

// A key is the JSON of each field to group by, followed by keySeparator if there are several.
const keySeparator = 1

// A cell sums up the records of a batch that have one key and one span. These
// are its words. The first two are the key, or longKey and the key's number.
const (
	cellSpan   = keys.KeyWords - 1 + iota // packed
	cellCount                             // of records
	cellExtras                            // 0 if it has none
	cellSums                              // where the measures' words start

	longKey = -1 // no JSON starts so
)

// The words of a measure: how many numbers it had, and their sum as a decimal.
const (
	sumN = iota
	sumDigits
	sumScale
	sumWords
)

func cellWidth(measures int) int { return cellSums + measures*sumWords }
