// Flawed is declared stateless, and has the flaw that its config names.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

var (
	count   int
	seen    = map[string]bool{}
	hoard   [][]byte
	garbage []byte
)

var flaws = map[string]func([]byte, *sdk.Output) error{
	"garbage": func(record []byte, out *sdk.Output) error {
		garbage = bytes.Repeat(record, 20)
		out.Emit(record)
		return nil
	},
	"leak": func([]byte, *sdk.Output) error {
		hoard = append(hoard, make([]byte, 512))
		return nil
	},
	"alternate": func(record []byte, out *sdk.Output) error {
		if count++; count%2 == 0 {
			out.Emit(record)
		}
		return nil
	},
	"distinct": func(record []byte, out *sdk.Output) error {
		if !seen[string(record)] {
			seen[string(record)] = true
			out.Emit(record)
		}
		return nil
	},
	"total": func([]byte, *sdk.Output) error {
		count++
		return nil
	},
	"picky": func(record []byte, out *sdk.Output) error {
		switch string(record) {
		case `{"n":2}`:
			return errors.New("not two")
		case `{"n":3}`:
			panic("three is a crowd")
		case `{"n":4}`:
			out.Log(sdk.Warn, "\x1b[2Jfour")
		}
		out.Emit(record)
		return nil
	},
	"clock": func(_ []byte, out *sdk.Output) error {
		out.EmitString(fmt.Sprint(time.Now().UTC().Year(), out.Seed()))
		return nil
	},
}

func init() {
	sdk.RegisterStateless(func(config []byte) (sdk.Operator, error) {
		flaw, _ := field.Get(config, "flaw").Text()
		return sdk.Operator{Record: flaws[string(flaw)], EndInput: func(out *sdk.Output) error {
			if string(flaw) == "total" {
				out.EmitString(fmt.Sprint(count))
			}
			return nil
		}}, nil
	})
}

func main() {}
