// The keyed probe that keyed_test.go describes.
package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/weir/weir/sdk"
)

type state struct {
	N      int64   `json:"n"`
	Period int64   `json:"period"`
	Mean   float64 `json:"mean"`
}

func init() {
	sdk.RegisterKeyedWith(func([]byte) (sdk.Keyed[state], error) {
		return sdk.Keyed[state]{Record: record, Timer: timer, End: end}, nil
	})
}

func main() {}

func record(record []byte, s *state, out *sdk.Output) error {
	number, _ := strconv.ParseInt(string(record[1:]), 10, 64)
	s.N++
	s.Mean = (s.Mean + float64(s.N)) / 3
	switch record[0] {
	case 'c':
		due, set := out.Timer()
		if !set {
			due = -1
		}
		out.EmitString(fmt.Sprintf("%s %d %d %d %d", out.Key(), s.N, out.Time(), out.Now(), due))
	case 't':
		out.SetTimer(number)
	case 'x':
		out.CancelTimer()
	case 'e':
		s.Period = number
	case 'f':
		out.Forget()
	case 'r':
		out.SetTimer(number)
		out.EmitString("rejected")
		return errors.New("rejected")
	case 'p':
		panic("panicked")
	}
	return nil
}

func timer(s *state, out *sdk.Output) error {
	out.EmitString(fmt.Sprintf("timer %s %d %d %t", out.Key(), s.N, out.Time(), out.Ending()))
	switch {
	case s.Period > 0:
		out.SetTimer(out.Now() + s.Period)
	case s.Period == -1:
		out.Forget()
	case s.Period == -2:
		return errors.New("broken")
	}
	return nil
}

func end(s *state, out *sdk.Output) error {
	out.EmitString(fmt.Sprintf("end %s %d %d", out.Key(), s.N, math.Float64bits(s.Mean)))
	return nil
}
