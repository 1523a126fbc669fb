// Tally emits how many records each key has had. It forgets the key for "forget", and panics, after counting, for "panic".
package main

import "github.com/weir/weir/sdk"

type tally byte

func (t *tally) MarshalBinary() ([]byte, error) { return []byte{byte(*t)}, nil }

func (t *tally) UnmarshalBinary(stored []byte) error {
	*t = tally(stored[0])
	return nil
}

func init() {
	sdk.RegisterKeyed(func(record []byte, n *tally, out *sdk.Output) error {
		*n++
		switch string(record) {
		case "forget":
			out.Forget()
		case "panic":
			panic("as asked")
		}
		out.Emit([]byte{byte(*n)})
		return nil
	})
}

func main() {}
