// Ballast is a keyed operator with a chosen cost and size: it spends rounds on each record, and keeps bytes for each key.
// A record that does not start with the field n only makes its key's state. With audit, it emits in place of each
// record a digest of all that its key has seen, and another when the key has been silent for a second.
package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/weir/weir/sdk"
)

type config struct {
	Rounds, Bytes int
	Audit         bool
}

// state is a count of 8 bytes, and then bytes that cannot be compressed.
type state []byte

func (s *state) MarshalBinary() ([]byte, error) { return *s, nil }

func (s *state) UnmarshalBinary(stored []byte) error {
	if len(stored) < 8 {
		return errors.New("it has no count")
	}
	*s = bytes.Clone(stored)
	return nil
}

// worked takes the result of the rounds, which the compiler could otherwise leave out.
var worked uint64 //nolint:unused // It is only written.

func init() {
	sdk.RegisterKeyedWith(func(text []byte) (sdk.Keyed[state], error) {
		var c config
		err := json.Unmarshal(text, &c)
		return sdk.Keyed[state]{Record: c.record, Timer: audit}, err
	})
}

func main() {}

func (c *config) record(record []byte, s *state, out *sdk.Output) error {
	hash := uint64(crc32.ChecksumIEEE(record))
	if *s == nil {
		*s = make(state, max(16, c.Bytes&^7))
		for i := 8; i < len(*s); i += 8 {
			binary.LittleEndian.PutUint64((*s)[i:], mix(hash<<32+uint64(i)))
		}
	}
	if !bytes.HasPrefix(record, []byte(`{"n":`)) {
		return nil
	}
	count := binary.LittleEndian.Uint64(*s) + 1
	binary.LittleEndian.PutUint64(*s, count)
	(*s)[8+count%uint64(len(*s)-8)] ^= byte(hash)
	worked = rehash(hash, c.Rounds)
	if !c.Audit {
		out.Emit(record)
		return nil
	}
	out.SetTimer(out.Time() + int64(time.Second))
	return audit(s, out)
}

func audit(s *state, out *sdk.Output) error {
	out.EmitString(fmt.Sprintf("[%s,%d,%d]", out.Key(), out.Time(), crc32.ChecksumIEEE(*s)))
	return nil
}

// rehash costs as much a round as the built-in spin does.
func rehash(h uint64, rounds int) uint64 {
	for range rounds {
		h = mix(mix(mix(mix(mix(mix(mix(mix(h))))))))
		h = mix(mix(mix(mix(mix(mix(mix(mix(h))))))))
		h = mix(mix(mix(mix(mix(mix(mix(mix(h))))))))
	}
	return h
}

func mix(h uint64) uint64 {
	h += 0x9e3779b97f4a7c15
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return h ^ h>>31
}
