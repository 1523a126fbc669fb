package keyed

// MarkOrigin is the origin of a Mark, which no record has.
const MarkOrigin = ^uint32(0) - 1

// Mark is the bytes of an output that says what caused the outputs which follow it.
// The outputs of instances that share a stage are merged in the order of their marks.
type Mark []byte

// MarkHead is the size of a Mark without its order.
const MarkHead = 16

// AppendMark adds a Mark. A record's has its Now and Ordinal; a timer's has its time, 0 and its key.
func AppendMark(dst []byte, time int64, ordinal uint64, order []byte) []byte {
	var head [MarkHead]byte
	putWord(head[:], uint64(time))
	putWord(head[8:], ordinal)
	return append(append(dst, head[:]...), order...)
}

// Before orders marks: by time, then ordinal, then the bytes of their order.
func (m Mark) Before(other Mark) bool {
	if a, b := int64(word(m)), int64(word(other)); a != b {
		return a < b
	}
	if a, b := word(m[8:]), word(other[8:]); a != b {
		return a < b
	}
	return string(m[MarkHead:]) < string(other[MarkHead:])
}
