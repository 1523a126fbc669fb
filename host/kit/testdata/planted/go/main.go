// An operator with a slow function, and one that is much quicker.
package main

import "github.com/weir/weir/sdk"

var total uint64

//go:noinline
func planted(n uint64) uint64 {
	for i := range uint64(3000) {
		n = ^n / (i | 3) * 0x9e3779b97f4a7c15 % (n | 1<<40)
	}
	return n
}

//go:noinline
func busy(n uint64) uint64 {
	for i := range uint64(1000) {
		n ^= n<<1 + i
	}
	return n
}

func init() {
	sdk.Register(func(record []byte, out *sdk.Output) error {
		total = busy(planted(uint64(len(record))))
		out.Emit(record[:len(record)-int(total&1)])
		return nil
	})
}

func main() {}
