package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/weir/weir/host/internal/sandbox/rewrite"
	"github.com/weir/weir/sdk/abi"
)

// Command says how to run a module that is a WASI command.
type Command struct {
	// Args start with the program's name.
	Args []string
	// PerBatch gives one run many records, a line each.
	PerBatch bool
	// WholeOutput makes one record of stdout, rather than one of each line.
	WholeOutput bool
}

// streams are what the current run of a command has read and written.
type streams struct {
	stdin, stdout []byte
	// stderr has the start and the end of what was written.
	stderr []byte
	// draws counts on through a batch, so that its runs get different random numbers.
	draws uint64
}

func (s *streams) writeOutput(text []byte) {
	if len(s.stdout)+len(text) > maxRecordOutput {
		panic(&fault{cause: flooded, reason: "wrote over " + size(maxRecordOutput) + " for one record"})
	}
	s.stdout = append(s.stdout, text...)
}

func (s *streams) writeError(text []byte) {
	const half, gap = maxText / 2, "…"
	s.stderr = append(s.stderr, text...)
	if len(s.stderr) > maxText {
		tail := s.stderr[len(s.stderr)-half+len(gap):]
		s.stderr = append(append(s.stderr[:half], gap...), tail...)
	}
}

func exit(_ *guest, a arguments) {
	panic(&fault{exited: true, status: a.u32(0), reason: fmt.Sprintf("exited with status %d", a.u32(0))})
}

// startCommand checks that the command can be run so.
func (o *Operator) startCommand() error {
	if config := string(bytes.TrimSpace(o.options.Config)); config != "{}" && config != "null" {
		return &ConfigError{"the module is a WASI command, which takes args in place of a config"}
	}
	g, err := o.module.instantiate(&o.session, o.options.Memory)
	if err == nil {
		g.close()
	}
	return err
}

// runCommands takes a batch's records one by one, or as many at a time as a call would.
func (o *Operator) runCommands(rest part, proven bool) error {
	most := 1
	if o.options.Command.PerBatch {
		most = math.MaxInt
	}
	o.streams.draws = 0
	defer o.streams.shrink()
	return o.runEach(rest, most, proven)
}

// shrink frees what a large record has left.
func (s *streams) shrink() {
	if cap(s.stdin)+cap(s.stdout) > maxSpare {
		*s = streams{}
	}
}

func (o *Operator) runEach(rest part, most int, proven bool) error {
	for rest.count > 0 {
		var next part
		next, rest = rest.cut(most)
		said := o.console.mark()
		err := o.runCommand(next)
		if f, ok := errors.AsType[*fault](err); ok {
			o.console.rewind(said)
			err = o.blame(next, f, proven)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// blame sets aside a record that failed alone. Several are run again in halves,
// or one by one after a hang, since each half that has it would cost a timeout.
func (o *Operator) blame(p part, f *fault, proven bool) error {
	switch {
	case p.count > 1 && f.cause == hung:
		return o.runEach(p, 1, proven)
	case p.count > 1:
		return o.runEach(p, (p.count+1)/2, proven)
	case f.exited && f.cause != outOfMemory:
		reason := fmt.Sprintf("exited with status %d", f.status)
		if said := strings.TrimSpace(clip(o.streams.stderr, maxText)); said != "" {
			reason += ": " + said
		}
		o.output.setAside(p.records, Rejected{Reason: reason})
		return nil
	}
	o.output.setAside(p.records, Rejected{Reason: f.reason, Fault: true, Stack: f.stack})
	return o.strike(f, proven)
}

// runCommand runs a new guest to its end. After a *fault none of its output remains.
func (o *Operator) runCommand(p part) error {
	if o.meter.due() {
		if _, err := o.meter.check(); err != nil {
			return err
		}
	}
	origin := o.setStreams(p)
	g, err := o.module.instantiate(&o.session, o.options.Memory)
	if err != nil {
		return err
	}
	g.fed = true
	g.seed = o.output.given.Seed
	g.world = world{Wall: o.output.given.Clock, Draws: o.streams.draws}
	err = g.runToExit(watch{limit: o.options.Timeout})
	o.streams.draws = g.world.Draws
	o.lastMemory = int64(len(g.memory.data))
	g.recycle()
	if err == nil {
		err = o.emitOutput(origin)
	}
	if err == nil {
		o.noteSuccess()
	}
	return err
}

// setStreams returns the origin of the run's outputs. Which line of a batch caused
// which is not known, and must not come to be known when a batch happens to have one.
func (o *Operator) setStreams(p part) (origin uint32) {
	s := &o.streams
	s.stdout = s.stdout[:0]
	s.stderr = s.stderr[:0]
	s.stdin = s.stdin[:0]
	for from, record := range p.records.All() {
		origin = from
		s.stdin = append(s.stdin, record...)
		if o.options.Command.PerBatch {
			origin = abi.NoOrigin
			s.stdin = append(s.stdin, '\n')
		}
	}
	o.nodes[stdinNode].content = io.NewSectionReader(bytes.NewReader(s.stdin), 0, int64(len(s.stdin)))
	return origin
}

func (g *guest) runToExit(limit watch) error {
	for _, name := range [...]string{rewrite.Start, exportCommand} {
		function := g.module.ExportedFunction(name)
		if function == nil {
			continue
		}
		_, err := g.call(function, limit, 0, 0)
		if f, ok := errors.AsType[*fault](err); ok && f.exited && f.status == 0 {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (o *Operator) emitOutput(origin uint32) error {
	if o.options.Command.WholeOutput {
		return o.output.addAll(origin, slices.Values([][]byte{o.streams.stdout}))
	}
	return o.output.addAll(origin, func(yield func([]byte) bool) {
		for line := range bytes.Lines(o.streams.stdout) {
			if text, ended := bytes.CutSuffix(line, []byte("\n")); ended {
				line = bytes.TrimSuffix(text, []byte("\r"))
			}
			if !yield(line) {
				return
			}
		}
	})
}
