package keyed

// Entry is the bytes of a record of saved state: one key's, or the news that the key has gone.
// Checkpoints hold entries as they are.
type Entry []byte

// EntryHead is the size of an Entry's head.
const EntryHead = 20

const flagDeleted = 1

// AppendEntry adds the Entry of a key, which has at most MaxKey bytes.
func AppendEntry(dst, key, state []byte, touched, timer int64) []byte {
	var head [EntryHead]byte
	putWord(head[:], uint64(touched))
	putWord(head[8:], uint64(timer))
	head[16] = byte(len(key))
	head[17] = byte(len(key) >> 8)
	head[18] = Slot(key)
	return append(append(append(dst, head[:]...), key...), state...)
}

// AppendDeleted adds the Entry of a key that has gone.
func AppendDeleted(dst, key []byte) []byte {
	start := len(dst)
	dst = AppendEntry(dst, key, nil, 0, NoTimer)
	dst[start+19] = flagDeleted
	return dst
}

// Valid reports whether e has room for its key. The other methods take that for granted.
func (e Entry) Valid() bool { return len(e) >= EntryHead && e.keyEnd() <= len(e) }

// Touched is the time of the key's last record.
func (e Entry) Touched() int64 { return int64(word(e)) }

// Timer is when the key's timer is due, or NoTimer.
func (e Entry) Timer() int64 { return int64(word(e[8:])) }

// Slot is that of the key.
func (e Entry) Slot() uint8 { return e[18] }

// Deleted reports whether the key has gone.
func (e Entry) Deleted() bool { return e[19]&flagDeleted != 0 }

// Key is a record's key, which a zero byte and a suffix may follow if the module keeps several entries for it.
func (e Entry) Key() []byte { return e[EntryHead:e.keyEnd():e.keyEnd()] }

// State is whatever the module made of the key's state.
func (e Entry) State() []byte { return e[e.keyEnd():] }

func (e Entry) keyEnd() int { return EntryHead + int(e[16]) + int(e[17])<<8 }
