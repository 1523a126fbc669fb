package kept

import (
	"bytes"
	"errors"
	"math/bits"
	"time"

	"github.com/weir/weir/operators/internal/wire"
	"github.com/weir/weir/sdk/field"
	"github.com/weir/weir/sdk/keyed"
)

// ErrForeign is for an entry that is damaged, or another operator's.
var ErrForeign = errors.New("it is not state that this built-in keeps")

const ordinalSize = 8

// Entry is a saved item. It is valid until it has been adopted.
type Entry struct {
	// Suffix follows the key in the item's name, and starts with an ordinal.
	Key, Suffix []byte
	State       field.Value
}

func entryOf(e keyed.Entry) Entry {
	key, suffix, _ := bytes.Cut(e.Key(), []byte{0})
	return Entry{key, suffix, e.State()}
}

// AppendOrdinal appends a number so that its bytes sort as it does.
func AppendOrdinal(dst []byte, n uint64) []byte {
	return wire.AppendInt(dst, int64(bits.ReverseBytes64(n)))
}

// Ordinal returns the number that the suffix starts with.
func (e Entry) Ordinal() uint64 { return bits.ReverseBytes64(wire.Word(e.Suffix)) }

// Rest returns what the suffix has after the ordinal.
func (e Entry) Rest() []byte { return e.Suffix[ordinalSize:] }

// Get returns a member of the state.
func (e Entry) Get(name string) field.Value { return Member(e.State, name) }

// Member is field.Get for an object that is valid, and has no name twice.
func Member(object field.Value, name string) field.Value {
	for label, value := range object.Members() {
		if label.Is(name) {
			return value
		}
	}
	return nil
}

// Time returns a member that holds a time.
func (e Entry) Time(name string) (t int64, ok bool) {
	text, _ := e.Get(name).Text()
	parsed, err := time.Parse(time.RFC3339, string(text))
	return parsed.UnixNano(), err == nil
}

// AppendLabel appends all that comes before a member's value.
func AppendLabel(dst []byte, name string) []byte {
	return append(field.AppendString(append(dst, ','), []byte(name)), ':')
}

// AppendRecord appends a record as the state's last member, so that Record can tell the space round it too.
func AppendRecord[T string | []byte](dst []byte, record T) []byte {
	return append(append(dst, `,"record":`...), record...)
}

// Record returns a copy of what AppendRecord took, or "".
func (e Entry) Record() string {
	value := e.Get("record")
	if len(value) == 0 {
		return ""
	}
	start := bytes.LastIndexByte(e.State[:cap(e.State)-cap(value)], ':') + 1
	return string(e.State[start : len(e.State)-1])
}
