// Hoard keeps a MiB that cannot be compressed for each record {"do":"grow"}.
// For {"do":"sum"} it emits how many it has, and their checksum.
package main

import (
	"fmt"
	"math/rand/v2"

	"github.com/weir/weir/sdk"
)

func init() {
	sdk.RegisterStateful(func([]byte) (sdk.Operator, error) {
		var hoard [][]uint64
		random := rand.NewPCG(1, 1)
		return sdk.Operator{Record: func(record []byte, out *sdk.Output) error {
			switch string(record) {
			case `{"do":"grow"}`:
				words := make([]uint64, 1<<17)
				for i := range words {
					words[i] = random.Uint64()
				}
				hoard = append(hoard, words)
			case `{"do":"sum"}`:
				var sum uint64
				for _, words := range hoard {
					for _, word := range words {
						sum = 31*sum + word
					}
				}
				out.EmitString(fmt.Sprintf("[%d,%d]", len(hoard), sum))
			}
			return nil
		}}, nil
	})
}

func main() {}
