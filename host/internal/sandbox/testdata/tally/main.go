// Tally emits how many records each key has had. It forgets the key for "forget", and panics, after counting, for "panic".
// With the config false it loads nothing.
package main

import (
	"errors"

	"github.com/weir/weir/sdk"
)

type tally byte

var loads bool

func (t *tally) MarshalBinary() ([]byte, error) { return []byte{byte(*t)}, nil }

func (t *tally) UnmarshalBinary(stored []byte) error {
	if !loads {
		return errors.New("it was given state to load")
	}
	*t = tally(stored[0])
	return nil
}

func count(record []byte, n *tally, out *sdk.Output) error {
	*n++
	switch string(record) {
	case "forget":
		out.Forget()
	case "panic":
		panic("as asked")
	}
	out.Emit([]byte{byte(*n)})
	return nil
}

func init() {
	sdk.RegisterKeyedWith(func(config []byte) (sdk.Keyed[tally], error) {
		loads = string(config) != "false"
		return sdk.Keyed[tally]{Record: count}, nil
	})
}

func main() {}
