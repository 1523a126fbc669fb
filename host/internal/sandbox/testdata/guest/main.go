// This operator does what each record tells it to.
package main

import (
	"bytes"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	randv1 "math/rand"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/sdk"
)

var (
	seen    = map[string]int{}
	inBatch int
	kept    [][]byte
	doomed  bool
	garbage []byte
	sources []string
	salt    = cryptorand.Text()
)

func init() { sdk.RegisterStateful(setup) }

func main() {}

func setup(config []byte) (sdk.Operator, error) {
	switch string(config) {
	case `{}`:
		return sdk.Operator{Record: obey, EndBatch: endBatch}, nil
	case `"topic"`:
		return sdk.Operator{Record: obey}, sdk.UseMeta("topic")
	case `"filter"`:
		return sdk.Operator{Record: filter}, nil
	case `"allocate"`:
		return sdk.Operator{Record: allocate}, nil
	}
	return sdk.Operator{}, fmt.Errorf("no such mode: %s", config)
}

// filter keeps the records whose last number ends in 7, and reads every byte to find it.
func filter(record []byte, out *sdk.Output) error {
	number, quoted := 0, false
	for _, c := range record {
		switch {
		case c == '"':
			quoted = !quoted
		case !quoted && c >= '0' && c <= '9':
			number = number*10 + int(c-'0')
		}
	}
	if number%10 == 7 {
		out.Emit(record)
	}
	return nil
}

func allocate(record []byte, out *sdk.Output) error {
	garbage = bytes.Clone(record)
	out.Emit(garbage[:1])
	return nil
}

func obey(record []byte, out *sdk.Output) error {
	inBatch++
	verb, _, _ := bytes.Cut(record, []byte(" "))
	if len(record) < 100 {
		seen[string(verb)]++
	}
	switch string(verb) {
	case "count":
		out.EmitString(fmt.Sprint(seen))
	case "world":
		secret := make([]byte, 4)
		_, _ = cryptorand.Read(secret)
		out.EmitString(fmt.Sprintf("%d %x", time.Now().UnixNano(), secret))
	case "runtime":
		out.EmitString(fmt.Sprint(rand.Uint64(), time.Since(born)))
	case "draw":
		odd := make([]byte, 5)
		_, _ = randv1.Read(odd)
		out.EmitString(fmt.Sprintf("%s %s %d %d %x", salt, cryptorand.Text(), rand.Uint64(), randv1.Int63(), odd))
	case "from":
		sources = append(sources, fmt.Sprintf("%s/%v/%d", out.Meta("key"), out.CSV(), len(out.Inputs())))
		out.EmitString(strings.Join(sources, " "))
	case "resume":
		out.EmitString(resume())
	case "weight":
		out.EmitString(fmt.Sprint(out.Weight(), out.Sample()))
	case "sleep":
		start := time.Now()
		time.Sleep(time.Hour)
		out.EmitString(time.Since(start).Round(time.Minute).String())
	case "outside":
		_, err := os.ReadFile("/etc/hostname")
		out.EmitString(fmt.Sprint(err != nil, len(os.Environ())))
	case "print":
		fmt.Println("to stdout")
		fmt.Fprint(os.Stderr, "to stderr")
		out.Log(sdk.Error, "to the log")
	case "refuse":
		out.Emit(record)
		return errors.New("not wanted")
	case "keep":
		kept = append(kept, make([]byte, 1<<20))
	case "doom":
		doomed = true
	default:
		out.Emit(record)
		misbehave(string(verb), out)
	}
	return nil
}

var born = time.Now()

func misbehave(verb string, out *sdk.Output) {
	switch verb {
	case "panic":
		explode()
	case "exit":
		os.Exit(3)
	case "loop":
		for {
			inBatch++
		}
	case "doze":
		for {
			time.Sleep(time.Second)
		}
	case "block":
		select {}
	case "recurse":
		recurse(0)
	case "hog":
		for {
			kept = append(kept, make([]byte, 4<<20))
		}
	}
}

//go:noinline
func explode() { panic("the guest's own words") }

func recurse(depth int) int { return recurse(depth+1) + 1 }

func endBatch(out *sdk.Output) error {
	if doomed {
		explode()
	}
	out.EmitString("batch of " + strconv.Itoa(inBatch))
	inBatch = 0
	return nil
}
