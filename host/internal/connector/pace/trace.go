package pace

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/spelling"
	"github.com/weir/weir/internal/strict"
)

// readTrace turns each row of the trace into a step.
func (o Options) readTrace() ([]Step, error) {
	rows, err := openTrace(o.Trace)
	if err != nil {
		return nil, fmt.Errorf("pace: %w", err)
	}
	var steps []Step
	for column := -1; ; {
		row, err := rows.Read()
		switch {
		case errors.Is(err, io.EOF) && len(steps) == 0:
			return nil, fmt.Errorf("%s: the trace has no counts", o.Trace)
		case errors.Is(err, io.EOF):
			return steps, nil
		case err != nil:
			return nil, fmt.Errorf("%s: %w", o.Trace, err)
		}
		for i := range row {
			row[i] = strings.TrimSpace(row[i])
		}
		header := false
		if column < 0 {
			column, header, err = o.findColumn(row)
		}
		if err == nil && !header {
			steps, err = o.appendStep(steps, row[column])
		}
		if err != nil {
			line, _ := rows.FieldPos(0)
			return nil, fmt.Errorf("%s:%d: %w", o.Trace, line, err)
		}
	}
}

func openTrace(path string) (*csv.Reader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxTrace+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxTrace {
		return nil, fmt.Errorf("%s is larger than the limit of %v", path, strict.Size(maxTrace))
	}
	rows := csv.NewReader(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
	first, _, _ := bytes.Cut(data, []byte("\n"))
	if i := bytes.IndexAny(first, ",;\t"); i >= 0 {
		rows.Comma = rune(first[i])
	}
	return rows, nil
}

// findColumn reads the first row, which may be a header.
func (o Options) findColumn(row []string) (column int, header bool, err error) {
	if o.Column == "" {
		_, notCount := strconv.ParseFloat(row[len(row)-1], 64)
		return len(row) - 1, notCount != nil, nil
	}
	if column = slices.Index(row, o.Column); column < 0 {
		err = fmt.Errorf("no column %q%s", o.Column, spelling.HintOrList(o.Column, "columns", row))
	}
	return column, true, err
}

func (o Options) appendStep(steps []Step, cell string) ([]Step, error) {
	count, err := strconv.ParseFloat(cell, 64)
	if err != nil || !(count >= 0) {
		return nil, fmt.Errorf("%.40q is not a count of records", cell)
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
