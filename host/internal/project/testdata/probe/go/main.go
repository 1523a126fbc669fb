// The probe of the conformance suite. conformance_test.go lists its commands.
package main

import (
	"errors"
	"fmt"
	randv1 "math/rand"
	"math/rand/v2"
	"os"
	"strconv"

	"github.com/weir/weir/sdk"
	"github.com/weir/weir/sdk/field"
)

var (
	reader  = field.NewReader(field.Path{"a"}, field.Path{"b", "c"}, field.Path{"b"}, field.Path{"é"}, field.Path{""})
	memory  []byte
	pending error
	side    *os.File
	salt    = rand.Uint64()
)

func init() {
	sdk.RegisterStateful(func(config []byte) (sdk.Operator, error) {
		if reason, ok := field.Get(config, "refuse").Text(); ok {
			return sdk.Operator{}, errors.New(string(reason))
		}
		memory = config
		return sdk.Operator{
			Record:   record,
			EndBatch: func(out *sdk.Output) error { out.EmitString("batch"); return pending },
			EndInput: func(out *sdk.Output) error { out.EmitString("end"); return nil },
		}, sdk.UseMeta("key")
	})
}

func record(record []byte, out *sdk.Output) error {
	switch rest := record[1:]; record[0] {
	case 'e':
		out.Emit(rest)
	case 'r':
		out.Emit(rest)
		return errors.New(string(rest))
	case 'k':
		memory = append(memory, rest...)
		out.Emit(memory)
	case 'p':
		memory = append(memory, rest...)
		panic(string(rest))
	case 'l':
		for level := sdk.Debug; level <= sdk.Error; level++ {
			out.Log(level, string(rest))
		}
	case 'b':
		out.EmitString(fmt.Sprint(out.Clock(), out.Seed(), out.Weight(), out.Sample(), out.Sampled(), out.WholeWindows()))
	case 'o':
		value, found := out.LookupMeta(string(rest))
		out.EmitString(fmt.Sprintf("%t %s %t %t", found, value, out.Finite(), out.Stopped()))
	case 'd':
		out.EmitString(fmt.Sprint(salt, rand.Uint64(), randv1.Int63()))
	case 's':
		if side == nil {
			side, _ = os.Open("/side")
		}
		next := make([]byte, 3)
		_, err := side.Read(next)
		out.Emit(next)
		return err
	case 'w':
		content, err := os.ReadFile(string(rest))
		if err != nil {
			content = []byte("none")
		}
		out.Emit(content)
	case 'm':
		out.MarkEstimated()
		out.MarkWholeWindows()
		out.AddLate(3)
	case 'z':
		size, _ := field.Parse(rest).Int()
		out.Emit(make([]byte, size))
	case 'f':
		pending = errors.New(string(rest))
	case 'q':
		out.Emit(field.AppendString(nil, rest))
	case 'j':
		if err := reader.Read(rest); err != nil {
			return err
		}
		for i := range 5 {
			describe(reader.Value(i), out)
		}
	}
	return nil
}

func describe(v field.Value, out *sdk.Output) {
	out.EmitString(fmt.Sprintf("kind %d %t", v.Kind(), v.Is("é\n😀")))
	out.Emit(v)
	if b, ok := v.Bool(); ok {
		out.EmitString(strconv.FormatBool(b))
	}
	if n, ok := v.Int(); ok {
		out.EmitString(fmt.Sprint("int ", n))
	}
	if f, ok := v.Float(); ok {
		out.Emit(field.AppendFloat([]byte("float "), f))
	}
	if text, ok := v.Text(); ok {
		out.Emit(text)
	}
	for name, value := range v.Members() {
		out.Emit(name)
		out.Emit(value)
	}
	for element := range v.Elements() {
		out.Emit(element)
	}
}

func main() {}
