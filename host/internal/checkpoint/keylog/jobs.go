package keylog

import (
	"slices"

	"github.com/weir/weir/host/internal/flow/slots"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// copying is what the log had of some slots when a move began, less what has been read. It holds a piece for each section.
type copying struct {
	sections []*section
	pending  []abi.Records
}

// Do does any job but a Seal, whose chunks are for the caller.
func (l *Log) Do(job slots.Job) (done slots.Done, err error) {
	done.Job = job
	switch job.Task {
	case slots.Append:
		err = l.Append(job.Entries)
		done.Sizes = new(l.sizes)
	case slots.Open:
		l.beginCopy(job.Move, job.Slots)
	case slots.Read:
		done.Entries, err = l.copies[job.Move].read()
	case slots.Close:
		l.endCopy(job.Move)
	default:
	}
	return done, err
}

func (l *Log) beginCopy(id uint64, of keyed.SlotSet) {
	c := &copying{}
	for slot := range of.All() {
		c.sections = append(c.sections, l.sections[slot]...)
		c.pending = append(c.pending, l.pending[slot])
	}
	for _, s := range c.sections {
		s.piece.chunk.Hold()
	}
	l.copies[id] = c
}

func (c *copying) read() (entries abi.Records, err error) {
	for len(c.sections) > 0 && len(entries) < readBytes {
		more, err := c.sections[0].read()
		if err != nil {
			return nil, err
		}
		entries = append(entries, more...)
		c.sections[0].piece.chunk.Release()
		c.sections = c.sections[1:]
	}
	for len(c.pending) > 0 && len(entries) < readBytes {
		entries = append(entries, c.pending[0]...)
		c.pending = slices.Delete(c.pending, 0, 1)
	}
	return entries, nil
}

// endCopy allows one that never began.
func (l *Log) endCopy(id uint64) {
	if c := l.copies[id]; c != nil {
		for _, s := range c.sections {
			s.piece.chunk.Release()
		}
		delete(l.copies, id)
	}
}
