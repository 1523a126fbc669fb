package pace

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/decode"
	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/internal/strict"
	"github.com/weir/weir/sdk/field"
)

// readTrace turns each row of the trace into a step.
func (o Options) readTrace(disk allow.FS) ([]Step, error) {
	rows, err := o.openTrace(disk)
	if err != nil {
		return nil, fmt.Errorf("pace: %w", err)
	}
	if err := rows.Start(); err != nil {
		return nil, err
	}
	if _, err := o.findColumn(rows.State().Columns); err != nil {
		return nil, fmt.Errorf("%s: %w", o.Trace, err)
	}
	var steps []Step
	for {
		var chunk connector.Chunk
		switch err := rows.Read(&chunk, connector.ChunkBytes); {
		case errors.Is(err, io.EOF) && len(steps) == 0:
			return nil, fmt.Errorf("%s: the trace has no counts", o.Trace)
		case errors.Is(err, io.EOF):
			return steps, nil
		case err != nil:
			return nil, err
		case len(chunk.Rejected) > 0:
			return nil, fmt.Errorf("%s:%d: %s", o.Trace, chunk.Rejected[0].Position, chunk.Rejected[0].Reason)
		}
		column, err := o.findColumn(rows.State().Columns)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", o.Trace, err)
		}
		for origin, row := range chunk.Records.All() {
			steps, err = o.appendStep(steps, cellOf(row, column))
			if err != nil {
				return nil, fmt.Errorf("%s:%d: %w", o.Trace, chunk.Place.First+int64(origin), err)
			}
		}
	}
}

// openTrace reads the trace as a source would. It has no header if its first row ends in a number.
func (o Options) openTrace(disk allow.FS) (*decode.Reader, error) {
	file, err := disk.Open(o.Trace)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(decode.Unpack(file), maxTrace+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.Trace, err)
	}
	if len(data) > maxTrace {
		return nil, fmt.Errorf("%s is larger than the limit of %v", o.Trace, strict.Size(maxTrace))
	}
	open := func(headless bool) *decode.Reader {
		return decode.NewReader(decode.Input{Reader: bytes.NewReader(data), Name: o.Trace, Headless: headless}, decode.Options{Format: decode.CSV})
	}
	var first connector.Chunk
	probe := open(true)
	if o.Column != "" || probe.Read(&first, 1) != nil || first.Count == 0 {
		return open(false), nil
	}
	_, row, _ := first.Records.Next()
	columns := probe.State().Columns
	return open(cellOf(row, columns[len(columns)-1]).Kind() == field.Number), nil
}

// findColumn returns the name of the column of counts.
func (o Options) findColumn(columns []string) (string, error) {
	switch {
	case o.Column == "":
		last := ""
		for _, name := range columns {
			last = cmp.Or(name, last)
		}
		return last, nil
	case !slices.Contains(columns, o.Column):
		return "", fmt.Errorf("no column %q%s", o.Column, spelling.HintOrList(o.Column, "columns", columns))
	}
	return o.Column, nil
}

func cellOf(row []byte, column string) field.Value {
	for name, value := range field.Parse(row).Members() {
		if name.Is(column) {
			return value
		}
	}
	return nil
}

func (o Options) appendStep(steps []Step, cell field.Value) ([]Step, error) {
	written := string(cell)
	if cell.Kind() == field.String {
		written = string(cell.AppendText(nil)) // as 007 is
	}
	count, err := strconv.ParseFloat(written, 64)
	if err != nil || !(count >= 0) {
		return nil, fmt.Errorf("%.40q is not a count of records", written)
	}
	if o.Scale != nil {
		count *= *o.Scale
	}
	length := cmp.Or(time.Duration(o.Step), time.Second)
	if length > maxLength/time.Duration(len(steps)+1) {
		return nil, errTooLong
	}
	step := Step{Rate: count / length.Seconds(), For: strict.Duration(length)}
	return append(steps, step), checkRate(step.Rate)
}
