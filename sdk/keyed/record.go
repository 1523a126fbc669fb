// Package keyed is the layout of what hosts and keyed modules hand each other: records with
// their keys and times, and saved state. docs/abi.md describes it for other languages.
// An operator that uses [sdk.RegisterKeyed] needs none of it.
package keyed

import (
	"math"
	"slices"
)

const (
	// MaxKey is the size of the largest key, in bytes.
	MaxKey = math.MaxUint16
	// Never is before any time: that of a record which has none, or of a stream that has shown none.
	Never = math.MinInt64
	// NoTimer is after any time.
	NoTimer = math.MaxInt64
)

// Record is the bytes of a keyed stage's input record: a head, a key, extra bytes and the data.
// Times are in nanoseconds since the Unix epoch.
type Record []byte

// RecordHead is the size of a Record's head.
const RecordHead = 32

const flagLeads = 1

// AppendRecord adds a Record that has yet to be stamped. key has at most MaxKey bytes.
// A record with an empty key goes to every instance.
func AppendRecord(dst []byte, time int64, key, extra, data []byte) []byte {
	start, size := len(dst), RecordHead+len(key)+len(extra)+len(data)
	if size > cap(dst)-start {
		dst = slices.Grow(dst, size)
	}
	r := dst[start : start+size]
	head := (*[RecordHead]byte)(r)
	putWord(head[24:], uint64(len(extra))<<32|uint64(len(key)))
	putWord(head[16:], 0)
	putWord(head[8:], 0)
	putWord(head[:], uint64(time))
	r = r[RecordHead:]
	copy(r, key)
	if len(extra) > 0 {
		copy(r[len(key):], extra)
	}
	copy(r[len(key)+len(extra):], data)
	return dst[:start+size]
}

// Stamp fills in what the host knows.
func (r Record) Stamp(now int64, ordinal uint64, leads bool) {
	putWord(r[8:], uint64(now))
	putWord(r[16:], ordinal)
	r[26] = Slot(r.Key())
	r[27] = 0
	if leads {
		r[27] = flagLeads
	}
}

// SetTime changes the record's own time.
func (r Record) SetTime(time int64) { putWord(r, uint64(time)) }

// Valid reports whether r has room for all that its head says. The other methods take that for granted.
func (r Record) Valid() bool {
	return len(r) >= RecordHead && word(r[24:])&MaxKey+word(r[24:])>>32 <= uint64(len(r)-RecordHead)
}

// Time is the record's own event time or, in a stage that follows the clock, the same as Now.
func (r Record) Time() int64 { return int64(word(r)) }

// Now is the stage's time when the record comes. It never goes back.
func (r Record) Now() int64 { return int64(word(r[8:])) }

// Ordinal numbers the stage's records from 1, however they are divided among instances.
func (r Record) Ordinal() uint64 { return word(r[16:]) }

// Slot is that of the key.
func (r Record) Slot() uint8 { return r[26] }

// Leads reports whether the record's own key has come as far as Time, although the stage has not.
func (r Record) Leads() bool { return r[27]&flagLeads != 0 }

// Key says whose state the record gets.
func (r Record) Key() []byte {
	end := RecordHead + int(word(r[24:])&MaxKey)
	return r[RecordHead:end:end]
}

// Extra is what a built-in's first stage tells its second.
func (r Record) Extra() []byte {
	sizes := word(r[24:])
	start := RecordHead + int(sizes&MaxKey)
	return r[start : start+int(sizes>>32)]
}

// Data is the record as the user knows it.
func (r Record) Data() []byte {
	sizes := word(r[24:])
	return r[RecordHead+int(sizes&MaxKey)+int(sizes>>32):]
}
