// Package sampling chooses which records to keep when they are not all alike, and
// tells later stages what each one stands for. It has no clock and no I/O.
package sampling

// Class is what is known of a record when it is chosen: a hash of its key, and flags.
type Class uint64

const (
	// Protected records go last.
	Protected Class = 1 << iota
	// Joined says that the key is that of a join, so that its records are kept or dropped together.
	Joined
	// Right is the side of a Joined record.
	Right

	flags = Protected | Joined | Right
)

// ClassOf returns the class of a key, whose bytes are the same for equal values.
func ClassOf(key []byte) Class {
	hash := uint64(0xcbf29ce484222325) // FNV-1a
	for _, c := range key {
		hash = (hash ^ uint64(c)) * 0x100000001b3
	}
	return Class(mix(hash)).Key()
}

// Key returns the class without its flags.
func (c Class) Key() Class { return c &^ flags }

// Draw returns a number from 0 to 1 that is the same for all records of a key, and as if random for each salt.
func (c Class) Draw(salt uint64) float64 {
	return float64(mix(uint64(c.Key())^mix(salt))>>11) / (1 << 53)
}

// mix is the finaliser of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
