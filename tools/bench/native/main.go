// Command native does the benchmark's queries in plain Go, as the limit for a runtime: one
// thread, no sandbox, no batches. It checks that each line is JSON with the SDK's reader.
//
//	native QUERY INPUT OUTPUT
package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strconv"

	"github.com/weir/weir/sdk/field"
)

const bufferBytes = 256 << 10

// query is given each line after the reader has found its fields.
type query struct {
	fields []string
	record func(line []byte)
	end    func()
}

// job is what the queries share. Write errors show when out is flushed.
type job struct {
	reader *field.Reader
	out    *bufio.Writer
}

func main() {
	if len(os.Args) != 4 {
		fmt.Fprintln(os.Stderr, "usage: native QUERY INPUT OUTPUT")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(name, input, output string) error {
	j := &job{}
	q, known := j.queries()[name]
	if !known {
		return fmt.Errorf("no query is named %q", name)
	}
	in, err := os.Open(input)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.Create(output)
	if err != nil {
		return err
	}
	var paths []field.Path
	for _, name := range q.fields {
		paths = append(paths, field.Path{name})
	}
	j.reader, j.out = field.NewReader(paths...), bufio.NewWriterSize(out, bufferBytes)
	lines := bufio.NewScanner(in)
	lines.Buffer(make([]byte, bufferBytes), bufferBytes)
	for n := 1; lines.Scan(); n++ {
		if err := j.reader.Read(lines.Bytes()); err != nil {
			return errors.Join(fmt.Errorf("%s:%d: %w", input, n, err), out.Close())
		}
		q.record(lines.Bytes())
	}
	if q.end != nil {
		q.end()
	}
	return errors.Join(lines.Err(), j.out.Flush(), out.Close())
}

func (j *job) queries() map[string]query {
	return map[string]query{
		"pass":   {record: j.emit},
		"filter": {fields: []string{"value"}, record: j.filter},
		"q1":     {fields: []string{"auction", "bidder", "price", "ts"}, record: j.convert},
		"q2":     {fields: []string{"auction", "price"}, record: j.choose},
		"window": j.means(),
		"q5":     j.hotItems(),
		"q7":     j.highestBids(),
	}
}

func (j *job) emit(line []byte) {
	_, _ = j.out.Write(line)
	_ = j.out.WriteByte('\n')
}

func (j *job) integer(i int) int64 {
	n, _, _ := j.reader.Decimal(i)
	return n
}

func (j *job) float(i int) float64 {
	x, _ := j.reader.Float(i)
	return x
}

func (j *job) filter(line []byte) {
	if j.float(0) > 900 {
		j.emit(line)
	}
}

func (j *job) convert([]byte) {
	b := append(append(j.out.AvailableBuffer(), `{"auction":`...), j.reader.Value(0)...)
	b = append(append(b, `,"bidder":`...), j.reader.Value(1)...)
	b = strconv.AppendFloat(append(b, `,"price":`...), j.float(2)*0.908, 'f', -1, 64)
	j.emit(append(append(append(b, `,"ts":`...), j.reader.Value(3)...), '}'))
}

func (j *job) choose([]byte) {
	if j.integer(0)%123 == 0 {
		b := append(append(j.out.AvailableBuffer(), `{"auction":`...), j.reader.Value(0)...)
		j.emit(append(append(append(b, `,"price":`...), j.reader.Value(1)...), '}'))
	}
}
